// The rings of rdma_user_rxe.h, from the kernel's side. The program can write anything to them, so
// sizes and our own indices are kept here, and whatever is read from there is checked.
#pragma once

#include <atomic>

#include "device/transport/work.h"
#include "device/uabi/arena.h"
#include "device/uabi/rxe_abi.h"

namespace fabric::uabi {

class RxeRing {
 public:
  // Holds at least `capacity` elements, or exactly that many.
  RxeRing(Arena& arena, std::uint32_t capacity, std::size_t element_size, bool exact);
  RxeRing(const RxeRing&) = delete;
  ~RxeRing() { arena_.free(extent_); }

  mminfo location() const { return {extent_.offset, static_cast<std::uint32_t>(extent_.size), 0}; }
  std::uint32_t capacity() const { return capacity_; }
  std::size_t element_size() const { return std::size_t{1} << shift_; }
  std::byte* element(std::uint32_t index) const {
    return extent_.data + sizeof(RxeRingHeader) + (std::size_t{index & mask_} << shift_);
  }
  std::uint32_t distance(std::uint32_t from, std::uint32_t to) const { return (to - from) & mask_; }

  std::atomic_ref<std::uint32_t> producer() const {
    return std::atomic_ref(header().producer_index);
  }
  std::atomic_ref<std::uint32_t> consumer() const {
    return std::atomic_ref(header().consumer_index);
  }
  void publish_producer(std::uint32_t index) const {
    producer().store(index & mask_, std::memory_order_release);
  }
  // The driver uses this index only to see whether the ring is full. Showing it a little behind
  // the truth gives the ring any capacity, and not only a power of two less one.
  void publish_consumer(std::uint32_t index) const {
    consumer().store((index + capacity_ + 1) & mask_, std::memory_order_release);
  }

 private:
  RxeRingHeader& header() const { return *reinterpret_cast<RxeRingHeader*>(extent_.data); }

  Arena& arena_;
  std::uint32_t mask_;
  std::uint32_t capacity_;
  unsigned shift_;
  Arena::Extent extent_;
};

class RxeSendQueue final : public transport::SendQueue {
 public:
  // Rounds `wanted` up to what the queue really has.
  RxeSendQueue(Arena& arena, ibv_qp_cap& wanted, bool exact);

  bool fetch(transport::SendRequest& request) override;
  void release(std::uint32_t count) override { ring_.publish_consumer(released_ += count); }
  mminfo location() const { return ring_.location(); }

 private:
  RxeRing ring_;
  std::uint32_t max_segments_;
  std::uint32_t max_inline_;
  std::uint32_t fetched_ = 0;
  std::uint32_t released_ = 0;
};

class RxeReceiveQueue : public transport::ReceiveQueue {
 public:
  RxeReceiveQueue(Arena& arena, std::uint32_t capacity, std::uint32_t max_segments, bool exact);

  bool take(transport::ReceiveRequest& request) override;
  // Keeps what is posted, which must fit.
  void resize(std::uint32_t capacity);

  std::uint32_t size() const { return ring_->distance(taken_, ring_->producer().load()); }
  std::uint32_t capacity() const { return ring_->capacity(); }
  std::uint32_t max_segments() const { return max_segments_; }
  mminfo location() const { return ring_->location(); }

 private:
  Arena& arena_;
  std::uint32_t max_segments_;
  bool exact_;
  std::unique_ptr<RxeRing> ring_;
  std::uint32_t taken_ = 0;
};

class RxeCompletionQueue {
 public:
  RxeCompletionQueue(Arena& arena, std::uint32_t capacity, bool exact);

  bool push(const ibv_wc& completion);
  // Keeps what has not been polled, which must fit.
  void resize(std::uint32_t capacity);

  std::uint32_t size() const { return ring_->distance(ring_->consumer().load(), pushed_); }
  std::uint32_t polled() const { return pushed_ - size(); }
  std::uint32_t capacity() const { return ring_->capacity(); }
  mminfo location() const { return ring_->location(); }

 private:
  Arena& arena_;
  bool exact_;
  std::unique_ptr<RxeRing> ring_;
  std::uint32_t pushed_ = 0;
};

}  // namespace fabric::uabi
