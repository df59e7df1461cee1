// Polling, arming and notification, for CQs whose completions may be kept back.
//
// A poll drains the device's CQ through the rules into our lists, and answers from those. The
// device's notifications then say nothing about what the program may have. So the channel is
// diverted: the agent reads them, drains the CQ and arms it again, and we notify the program
// ourselves when a completion becomes ready while the program has the CQ armed.
#include "interposer/verbs/completions.h"

#include <algorithm>
#include <array>
#include <span>

#include "base/hints.h"
#include "interposer/agent.h"
#include "interposer/calls.h"
#include "interposer/loader/next.h"
#include "interposer/verbs/backlog.h"
#include "interposer/verbs/queue_pairs.h"

namespace fabric::interposer {
namespace {

using Armed = CqRecord::Armed;

// Draws everything out of the device's CQ. Gives whether anything became ready, or the driver's
// error. The plain poll serves an extended CQ too, and leaves its cursor alone.
int drain(const Lock& lock, CqRecord& cq) {
  if (!cq.diverted.load(std::memory_order_relaxed)) cq.diverted = true;
  if (cq.extended && cq.extended->direct_batches != 0) {
    // The program holds the driver's lock until end_poll, and may want ours before then.
    if (!std::exchange(cq.missed_drain, true)) wake_agent();
    return 0;
  }
  cq.missed_drain = false;

  bool ripened = false;
  std::array<ibv_wc, 16> batch;
  int count = 0;
  do {
    count = cq.context->ops.poll_cq(cq.raw, batch.size(), batch.data());
    if (count < 0) return count;
    for (const ibv_wc& wc : std::span(batch).first(count)) ripened |= admit(lock, cq, wc);
  } while (count == std::ssize(batch));
  return ripen(lock, cq) || ripened ? 1 : 0;
}

// Drains the CQ, and notifies the program if it has asked and there is now cause. A completion
// does not say whether it was solicited, so for those we pass on the device's own notification,
// once nothing that it could have been about is still waiting.
int advance(const Lock& lock, CqRecord& cq) {
  const int ripened = drain(lock, cq);
  const Armed armed = cq.armed;
  if (cq.channel == nullptr || cq.dead() || armed == Armed::kNo) return ripened;

  const bool owed = cq.notification_owed && cq.waiting.empty() && !cq.missed_drain;
  if (owed || (ripened > 0 && armed == Armed::kAny)) {
    cq.armed = Armed::kNo;
    cq.notification_owed = false;
    cq.channel->events.push_back(&cq);
    cq.channel->relay.set_raised(true);
  }
  return ripened;
}

ibv_cq* read_real_notification(ChannelRecord& channel) {
  ibv_cq* raw = nullptr;
  void* cq_context = nullptr;
  return FABRIC_NEXT(ibv_get_cq_event)(channel.raw, &raw, &cq_context) == 0 ? raw : nullptr;
}

// The device's notifications only tell us to look.
void absorb_notifications(const Lock& lock, ChannelRecord& channel) {
  while (ibv_cq* raw = read_real_notification(channel)) {
    CqRecord* cq = cqs.find(raw);
    if (cq == nullptr) {
      channel.foreign.push_back(raw);
      channel.relay.set_raised(true);
      continue;
    }
    FABRIC_NEXT(ibv_ack_cq_events)(raw, 1);
    cq->notification_owed = cq->armed != Armed::kNo;
    advance(lock, *cq);
    if (cq->armed != Armed::kNo && !cq->dead()) {
      // A later completion, of another queue, may be ready sooner than the one we kept.
      cq->context->ops.req_notify_cq(raw, cq->armed == Armed::kSolicited ? 1 : 0);
      advance(lock, *cq);
    }
  }
}

// There is no way back: the device's idea of which CQs are armed now differs from the program's.
void divert(const Lock& /*lock*/, ChannelRecord& channel) {
  if (channel.diverted) return;
  channel.diverted = true;
  channel.relay.hide_real();
  watch_descriptor(channel.relay.real(), handle_of(channel.shown.get()));
}

int take_ready(CqRecord& cq, int capacity, ibv_wc* out) {
  int count = 0;
  for (; count < capacity && !cq.ready.empty(); ++count, cq.ready.pop_front()) {
    out[count] = cq.ready.front().wc;
    observe(cq, out[count], &cq.ready.front());
  }
  if (cq.channel == nullptr && !cq.dead() && !cq.forges_flushes && cq.ready.empty() &&
      cq.waiting.empty()) {
    cq.diverted.store(false, std::memory_order_release);
  }
  return count;
}

// Whether completions that have just been polled may go straight to the program.
bool untouched(const CqRecord& cq, std::span<const ibv_wc> polled) {
  return !run().listens(rules::Point::kCompletion) ||
         std::ranges::none_of(polled, [&](const ibv_wc& wc) {
           const QpRecord* qp = find_qp(*cq.context, wc.qp_num);
           return may_be_selected(qp, rules::Point::kCompletion, op_of(cq, qp, wc));
         });
}

// `count` completions have been polled into `out` already.
FABRIC_RARE int poll_through_rules(CqRecord& cq, int capacity, ibv_wc* out, int count) {
  const Lock lock;
  if (count == 0) return poll_diverted(lock, cq, capacity, out);
  for (const ibv_wc& wc : std::span(out, count)) admit(lock, cq, wc);
  ripen(lock, cq);
  return take_ready(cq, capacity, out);
}

int poll_tracked(CqRecord& cq, int capacity, ibv_wc* out) {
  // The agent drains CQs that have a channel, so those are polled under the lock or not at all.
  if (cq.channel != nullptr ? must_divert(cq) : cq.diverted.load(std::memory_order_acquire)) {
    return poll_through_rules(cq, capacity, out, 0);
  }
  const int count = cq.context->ops.poll_cq(cq.raw, capacity, out);
  if (count <= 0) return count;
  const std::span polled(out, count);
  if (!untouched(cq, polled)) return poll_through_rules(cq, capacity, out, count);
  for (const ibv_wc& wc : polled) observe(cq, wc);
  return count;
}

int arm_tracked(CqRecord& cq, int solicited_only) {
  const auto arm = [&] {
    // Asking for any completion takes precedence, as in the verbs.
    if (solicited_only == 0 || cq.armed.load(std::memory_order_relaxed) == Armed::kNo) {
      cq.armed.store(solicited_only != 0 ? Armed::kSolicited : Armed::kAny,
                     std::memory_order_release);
    }
    return cq.context->ops.req_notify_cq(cq.raw, solicited_only);
  };
  if (cq.channel == nullptr || !must_divert(cq)) return arm();

  // What is there already belongs to the last request, and notifies nobody if there was none.
  const Lock lock;
  divert(lock, *cq.channel);
  absorb_notifications(lock, *cq.channel);
  advance(lock, cq);
  return arm();
}

}  // namespace

FABRIC_HOT int poll_cq(ibv_cq* raw, int capacity, ibv_wc* out) {
  return intercept("ibv_poll_cq", [&] {
    if (CqRecord* cq = cqs.find(raw)) return poll_tracked(*cq, capacity, out);
    return contexts.find(raw->context)->ops.poll_cq(raw, capacity, out);
  });
}

int req_notify_cq(ibv_cq* raw, int solicited_only) {
  return intercept("ibv_req_notify_cq", [&] {
    if (CqRecord* cq = cqs.find(raw)) return arm_tracked(*cq, solicited_only);
    return contexts.find(raw->context)->ops.req_notify_cq(raw, solicited_only);
  });
}

int poll_diverted(const Lock& lock, CqRecord& cq, int capacity, ibv_wc* out) {
  if (cq.channel != nullptr) divert(lock, *cq.channel);
  const int status = advance(lock, cq);
  const int count = take_ready(cq, capacity, out);
  return count == 0 && status < 0 ? status : count;
}

ibv_cq* take_notification(const Lock& lock, ChannelRecord& channel) {
  if (run().listens(rules::Point::kCompletion)) divert(lock, channel);
  if (!channel.diverted) return read_real_notification(channel);

  absorb_notifications(lock, channel);
  ibv_cq* raw = nullptr;
  if (!channel.foreign.empty()) {
    raw = channel.foreign.front();
    channel.foreign.pop_front();
  } else if (!channel.events.empty()) {
    raw = channel.events.front()->raw;
    ++channel.events.front()->notifications;
    channel.events.pop_front();
  }
  if (raw != nullptr) channel.relay.set_raised(!channel.events.empty() || !channel.foreign.empty());
  return raw;
}

Instant tend_completions() {
  const Lock lock;
  if (run().listens(rules::Point::kCompletion)) {
    channels.for_each([&](ChannelRecord& channel) { divert(lock, channel); });
  }
  Instant next = rules::kNever;
  cqs.for_each([&](CqRecord& cq) {
    // Without a channel, nobody can tell that a completion is ready except by polling.
    if (cq.channel == nullptr || (cq.waiting.empty() && !cq.missed_drain)) return;
    advance(lock, cq);
    if (cq.missed_drain) next = std::min(next, Clock::now() + std::chrono::milliseconds(1));
    if (!cq.waiting.empty()) next = std::min(next, cq.next_due);
  });
  return next;
}

void channel_ready(std::uint64_t key) {
  const Lock lock;
  if (ChannelRecord* channel = channels.find(key)) absorb_notifications(lock, *channel);
}

}  // namespace fabric::interposer
