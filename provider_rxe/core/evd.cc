// Queues events, overflows, and serves the one waiter.
//
// An event wakes the waiter once its threshold is met. Only an EVD with no waiter triggers its CNO.
// A full EVD loses the new event, and says so on the async EVD; a full async EVD has nowhere to say
// so, and dies. Whoever evicts the waiter detaches it too, so the EVD can be freed before it wakes.
#include "core/evd.h"

#include <cassert>

#include "core/cno.h"
#include "core/cr.h"
#include "core/hints.h"
#include "core/ia.h"
#include "core/srq.h"
#include "verbs/log.h"

namespace daplrxe::core {
namespace {

constexpr Status kDeadEvd = bad_state(Subtype::kEvdAsync);
constexpr Status kUnwaitableEvd = bad_state(Subtype::kEvdUnwaitable);

uint32_t checked_length(int length) {
  if (length <= 0) throw bad_argument(2);
  if (length > Evd::kMaxLength) throw out_of(Subtype::kTransportEvd);
  return length;
}

}  // namespace

Evd::Feed::Feed(Evd* evd, Notification mode) : evd_(evd) {
  if (evd == nullptr) return;
  assert(evd->accepts(stream::kTransfers));
  ++evd->feeds_;
  evd->mode_ = mode;
}

Evd::Feed& Evd::Feed::operator=(Feed&& other) noexcept {
  std::swap(evd_, other.evd_);
  return *this;
}

Evd::Feed::~Feed() {
  if (evd_) --evd_->feeds_;
}

Evd::Evd(Ia& ia, int length, unsigned streams, Cno* cno)
    : Object(kKind, ia), queue_(checked_length(length)), streams_(streams) {
  attach(cno);
}

Evd::~Evd() {
  abort_wait();
  while (!queue_.empty()) {
    const Event event = take();
    // Nobody will ever learn this request's handle, so nobody else can answer it.
    if (event.number != EventNumber::kRequest) continue;
    if (Object* request = event.subject.get()) ia().destroy(*request);
  }
  if (cno_ != nullptr) cno_->on_evd_freed();
}

void Evd::retire(Lock&) {
  if (in_use() || ia().serves_as_async_evd(*this)) throw bad_state(Subtype::kEvdInUse);
  if (cno_ != nullptr) cno_->forget(*this);
}

bool Evd::admits(Notification mode, int leaving) const {
  constexpr unsigned kOthers = stream::kRequests | stream::kConnections | stream::kAsync;
  if (mode != Notification::kThreshold && accepts(kOthers)) return false;
  return feeds_ == leaving || mode == mode_;
}

Status Evd::wrong_mode() const {
  switch (mode()) {
    case Notification::kPerPost: return bad_state(Subtype::kEvdConfigNotify);
    case Notification::kSolicited: return bad_state(Subtype::kEvdConfigSolicited);
    default: return bad_state(Subtype::kEvdConfigThreshold);
  }
}

void Evd::attach(Cno* cno) {
  if (cno == cno_) return;
  if (cno != nullptr) cno->on_evd_attached();
  if (cno_ != nullptr) cno_->on_evd_detached(*this);
  cno_ = cno;
  announce();
}

void Evd::set_enabled(bool enabled) {
  // What arrived while it was disabled would otherwise wait unannounced.
  if (std::exchange(enabled_, enabled) != enabled) announce();
}

void Evd::set_waitable(bool waitable) {
  waitable_ = waitable;
  if (waitable || waiter_ == nullptr) return;
  evict_waiter(kUnwaitableEvd);
  announce();  // The waiter has kept the CNO from hearing of these events, and will not take them.
}

void Evd::resize(int length) {
  Ring<Event> resized(checked_length(length));
  if (resized.capacity() < queue_.size()) throw bad_state(Subtype::kEvdOpen);
  if (waiter_ != nullptr && resized.capacity() < threshold_) throw bad_state(Subtype::kEvdWaiter);
  while (!queue_.empty()) resized.push(queue_.pop());
  queue_ = std::move(resized);
}

bool Evd::post(const Event& event, bool notifies) {
  if (dead_) return false;
  if (queue_.full()) {
    overflow();
    return false;
  }
  overflowing_ = false;
  queue_.push(event);
  if (notifies) notify();
  return true;
}

DAPLRXE_RARE void Evd::overflow() {
  if (!ia().serves_as_async_evd(*this)) {
    if (std::exchange(overflowing_, true)) return;
    log(Log::kWarning, "EVD %p overflowed its %d entries", handle(), length());
    return ia().raise(EventNumber::kAsyncOverflow, *this, Reason::kOverflow);
  }
  log(Log::kError, "catastrophic overflow: all %d entries of async EVD %p are unread; it is dead",
      length(), handle());
  dead_ = true;
  notify();
  if (waiter_ != nullptr) waiter_->finish(kDeadEvd);
}

Status Evd::post_software_event(void* pointer) {
  if (dead_) return kDeadEvd;
  if (queue_.full()) return {Type::kQueueFull};
  queue_.push({.number = EventNumber::kSoftware, .pointer = pointer});
  notify();
  return kSuccess;
}

void Evd::notify() {
  if (waiter_ == nullptr) return announce();
  assert(threshold_ >= 1 && threshold_ <= queue_.capacity());  // Or it could never wake.
  if (queue_.size() >= threshold_ && !waiter_->finished()) waiter_->finish(kSuccess);
}

void Evd::announce() {
  if (waiter_ == nullptr && cno_ != nullptr && enabled_ && !queue_.empty()) cno_->trigger(*this);
}

Status Evd::check_readable() const {
  if (dead_) return kDeadEvd;
  return waiter_ == nullptr ? kSuccess : bad_state(Subtype::kEvdWaiter);
}

Event Evd::take() {
  const Event event = queue_.pop();
  if (event.srq.slot != nullptr) Srq::on_reaped(event);
  return event;
}

Status Evd::dequeue(Event& event) {
  counters_.count(EvdCounter::kDequeue);
  const bool polls = queue_.empty();
  if (polls) {
    counters_.count(EvdCounter::kDequeuePoll);
    ia().progress().poll();
  }
  if (const Status status = check_readable(); status.failed()) return status;
  if (queue_.empty()) {
    counters_.count(EvdCounter::kDequeueNotFound);
    return {Type::kQueueEmpty};
  }
  counters_.count(polls ? EvdCounter::kDequeuePollFound : EvdCounter::kDequeueFound);
  event = take();
  return kSuccess;
}

Status Evd::wait(Lock& lock, uint32_t timeout, int threshold, Event& event, int& remaining) {
  if (threshold < 1 || threshold > length()) return bad_argument(3);
  if (const Status status = check_readable(); status.failed()) return status;
  if (!waitable_) return kUnwaitableEvd;
  if (threshold != 1 && mode() != Notification::kThreshold) return wrong_mode();
  counters_.count(EvdCounter::kWait);
  threshold_ = threshold;

  Waiter waiter;
  waiter_ = &waiter;
  if (queue_.size() < threshold_) ia().progress().poll();
  Status status = waiter.outcome();
  if (queue_.size() < threshold_) {
    counters_.count(EvdCounter::kWaitBlocked);
    status = timeout == 0 ? Status{Type::kTimeoutExpired}
                          : ia().progress().await(waiter, lock, timeout,
                                                  accepts(stream::kTransfers | stream::kBinds));
    if (status.type == Type::kAbort || status.subtype == Subtype::kEvdUnwaitable) return status;
    if (!status.failed()) counters_.count(EvdCounter::kWaitNotify);
  }
  assert(waiter_ == &waiter);
  waiter_ = nullptr;
  if (!status.failed()) event = take();
  remaining = static_cast<int>(queue_.size());
  return status;
}

// The EVD is free at once, though the thread has yet to wake; it will not touch the EVD again.
void Evd::evict_waiter(Status outcome) {
  if (waiter_ != nullptr) std::exchange(waiter_, nullptr)->finish(outcome);
}

}  // namespace daplrxe::core
