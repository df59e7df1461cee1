// Reads rdma_cm events and gives each to the owner of its id.
#include "core/links.h"

#include "core/ia.h"
#include "verbs/log.h"

namespace daplrxe::core {

void Link::Release::operator()(Link* link) const {
  link->client_ = nullptr;
  if (!link->awaits_answer_) link->links_.links_.erase(link->position_);
}

bool Link::hang_up() {
  if (!id_.disconnect()) return false;
  awaits_answer_ = !peer_hung_up_;
  return true;
}

LinkPtr Links::adopt(verbs::CmId id, LinkClient& client) {
  Link& link = links_.emplace_front(*this, std::move(id), client);
  link.position_ = links_.begin();
  link.id_.set_owner(&link);
  return LinkPtr(&link);
}

void Links::take_events() {
  while (std::optional<verbs::CmEvent> event = channel_.next_event()) {
    log(Log::kConnection, "%s, status %d", event->name(), event->status);
    if (event->owner != nullptr) deliver(*static_cast<Link*>(event->owner), *event);
  }
}

void Links::deliver(Link& link, verbs::CmEvent& event) {
  switch (event.type) {
    case RDMA_CM_EVENT_DEVICE_REMOVAL: return ia_.on_fatal_error(event.name());
    case RDMA_CM_EVENT_TIMEWAIT_EXIT:
    case RDMA_CM_EVENT_ADDR_CHANGE: return;
    case RDMA_CM_EVENT_DISCONNECTED:
      link.peer_hung_up_ = true;
      link.awaits_answer_ = false;
      break;
    // A rejection ends the retransmissions of a disconnect request too, and no answer follows.
    case RDMA_CM_EVENT_REJECTED: link.awaits_answer_ = false; break;
    default: break;
  }
  if (link.client_ != nullptr) return link.client_->on_link_event(event);
  Link::Release()(&link);
}

}  // namespace daplrxe::core
