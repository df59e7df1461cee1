// Hooks on the reading and acknowledging of async events.
#include "interposer/verbs/async_events.h"

#include <rdma/ib_user_verbs.h>
#include <unistd.h>

#include "interposer/calls.h"
#include "interposer/check/checking.h"
#include "interposer/check/events.h"
#include "interposer/loader/next.h"
#include "interposer/waits.h"
#include "shared/rules/names.h"

namespace fabric::interposer {
namespace {

// Null for an event about a port or the device. The pointers of the union all read alike.
const void* object_of(const ibv_async_event& event) {
  return subject_of(event.event_type) == Subject::kPort ? nullptr : event.element.cq;
}

Unacknowledged* count_for(const ibv_async_event& event) {
  const void* object = object_of(event);
  if (CqRecord* cq = cqs.find(object)) return &cq->async_events;
  if (QpRecord* qp = qps.find(object)) return &qp->async_events;
  SrqRecord* srq = srqs.find(object);
  return srq != nullptr ? &srq->async_events : nullptr;
}

void record_event(const ibv_async_event& event, bool forged) {
  const QpRecord* qp = qps.find(object_of(event));
  run().trace().write({.kind = trace::Kind::kEvent,
                       .name = rules::name_of(rules::Vocabulary::kAsyncEvent, event.event_type),
                       .conn = qp != nullptr ? qp->link().number : 0,
                       .object = qp != nullptr ? qp->number : handle_of(object_of(event)),
                       .forged = forged});
}

// The library would read async_fd, which now holds the relay; so we read the kernel's record.
bool read_real_event(const ContextRecord& context, ibv_async_event& event) {
  ib_uverbs_async_event_desc record{};
  if (read(context.relay.real(), &record, sizeof record) != sizeof record) return false;
  event = {.event_type = static_cast<ibv_event_type>(record.event_type)};
  if (subject_of(event.event_type) == Subject::kPort) {
    event.element.port_num = static_cast<int>(record.element);
  } else {
    event.element.cq = reinterpret_cast<ibv_cq*>(record.element);
  }
  record_event(event, false);
  return true;
}

// False, with errno set, if there is none.
bool take_event(ContextRecord& context, ibv_async_event& event) {
  const Lock lock;
  if (context.raw == nullptr) {  // closed while we slept
    errno = EBADF;
    return false;
  }
  // Ours come first: what the device has to say is likely to be their consequence.
  if (context.forged.empty()) return read_real_event(context, event);
  event = context.forged.front();
  context.forged.pop_front();
  context.relay.set_raised(!context.forged.empty());
  if (Unacknowledged* count = count_for(event)) ++*count;
  return true;
}

}  // namespace

Subject subject_of(ibv_event_type type) {
  switch (type) {
    case IBV_EVENT_CQ_ERR: return Subject::kCq;
    case IBV_EVENT_QP_FATAL:
    case IBV_EVENT_QP_REQ_ERR:
    case IBV_EVENT_QP_ACCESS_ERR:
    case IBV_EVENT_COMM_EST:
    case IBV_EVENT_SQ_DRAINED:
    case IBV_EVENT_PATH_MIG:
    case IBV_EVENT_PATH_MIG_ERR:
    case IBV_EVENT_QP_LAST_WQE_REACHED: return Subject::kQp;
    case IBV_EVENT_SRQ_ERR:
    case IBV_EVENT_SRQ_LIMIT_REACHED: return Subject::kSrq;
    case IBV_EVENT_WQ_FATAL: return Subject::kWq;
    default: return Subject::kPort;
  }
}

// Traced now rather than when it is taken, since many programs never read their async events.
void raise_event(const Lock& /*lock*/, ContextRecord& context, const ibv_async_event& event) {
  record_event(event, true);
  context.forged.push_back(event);
  context.relay.set_raised(true);
}

void withdraw_events(Lock& lock, ContextRecord& context, const void* object,
                     const Unacknowledged& unacknowledged) {
  context.forged.remove_if(
      [&](const ibv_async_event& event) { return object_of(event) == object; });
  context.relay.set_raised(!context.forged.empty());
  lock.wait_for_zero(unacknowledged);
}

FABRIC_HOOK int ibv_get_async_event(ibv_context* raw, ibv_async_event* event) {
  return intercept("ibv_get_async_event", [&] {
    ContextRecord* context = contexts.find(raw);
    if (context == nullptr) return FABRIC_NEXT(ibv_get_async_event)(raw, event);
    const int fd = raw->async_fd;
    const Waiting waiting("ibv_get_async_event", raw);
    while (!take_event(*context, *event)) {
      if (errno != EAGAIN || !Relay::wait(fd)) return -1;
    }
    if (check::checking()) check::got_event(object_of(*event), *event);
    return 0;
  });
}

// An event is only a copy, so ours cannot be told from the device's. But the library only counts.
FABRIC_HOOK void ibv_ack_async_event(ibv_async_event* event) {
  if (check::checking()) check::acknowledged(object_of(*event), *event);
  if (Unacknowledged* count = count_for(*event)) {
    Lock lock;
    if (*count > 0) {
      --*count;
      return lock.announce();
    }
  }
  FABRIC_NEXT(ibv_ack_async_event)(event);
}

}  // namespace fabric::interposer
