// Reserves room in CQs, arms them and reaps them.
#include "core/completions.h"

#include <algorithm>
#include <cassert>

#include "core/evd.h"
#include "core/hints.h"
#include "core/ia.h"
#include "verbs/log.h"

namespace daplrxe::core {
namespace {

// Drivers round up to a power of two after adding one.
constexpr int kFirstCqEntries = 1023;
constexpr int kReapBatch = 16;

// After this many empty polls, a CQ is polled only in one round of so many.
constexpr uint32_t kPollsUntilQuiet = 4096;
constexpr uint32_t kQuietRounds = 64;

}  // namespace

bool Completions::Queue::suits(const Evd* solicited) const {
  return !dead && solicited_for.slot == handle_of(solicited);
}

Completions::Reservation::Reservation(Queue& queue, int entries)
    : queue_(&queue), entries_(entries) {
  assert(!queue.dead && entries <= queue.unreserved);  // So no CQ can overrun.
  queue.unreserved -= entries;
  queue.empty_polls = 0;
  ++queue.users;
}

Completions::Reservation& Completions::Reservation::operator=(Reservation&& other) noexcept {
  std::swap(queue_, other.queue_);
  std::swap(entries_, other.entries_);
  return *this;
}

Completions::Reservation::~Reservation() {
  if (queue_ == nullptr) return;
  queue_->unreserved += entries_;
  --queue_->users;
}

void Completions::Reservation::grow_to(int entries) {
  const int more = entries - entries_;
  if (more <= 0 || queue_->dead) return;
  if (const int lacking = more - queue_->unreserved; lacking > 0) {
    queue_->cq.resize(queue_->size + lacking);
    queue_->size += lacking;
    queue_->unreserved += lacking;
  }
  queue_->unreserved -= more;
  entries_ = entries;
}

Completions::Completions(Ia& ia) : ia_(ia), channel_(ia.device()) {}

Completions::Reservation Completions::reserve(int entries, const Evd* solicited_for) {
  if (std::exchange(may_hold_leftovers_, false)) reap();
  queues_.remove_if(
      [](const Queue& queue) { return queue.users == 0 && (queue.dead || queue.is_solicited()); });
  for (Queue& queue : queues_) {
    if (queue.suits(solicited_for) && queue.unreserved >= entries) return {queue, entries};
  }
  return {add_queue(entries, solicited_for), entries};
}

Completions::Queue& Completions::add_queue(int entries, const Evd* solicited_for) {
  // Each is four times the last, so that even ten thousand EPs need only a few.
  const int growth = solicited_for ? 0 : 2 * static_cast<int>(std::min<size_t>(queues_.size(), 4));
  const int usual = std::min(((kFirstCqEntries + 1) << growth) - 1, ia_.device().limits().max_cqe);
  const int size = std::max(entries, usual);
  verbs::Cq cq(ia_.device(), channel_, size);
  cq.arm(solicited_for != nullptr);
  queues_.push_back({std::move(cq), size, size});
  if (solicited_for != nullptr) {
    queues_.back().solicited_for = Weak<Evd>::to(*solicited_for);
    ia_.progress().hurry();
  }
  return queues_.back();
}

DAPLRXE_HOT void Completions::reap(Queue& queue) {
  ibv_wc batch[kReapBatch];
  int count = kReapBatch;
  ++queue.empty_polls;
  while (count == kReapBatch && !queue.dead) {
    count = queue.cq.poll(batch);
    if (count > 0) queue.empty_polls = 0;
    for (int i = 0; i < count; ++i) ia_.on_completion(batch[i]);
  }
  if (count >= 0) return;
  log(Log::kError, "ibv_poll_cq failed: the connections that use this CQ are lost");
  queue.dead = true;
  ia_.on_lost_completions(EventNumber::kAsyncInternalError, Reason::kOther);
}

void Completions::reap() {
  for (Queue& queue : queues_) reap(queue);
}

bool Completions::reap_active() {
  const bool all = ++rounds_ % kQuietRounds == 0 || queues_.size() == 1;
  for (Queue& queue : queues_) {
    if (all || queue.empty_polls < kPollsUntilQuiet) reap(queue);
  }
  return all;
}

bool Completions::has_solicited() const {
  return std::ranges::any_of(queues_, &Queue::is_solicited);
}

void Completions::arm() {
  for (Queue& queue : queues_) {
    if (queue.armed || queue.dead) continue;
    queue.cq.arm(queue.is_solicited());
    queue.armed = true;
    if (Evd* evd = queue.solicited_for.get()) {
      // It was disarmed by a solicited message, and another may have come since.
      reap(queue);
      evd->notify();
    }
  }
}

Completions::Queue* Completions::queue_of(const void* cq) {
  const auto found =
      std::ranges::find_if(queues_, [&](const Queue& queue) { return queue.cq.get() == cq; });
  return found == queues_.end() ? nullptr : &*found;
}

void Completions::take_notifications() {
  while (const ibv_cq* cq = channel_.next_notification()) {
    if (Queue* queue = queue_of(cq)) queue->armed = false;
  }
}

void Completions::on_overrun(const void* cq) {
  Queue* queue = queue_of(cq);
  if (queue == nullptr || std::exchange(queue->dead, true)) return;
  ia_.on_lost_completions(EventNumber::kAsyncOverflow, Reason::kOverflow);
}

void Completions::abandon_all() {
  for (Queue& queue : queues_) queue.dead = true;
}

}  // namespace daplrxe::core
