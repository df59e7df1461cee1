// The parts of libibverbs' ABI that are newer than the oldest headers that we build with. A program
// may bring a newer library than the one that we were built beside.
#pragma once

#include <infiniband/verbs.h>

#include <cstddef>
#include <cstdint>

struct ibv_buf;
struct ibv_mr_init_attr;

namespace fabric::interposer {

// The start of ibv_mr_init_attr.
struct RegionAttributes {
  static constexpr std::uint64_t kHasAddress = 1 << 1;

  std::size_t length;
  int access;
  std::uint64_t mask;
  std::uint64_t iova;
  void* address;
};

// IBV_WR_FLUSH and IBV_WR_ATOMIC_WRITE, and their bits in send_ops_flags.
inline constexpr int kFlushOpcode = 14;
inline constexpr int kAtomicWriteOpcode = 15;
inline constexpr std::uint64_t kWithFlush = 1 << 11;
inline constexpr std::uint64_t kWithAtomicWrite = 1 << 12;

// What follows wr_abort in an ibv_qp_ex, as far as the library knows of them.
struct NewerSendOps {
  void (*atomic_write)(ibv_qp_ex*, std::uint32_t rkey, std::uint64_t address, const void* value);
  void (*flush)(ibv_qp_ex*, std::uint32_t rkey, std::uint64_t address, std::size_t length,
                std::uint8_t type, std::uint8_t level);
};

inline NewerSendOps& newer_send_ops(ibv_qp_ex& qp) {
  return *reinterpret_cast<NewerSendOps*>(reinterpret_cast<char*>(&qp) +
                                          offsetof(ibv_qp_ex, wr_abort) + sizeof qp.wr_abort);
}

}  // namespace fabric::interposer
