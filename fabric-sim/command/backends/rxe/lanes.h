// The qdiscs on each node's interface. A packet's priority names its lane, and each lane is a netem
// that does one fixed thing to all that enters it. filter.h chooses the lane.
//
//   clsact: the filter  ->  htb  -+-  kLost, kCut      netem loss 100%
//                                 +-  kShaped + mask   netem with the effects in the mask, combined
//
// What is not RoCE over IPv4, such as ARP, has no lane and goes straight out.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "base/clock.h"
#include "command/backends/rxe/netlink.h"

namespace fabric::backends::rxe {

using Lane = std::uint32_t;
inline constexpr Lane kLost = 0x10;     // by a rule
inline constexpr Lane kCut = 0x20;      // since one end is down
inline constexpr Lane kShaped = 0x100;  // by itself, the lane in which nothing happens
inline constexpr std::uint32_t kLaneMajor = 0x1'0000;  // a lane's priority is this plus its number

struct Effect {
  bool lose = false;
  Duration delay{};
  std::uint64_t bits_per_second = 0;  // 0 for no limit

  // Both, one after the other.
  Effect operator+(const Effect& other) const;
  bool operator==(const Effect&) const = default;
};

struct LaneCount {
  int node = 0;
  Lane lane = 0;
  std::uint64_t packets = 0;  // that have entered, whatever became of them
  std::uint64_t dropped = 0;
  std::uint64_t bytes = 0;  // that have left
};

class Lanes {
 public:
  // Makes kLost, kCut and kShaped on these interfaces, which are those of nodes 1, 2...
  explicit Lanes(std::vector<int> interfaces);

  // Makes the lane, or changes it. Its counters go on, and what it holds leaves when it was due to.
  void set(Lane lane, const Effect& effect);

  // Replaces the filter, a loaded eBPF program.
  void use_filter(int program) const;

  std::vector<LaneCount> count() const;

 private:
  Netlink kernel_{NETLINK_ROUTE};
  std::vector<int> interfaces_;
  std::map<Lane, Effect> effects_;
};

}  // namespace fabric::backends::rxe
