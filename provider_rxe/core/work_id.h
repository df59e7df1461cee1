// What the provider puts in a work request's wr_id. A failed completion has no other field that
// says which request it ends.
#pragma once

#include <cstdint>

namespace daplrxe::core {

struct WorkId {
  enum class Queue : uint8_t { kRequests, kReceives, kShared };

  // Serials never repeat within an IA, so a completion left by an earlier QP matches nothing.
  static WorkId of(Queue queue, uint64_t serial) {
    return {serial << kQueueBits | static_cast<uint64_t>(queue)};
  }
  static WorkId of_shared(uint32_t srq_number, uint32_t buffer) {
    return of(Queue::kShared, uint64_t{srq_number} << kBufferBits | buffer);
  }

  Queue queue() const { return static_cast<Queue>(value & ((1U << kQueueBits) - 1)); }
  uint32_t srq_number() const { return static_cast<uint32_t>(value >> kQueueBits >> kBufferBits); }
  uint32_t buffer() const { return value >> kQueueBits & ((1U << kBufferBits) - 1); }

  static constexpr int kQueueBits = 2;
  static constexpr int kBufferBits = 30;

  uint64_t value;
};

}  // namespace daplrxe::core
