// Which loss a requester's timeout is owed to. One lost packet makes the responder discard all
// behind it, so only the earliest loss of the present round counts.
#pragma once

#include <optional>

#include "device/transport/host.h"

namespace fabric::engine {

class Losses {
 public:
  // Without a clue, the loss is one that the other end reported.
  void note(wire::Psn psn, transport::Round present, const trace::Clue& why = {}) {
    if (!first_ || first_->round != present || psn < first_->psn) first_ = {psn, present, why};
  }

  // Empty unless that packet was lost on its way out.
  trace::Clue why(transport::Round present) const {
    return first_ && first_->round == present ? first_->why : trace::Clue();
  }

 private:
  struct Loss {
    wire::Psn psn;
    transport::Round round;
    trace::Clue why;
  };
  std::optional<Loss> first_;
};

}  // namespace fabric::engine
