// Sends that stay outstanding for as long as a test needs.
#pragma once

#include <optional>

#include "harness/connection.h"
#include "harness/device.h"
#include "harness/fault.h"

namespace conformance {

// They find no receive. On iWARP that would end the connection, so there they do find one, and a
// rule holds their completions back. Their cookies count from 0, as do those of the receives.
class StuckSends {
 public:
  StuckSends(const Ep& from, const Ep& to, int count, Where where = {}) : to_(to) {
    if (on_iwarp()) hold_.emplace("hold-completion op=send nth=1");
    for (int n = 0; n < count; ++n) {
      if (hold_) to.recv(n, kNoFlags, where);
      from.send(n, kNoFlags, where);
    }
    if (hold_) hold_->fires();
  }
  // As many as the request queue holds.
  StuckSends(const Ep& from, const Ep& to, Where where = {})
      : StuckSends(from, to, from.query().ep_attr.max_request_dtos, where) {}

  void let_the_first_finish() { hold_ ? hold_->release() : void(to_.recv(0)); }
  // For after a disconnect, which a held completion would keep waiting.
  void stop_holding() {
    if (hold_) hold_->release();
  }

 private:
  const Ep& to_;
  std::optional<Fault> hold_;
};

}  // namespace conformance
