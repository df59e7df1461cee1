// What is fixed for the whole of a run.
#pragma once

#include <sys/resource.h>

#include <array>
#include <cstdint>

#include "shared/board/adapter.h"
#include "shared/rules/actions.h"
#include "shared/trace/writer.h"

namespace fabric::board {

using rules::kMaxNodes;

enum class Profile : std::uint8_t { kHardware, kRxe, kStrict };

struct Settings {
  rules::Backend backend = rules::Backend::kSim;
  std::uint32_t nodes = 2;
  std::uint32_t devices = 1;  // on each node
  // By node, from 1: the IPv4 address of its first device, in host byte order.
  std::array<std::uint32_t, kMaxNodes + 1> addresses{};
  std::uint64_t seed = 0;
  std::uint32_t given_rules = UINT32_MAX;  // those with higher IDs were added during the run
  double time_scale = 1;
  Profile profile = Profile::kHardware;
  Adapter adapter;
  bool pcap = false;
  bool exact = false;
  bool check = false;  // look for misuse
  trace::Level trace_level = trace::Level::kRare;
  std::uint64_t trace_limit = std::uint64_t{512} << 20;  // bytes
  rlimit host_memlock{};                                 // Run::create() fills it in

  // As on an adapter. Soft-RoCE raises CQ_ERR and loses the completion, and no more.
  bool overrun_kills_cq() const { return profile != Profile::kRxe; }

  std::uint32_t address(std::uint32_t node, std::uint32_t device = 0) const {
    return addresses[node] + (device << 8);
  }

  // The node that has the address; zero if none does.
  std::uint32_t node_of(std::uint32_t ipv4) const {
    for (std::uint32_t node = 1; node <= nodes; ++node) {
      for (std::uint32_t device = 0; device < devices; ++device) {
        if (address(node, device) == ipv4) return node;
      }
    }
    return 0;
  }
};

}  // namespace fabric::board
