// The counters of the IB extension. The numbers are those of dat_ib_extensions.h.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

namespace daplrxe::core {

enum class IaCounter {
  kPzCreate,
  kPzFree,
  kLmrCreate,
  kLmrFree,
  kRmrCreate,
  kRmrFree,
  kPspCreate,
  kPspCreateAny,
  kPspFree,
  kRspCreate,
  kRspFree,
  kEvdCreate,
  kEvdFree,
  kEpCreate,
  kEpFree,
  kSrqCreate,
  kSrqFree,
  kRequests,
  kAccepted,
  kRejected,
  kAsyncError = 23,
  kAsyncQpError,
  kAsyncCqError,
  kEnd = 85,  // The rest describe the inner workings of other providers, and stay 0.
};

// Each count of transfers is followed by the count of their bytes.
enum class EpCounter {
  kConnect,
  kDisconnect,
  kPostSend,
  kPostReceive = 6,
  kPostWrite = 8,
  kPostWriteImmediate = 10,
  kPostRead = 12,
  kPostCompareSwap = 14,
  kPostFetchAdd,
  kReceive,
  kReceiveImmediate = 20,
  kReceiveWriteImmediate = 22,
  kEnd = 24,
};

enum class EvdCounter {
  kWait,
  kWaitBlocked,
  kWaitNotify,
  kDequeue,
  kDequeueFound,
  kDequeueNotFound,
  kDequeuePoll,
  kDequeuePollFound,
  kEnd = 10,
};

template <class Counter>
class Counters {
 public:
  void count(Counter counter) { ++values_[static_cast<size_t>(counter)]; }
  void count(Counter counter, uint64_t bytes) {
    count(counter);
    values_[static_cast<size_t>(counter) + 1] += bytes;
  }
  std::span<uint64_t> values() { return values_; }

 private:
  std::array<uint64_t, static_cast<size_t>(Counter::kEnd)> values_{};
};

}  // namespace daplrxe::core
