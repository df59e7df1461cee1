// Posts shared buffers, and hands each completed one to the EP that took it.
//
// A buffer is available from its post to its completion, and then unreaped until its event leaves
// the EVD. Both count against the capacity. A work request carries the buffer's number.
#include "core/srq.h"

#include <cassert>

#include "core/ep.h"
#include "core/hints.h"

namespace daplrxe::core {
namespace {

// Few adapters can resize an SRQ. On the others it is made with room to grow.
int entries_for(const Ia& ia, int capacity) {
  if (ia.device().can_resize_srqs()) return capacity;
  return std::min(std::max(2 * capacity, 1000), ia.limits().shared_receives);
}

}  // namespace

Srq::Srq(Ia& ia, Pz& pz, int capacity, int segments)
    : Object(kKind, ia),
      pz_(&pz),
      capacity_(capacity),
      segments_(segments),
      queue_(pz.domain(), entries_for(ia, capacity), std::max(segments, 1)),
      indexed_(ia.indexes().srqs, static_cast<uint32_t>(ia.next_serial()), *this) {
  add_buffers(capacity);
}

void Srq::retire(Lock&) {
  if (in_use()) throw bad_state(Subtype::kSrqInUse);
  if (!ia().has_failed()) queue_.close();
}

void Srq::check_operational() const {
  if (ia().has_failed()) throw bad_state(Subtype::kSrqShutdown);
  if (failed_) throw bad_state(Subtype::kSrqError);
}

std::shared_ptr<Completions::Reservation> Srq::share_cq(const Evd* solicited_for) {
  std::erase_if(cq_entries_, [](const auto& entries) { return entries.expired(); });
  for (const auto& entries : cq_entries_) {
    if (entries.lock()->suits(solicited_for)) return entries.lock();
  }
  // For all that the device's queue holds, so that a CQ has to grow only when that does.
  const int most = std::min(static_cast<int>(queue_.entries()), ia().limits().shared_receives);
  auto made =
      std::make_shared<Completions::Reservation>(ia().completions().reserve(most, solicited_for));
  cq_entries_.push_back(made);
  return made;
}

void Srq::add_buffers(int capacity) {
  free_buffers_.reserve(capacity);
  cookies_.reserve(capacity);
  while (std::ssize(cookies_) < capacity) {
    free_buffers_.push_back(static_cast<uint32_t>(cookies_.size()));
    cookies_.push_back(0);
  }
}

Status Srq::post(std::span<const Segment> segments, uint64_t cookie) {
  if (std::ssize(segments) > segments_) return bad_argument(2);
  Scatter scatter;
  if (const Status status = scatter.gather(pz(), segments, Access::kReceive, 3); status.failed()) {
    return status;
  }
  if (outstanding() >= capacity_) return out_of(Subtype::kSharedQueue);
  assert(!free_buffers_.empty() && available_ + free_buffers_.size() == cookies_.size());
  const uint32_t buffer = free_buffers_.back();
  const int code = queue_.post(WorkId::of_shared(indexed_.key(), buffer).value, scatter.entries());
  if (code != 0) return status_of_post(code);
  free_buffers_.pop_back();
  cookies_[buffer] = cookie;
  ++available_;
  return kSuccess;
}

void Srq::resize(int capacity) {
  if (capacity <= 0 || capacity > ia().limits().shared_receives) throw bad_argument(2);
  check_operational();
  if (capacity < outstanding() || capacity < low_watermark_) {
    throw bad_state(Subtype::kSrqOperational);
  }
  add_buffers(capacity);
  queue_.grow_to(capacity);
  ia().completions().reap();  // A QP that has gone may have left completions in the free room.
  for (const auto& entries : cq_entries_) {
    if (const auto held = entries.lock()) held->grow_to(capacity);
  }
  capacity_ = capacity;
}

void Srq::set_low_watermark(int mark) {
  if (mark < 0 || mark > capacity_) throw bad_argument(2);
  check_operational();
  ia().completions().reap();
  low_watermark_ = mark;
  watermark_armed_ = true;
  check_watermark();
}

void Srq::check_watermark() {
  if (!watermark_armed_ || available_ >= low_watermark_) return;
  watermark_armed_ = false;
  ia().raise(EventNumber::kAsyncEpBroken, *this, Reason::kWatermark);
}

DAPLRXE_RARE void Srq::on_completion(const ibv_wc& completion, Ep* ep) {
  const uint32_t buffer = WorkId{completion.wr_id}.buffer();
  free_buffers_.push_back(buffer);
  --available_;
  if (ep != nullptr && ep->srq() == this &&
      ep->transfers().on_shared_receive(completion, cookies_[buffer]))
    ++unreaped_;
  check_watermark();
}

void Srq::on_reaped(const Event& event) {
  assert(event.srq.get() == nullptr || event.srq.get()->unreaped_ > 0);
  if (Srq* srq = event.srq.get()) --srq->unreaped_;
  if (Object* ep = event.subject.get())
    static_cast<Ep*>(ep)->transfers().on_shared_receive_reaped();
}

void Srq::on_error() {
  if (std::exchange(failed_, true)) return;
  ia().raise(EventNumber::kAsyncEpBroken, *this, Reason::kOther);
  ia().for_each<Ep>([&](Ep& ep) {
    if (ep.srq() == this) ep.connection().fail();
  });
}

}  // namespace daplrxe::core
