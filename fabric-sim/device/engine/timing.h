// The rules on timing that an adapter is free to choose: delay-fetch, delay-placement and
// reorder-placement. A QP has one of these only once such a rule has been live while it worked.
//
// They cost other runs nothing. While there is such a rule every packet that is sent meets the
// rules on the link, and there it is marked, so that its receiver comes here too.
#pragma once

#include "device/transport/placer.h"
#include "shared/board/run.h"

namespace fabric::engine {

class Timing {
 public:
  // `site` gives the QP's own part of a site.
  Timing(const board::Run& run, transport::QueuePair& qp, std::function<rules::Site()> site);

  // Whether the packet's data is not to be read yet. The QP is resumed when it is.
  bool holds_back(const transport::Outgoing& packet);
  transport::Placer& placer() { return placer_; }

 private:
  Duration delay_by(rules::Action action, const wire::Header& first) const;
  transport::Placement choose_placement(const wire::Header& first, bool longer_than_tail) const;

  const board::Run& run_;
  std::function<rules::Site()> site_;
  std::uint32_t last_judged_ = 0;  // Of the messages that it sends.
  Timer fetch_timer_;
  transport::Placer placer_;
};

}  // namespace fabric::engine
