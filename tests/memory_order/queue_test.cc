// The device's side of the three kinds of rxe queue. The program's side is in rdma-core, so it is
// written again here, with the same orders.
#include <gtest/gtest.h>

#include "checker.h"
#include "device/uabi/rxe_queue.h"

namespace fabric::uabi {

Arena::Extent Arena::allocate(std::size_t size) {
  auto* const data = static_cast<std::byte*>(order::shared_bytes(size));
  return {data, reinterpret_cast<std::uintptr_t>(data), size};
}

void Arena::free(const Extent&) {}

namespace {

// More than a queue holds, so that slots are used again.
constexpr std::uint64_t kEntries = 5;

class DriverQueue {
 public:
  explicit DriverQueue(const auto& location) : queue_(*reinterpret_cast<Header*>(location.offset)) {
    order::name(queue_.producer_index, "producer");
    order::name(queue_.consumer_index, "consumer");
  }

  // Work requests and completions all start with their id.
  void post(std::uint64_t id) {
    const std::uint32_t index = producer_.load(std::memory_order_relaxed);
    while (consumer_.load(std::memory_order_acquire) == after(index)) order::yield();
    id_at(index) = id;
    producer_.store(after(index), std::memory_order_release);
  }

  std::uint64_t poll() {
    const std::uint32_t index = consumer_.load(std::memory_order_relaxed);
    while (producer_.load(std::memory_order_acquire) == index) order::yield();
    const std::uint64_t id = id_at(index);
    consumer_.store(after(index), std::memory_order_release);
    return id;
  }

 private:
  struct Header {
    std::uint32_t log2_elem_size;
    std::uint32_t index_mask;
    alignas(128) std::uint32_t producer_index;
    alignas(128) std::uint32_t consumer_index;
  };

  std::uint32_t after(std::uint32_t index) const { return (index + 1) & queue_.index_mask; }
  std::uint64_t& id_at(std::uint32_t index) const {
    auto* const slots = reinterpret_cast<std::byte*>(&queue_ + 1);
    return *reinterpret_cast<std::uint64_t*>(slots + (index << queue_.log2_elem_size));
  }

  Header& queue_;
  std::atomic_ref<std::uint32_t> producer_{queue_.producer_index};
  std::atomic_ref<std::uint32_t> consumer_{queue_.consumer_index};
};

struct OneQueue : order::Scenario {
  void run(int thread) override {
    for (std::uint64_t id = 1; id <= kEntries; ++id) {
      if (thread == 0) as_the_program(id);
      while (thread == 1 && !as_the_device(id)) order::yield();
    }
  }
  virtual void as_the_program(std::uint64_t id) = 0;
  virtual bool as_the_device(std::uint64_t id) = 0;

  Arena arena{*static_cast<const File*>(order::shared_bytes(1))};  // The file is never used.
};

struct Sends : OneQueue {
  void as_the_program(std::uint64_t id) override { driver.post(id); }
  bool as_the_device(std::uint64_t id) override {
    transport::SendRequest request;
    if (!queue.fetch(request)) return false;
    order::require(request.id == id);
    queue.release(1);
    return true;
  }

  ibv_qp_cap wanted{.max_send_wr = 2};
  RxeSendQueue queue{arena, wanted, true};
  DriverQueue driver{queue.location()};
};

struct Receives : OneQueue {
  void as_the_program(std::uint64_t id) override { driver.post(id); }
  bool as_the_device(std::uint64_t id) override {
    transport::ReceiveRequest request;
    if (!queue.take(request)) return false;
    order::require(request.id == id);
    return true;
  }

  RxeReceiveQueue queue{arena, 2, 1, true};
  DriverQueue driver{queue.location()};
};

struct Completions : OneQueue {
  void as_the_program(std::uint64_t id) override { order::require(driver.poll() == id); }
  bool as_the_device(std::uint64_t id) override { return queue.push({.wr_id = id}); }

  RxeCompletionQueue queue{arena, 2, true};
  DriverQueue driver{queue.location()};
};

// The weakenings are of the device's accesses: it loads one index and stores the other.
template <typename Kind>
void is_sound_and_needs_its_orders(const char* loaded, const char* stored) {
  EXPECT_SOUND(order::check<Kind>());
  EXPECT_EQ(order::check<Kind>({order::Weakening::kLoads, loaded}).failure, "DATA RACE");
  EXPECT_EQ(order::check<Kind>({order::Weakening::kStores, stored}).failure, "DATA RACE");
}

TEST(RxeQueue, Sends) { is_sound_and_needs_its_orders<Sends>("producer", "consumer"); }
TEST(RxeQueue, Receives) { is_sound_and_needs_its_orders<Receives>("producer", "consumer"); }
TEST(RxeQueue, Completions) { is_sound_and_needs_its_orders<Completions>("consumer", "producer"); }

}  // namespace
}  // namespace fabric::uabi
