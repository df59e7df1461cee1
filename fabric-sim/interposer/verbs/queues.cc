// Hooks on completion channels, CQs and SRQs.
#include "interposer/verbs/queues.h"

#include "interposer/agent.h"
#include "interposer/loader/next.h"
#include "interposer/verbs/async_events.h"
#include "interposer/verbs/completions.h"
#include "interposer/verbs/extended_cq.h"
#include "interposer/verbs/lifetimes.h"
#include "interposer/waits.h"

namespace fabric::interposer {
namespace {

// The program's channel is a copy, whose descriptor is the relay. The library is given its own.
ibv_comp_channel* track_channel(ibv_comp_channel* raw) {
  Relay relay(raw->fd);
  if (!relay) {
    const int code = errno;
    FABRIC_NEXT(ibv_destroy_comp_channel)(raw);
    errno = code;
    return nullptr;
  }
  auto shown = std::make_unique<ibv_comp_channel>(ibv_comp_channel{raw->context, relay.fd()});
  const Lock lock;
  const auto fill = [&](ChannelRecord& channel) {
    channel.raw = raw;
    channel.shown = std::move(shown);
    channel.relay = std::move(relay);
  };
  return channels.insert(handle_of(shown.get()), fill).shown.get();
}

void drop_notifications(const CqRecord& cq) {
  if (cq.channel == nullptr) return;
  cq.channel->events.remove_if([&](const CqRecord* notified) { return notified == &cq; });
  cq.channel->relay.set_raised(!cq.channel->events.empty() || !cq.channel->foreign.empty());
}

// For the child of a fork that makes a CQ with what it has inherited. By then sim has given it real
// descriptors of its own. The events that we were keeping are the parent's.
void adopt(const Lock& /*lock*/, ContextRecord& context, ChannelRecord* channel) {
  if (context.relay.part_from_parent()) context.forged.clear();
  if (channel == nullptr || !channel->relay.part_from_parent()) return;
  channel->diverted = false;
  channel->events.clear();
  channel->foreign.clear();
}

// make() is given the library's channel, and gives an ibv_cq or an ibv_cq_ex.
template <typename Make>
auto create_cq(ibv_comp_channel* shown, std::uint64_t entries, Make make) {
  const auto create = [&]() -> decltype(make(shown)) {
    if (exceeds(rules::Key::kMaxCqe, entries)) {
      errno = EINVAL;
      return nullptr;
    }
    ChannelRecord* channel = channels.find(shown);
    const CreatingCq creating;
    auto* made = make(channel != nullptr ? channel->raw : shown);
    ContextRecord* context = made != nullptr ? contexts.find(made->context) : nullptr;
    if (context == nullptr) return made;

    if (check::checking()) check::made_cq(*reinterpret_cast<ibv_cq*>(made));
    const Lock lock;
    adopt(lock, *context, channel);
    cqs.insert(handle_of(made), [&](CqRecord& cq) {
      cq.raw = reinterpret_cast<ibv_cq*>(made);
      cq.context = context;
      cq.channel = channel;
      if constexpr (std::is_same_v<decltype(made), ibv_cq_ex*>)
        cq.extended = wrap_extended_cq(*made);
    });
    made->channel = shown;
    if (channel != nullptr) ++shown->refcnt;
    return made;
  };
  return create_object("ibv_create_cq", Object::kCq, create, cq_bytes(entries));
}

int destroy_cq(ibv_cq* raw) {
  const auto destroy = [&] { return FABRIC_NEXT(ibv_destroy_cq)(raw); };
  const CqRecord* known = cqs.find(raw);
  if (known == nullptr) return destroy();
  if (const Lock lock; known->queue_pairs != 0) return destroy();  // which the device refuses

  const auto prepare = [](Lock& lock, CqRecord& cq) {
    cq.armed = CqRecord::Armed::kNo;
    withdraw_events(lock, *cq.context, cq.raw, cq.async_events);
    drop_notifications(cq);
    lock.wait_for_zero(cq.notifications);
    drop_notifications(cq);  // whoever had the last one may have armed it again
    cq.armed = CqRecord::Armed::kNo;
    if (cq.channel == nullptr) return;
    cq.raw->channel = cq.channel->raw;
    --cq.channel->shown->refcnt;
  };
  return cqs.retire(handle_of(raw), prepare, destroy, [](const CqRecord& cq) {
    if (cq.channel == nullptr) return;
    cq.raw->channel = cq.channel->shown.get();
    ++cq.channel->shown->refcnt;
  });
}

template <typename Attr, typename Make>
ibv_srq* create_srq(const Attr* attr, Make make) {
  const auto create = [&] {
    ibv_srq* raw = make();
    ContextRecord* context = raw != nullptr ? contexts.find(raw->context) : nullptr;
    if (context == nullptr) return raw;
    if (check::checking()) check::made_srq(*raw, attr->attr.max_wr);
    const Lock lock;
    srqs.insert(handle_of(raw), [&](SrqRecord& srq) {
      srq.raw = raw;
      srq.context = context;
      srq.segments = attr->attr.max_sge;
      srq.receives.capacity = attr->attr.max_wr;
    });
    return raw;
  };
  return create_object("ibv_create_srq", Object::kSrq, create,
                       srq_bytes(attr->attr.max_wr, attr->attr.max_sge));
}

int destroy_srq(ibv_srq* raw) {
  const auto destroy = [&] { return FABRIC_NEXT(ibv_destroy_srq)(raw); };
  const SrqRecord* known = srqs.find(raw);
  if (known == nullptr) return destroy();
  if (const Lock lock; known->queue_pairs != 0) return destroy();  // which the device refuses

  const auto prepare = [](Lock& lock, SrqRecord& srq) {
    withdraw_events(lock, *srq.context, srq.raw, srq.async_events);
  };
  return srqs.retire(handle_of(raw), prepare, destroy);
}

}  // namespace

ibv_cq_ex* create_cq_ex(ibv_context* context, ibv_cq_init_attr_ex* attr) {
  if (check::uses_destroyed("ibv_create_cq_ex", context)) return nullptr;
  const OnDevice on_device(context);
  return create_cq(attr->channel, attr->cqe, [&](ibv_comp_channel* channel) {
    // The structure may be longer than we know, so it is lent rather than copied.
    ibv_comp_channel* shown = std::exchange(attr->channel, channel);
    // Without its QP's number, a completion could not be counted.
    const auto fields = std::exchange(attr->wc_flags, attr->wc_flags | IBV_WC_EX_WITH_QP_NUM);
    ibv_cq_ex* made = contexts.find(context)->create_cq_ex(context, attr);
    attr->wc_flags = fields;
    attr->channel = shown;
    return made;
  });
}

ibv_srq* create_srq_ex(ibv_context* context, ibv_srq_init_attr_ex* attr) {
  if (check::uses_destroyed("ibv_create_srq_ex", context)) return nullptr;
  const OnDevice on_device(context);
  return create_srq(attr, [&] { return contexts.find(context)->create_srq_ex(context, attr); });
}

void forget_cq(const CqRecord& cq) {
  drop_notifications(cq);
  cqs.erase(handle_of(cq.raw));
}

FABRIC_HOOK ibv_comp_channel* ibv_create_comp_channel(ibv_context* context) {
  if (check::uses_destroyed("ibv_create_comp_channel", context)) return nullptr;
  const OnDevice on_device(context);
  return create_object("ibv_create_comp_channel", Object::kChannel, [&] {
    ibv_comp_channel* raw = FABRIC_NEXT(ibv_create_comp_channel)(context);
    return raw != nullptr && contexts.find(context) != nullptr ? track_channel(raw) : raw;
  });
}

FABRIC_HOOK int ibv_destroy_comp_channel(ibv_comp_channel* shown) {
  return destroy_object("ibv_destroy_comp_channel", Object::kChannel, shown, [&] {
    ChannelRecord* channel = channels.find(shown);
    if (channel == nullptr) return FABRIC_NEXT(ibv_destroy_comp_channel)(shown);
    const Lock lock;
    if (shown->refcnt != 0) return EBUSY;
    unwatch_descriptor(channel->relay.real());
    const int code = FABRIC_NEXT(ibv_destroy_comp_channel)(channel->raw);
    if (code == 0) channels.erase(handle_of(shown));
    return code;
  });
}

FABRIC_HOOK int ibv_get_cq_event(ibv_comp_channel* shown, ibv_cq** cq, void** cq_context) {
  const int result = intercept("ibv_get_cq_event", [&] {
    if (channels.find(shown) == nullptr)
      return FABRIC_NEXT(ibv_get_cq_event)(shown, cq, cq_context);
    const int fd = shown->fd;
    const Waiting waiting("ibv_get_cq_event", shown);
    do {
      const Lock lock;
      ChannelRecord* channel = channels.find(shown);
      if (channel == nullptr) {  // destroyed while we slept
        errno = EBADF;
        return -1;
      }
      if (ibv_cq* notified = take_notification(lock, *channel)) {
        *cq = notified;
        *cq_context = notified->cq_context;
        return 0;
      }
    } while (errno == EAGAIN && Relay::wait(fd));
    return -1;
  });
  if (result == 0 && check::checking()) check::got_event(*cq);
  return result;
}

FABRIC_HOOK void ibv_ack_cq_events(ibv_cq* raw, unsigned count) {
  if (check::uses_destroyed("ibv_ack_cq_events", raw)) return;
  if (check::checking()) check::acknowledged(raw, count);
  if (CqRecord* cq = cqs.find(raw); cq != nullptr && cq->diverted) {
    Lock lock;
    const int ours = static_cast<int>(std::min<unsigned>(count, cq->notifications));
    cq->notifications -= ours;
    count -= ours;
    lock.announce();
    if (count == 0) return;  // and the CQ may be gone at once
  }
  FABRIC_NEXT(ibv_ack_cq_events)(raw, count);
}

FABRIC_HOOK ibv_cq* ibv_create_cq(ibv_context* context, int entries, void* cq_context,
                                  ibv_comp_channel* shown, int vector) {
  if (check::uses_destroyed("ibv_create_cq", context)) return nullptr;
  const OnDevice on_device(context);
  return create_cq(shown, std::max(entries, 0), [&](ibv_comp_channel* channel) {
    return FABRIC_NEXT(ibv_create_cq)(context, entries, cq_context, channel, vector);
  });
}

FABRIC_HOOK int ibv_resize_cq(ibv_cq* cq, int entries) {
  if (check::uses_destroyed("ibv_resize_cq", cq)) return EINVAL;
  const OnDevice on_device(cq->context);
  return intercept("ibv_resize_cq", [&] {
    if (exceeds(rules::Key::kMaxCqe, std::max(entries, 0))) return EINVAL;
    const int code = resize_object(Object::kCq, cq, cq_bytes(std::max(entries, 0)),
                                   [&] { return FABRIC_NEXT(ibv_resize_cq)(cq, entries); });
    if (code == 0 && check::checking()) check::made_cq(*cq);
    return code;
  });
}

FABRIC_HOOK int ibv_destroy_cq(ibv_cq* cq) {
  return destroy_object("ibv_destroy_cq", Object::kCq, cq, [&] { return destroy_cq(cq); });
}

FABRIC_HOOK ibv_srq* ibv_create_srq(ibv_pd* pd, ibv_srq_init_attr* attr) {
  if (check::uses_destroyed("ibv_create_srq", pd)) return nullptr;
  const OnDevice on_device(pd->context);
  return create_srq(attr, [&] { return FABRIC_NEXT(ibv_create_srq)(pd, attr); });
}

FABRIC_HOOK int ibv_modify_srq(ibv_srq* raw, ibv_srq_attr* attr, int mask) {
  if (check::uses_destroyed("ibv_modify_srq", raw)) return EINVAL;
  const OnDevice on_device(raw->context);
  return intercept("ibv_modify_srq", [&] {
    const auto modify = [&] { return FABRIC_NEXT(ibv_modify_srq)(raw, attr, mask); };
    SrqRecord* srq = srqs.find(raw);
    if (srq == nullptr || (mask & IBV_SRQ_MAX_WR) == 0) return modify();
    const int code =
        resize_object(Object::kSrq, raw, srq_bytes(attr->max_wr, srq->segments), modify);
    if (code == 0) srq->receives.capacity = attr->max_wr;
    if (code == 0 && check::checking()) check::made_srq(*raw, attr->max_wr);
    return code;
  });
}

FABRIC_HOOK int ibv_query_srq(ibv_srq* srq, ibv_srq_attr* attr) {
  if (check::uses_destroyed("ibv_query_srq", srq)) return EINVAL;
  const OnDevice on_device(srq->context);
  return intercept("ibv_query_srq", [&] { return FABRIC_NEXT(ibv_query_srq)(srq, attr); });
}

FABRIC_HOOK int ibv_destroy_srq(ibv_srq* srq) {
  return destroy_object("ibv_destroy_srq", Object::kSrq, srq, [&] { return destroy_srq(srq); });
}

}  // namespace fabric::interposer
