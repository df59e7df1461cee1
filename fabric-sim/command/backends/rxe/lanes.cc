#include "command/backends/rxe/lanes.h"

#include <arpa/inet.h>
#include <linux/gen_stats.h>
#include <linux/if_ether.h>
#include <linux/pkt_cls.h>
#include <linux/pkt_sched.h>
#include <linux/rtnetlink.h>

#include <algorithm>
#include <limits>

namespace fabric::backends::rxe {
namespace {

constexpr std::uint32_t kMost = std::numeric_limits<std::uint32_t>::max();  // to netem, 100%

Payload tc_message(int interface, std::uint32_t handle, std::uint32_t parent, const char* kind,
                   std::uint32_t info = 0) {
  return Payload()
      .raw(tcmsg{
          .tcm_ifindex = interface, .tcm_handle = handle, .tcm_parent = parent, .tcm_info = info})
      .text(TCA_KIND, kind);
}

// htb only sorts: its own limits are out of reach.
Payload unlimited_class() {
  constexpr tc_ratespec kRate{.linklayer = TC_LINKLAYER_ETHERNET, .rate = kMost};
  constexpr std::uint32_t kBurst = 1 << 24;
  return Payload().put(TCA_HTB_PARMS, tc_htb_opt{kRate, kRate, kBurst, kBurst, 1 << 16});
}

// Every setting is given, since a change keeps those that are not.
Payload netem_options(const Effect& effect) {
  constexpr std::uint32_t kRoom = 1 << 20;  // packets: a delay must not turn into loss
  const std::uint64_t bytes_per_second = (effect.bits_per_second + 7) / 8;
  return Payload()
      .raw(tc_netem_qopt{.limit = kRoom, .loss = effect.lose ? kMost : 0})
      .put(TCA_NETEM_RATE, tc_netem_rate{})
      .put(TCA_NETEM_RATE64, bytes_per_second)
      .put(TCA_NETEM_LATENCY64, std::int64_t{effect.delay.count()});
}

}  // namespace

Effect Effect::operator+(const Effect& other) const {
  const auto [less, more] = std::minmax(bits_per_second, other.bits_per_second);
  return {lose || other.lose, delay + other.delay, less != 0 ? less : more};
}

Lanes::Lanes(std::vector<int> interfaces) : interfaces_(std::move(interfaces)) {
  const tc_htb_glob htb{.version = TC_HTB_PROTOVER, .rate2quantum = 10};
  for (const int interface : interfaces_) {
    kernel_.request("cannot add the clsact qdisc", RTM_NEWQDISC, kCreate,
                    tc_message(interface, TC_H_MAJ(TC_H_CLSACT), TC_H_CLSACT, "clsact"));
    kernel_.request("cannot add the htb qdisc", RTM_NEWQDISC, kCreate,
                    tc_message(interface, kLaneMajor, TC_H_ROOT, "htb")
                        .nest(TCA_OPTIONS, Payload().put(TCA_HTB_INIT, htb)));
  }
  set(kLost, {.lose = true});
  set(kCut, {.lose = true});
  set(kShaped, {});
}

void Lanes::set(Lane lane, const Effect& effect) {
  const auto [known, fresh] = effects_.try_emplace(lane, effect);
  if (!fresh && known->second == effect) return;
  known->second = effect;
  for (const int interface : interfaces_) {
    if (fresh) {
      kernel_.request("cannot add an htb class", RTM_NEWTCLASS, kCreate,
                      tc_message(interface, kLaneMajor + lane, kLaneMajor, "htb")
                          .nest(TCA_OPTIONS, unlimited_class()));
    }
    kernel_.request("cannot set up netem", RTM_NEWQDISC, fresh ? kCreate : 0,
                    tc_message(interface, lane << 16, kLaneMajor + lane, "netem")
                        .nest(TCA_OPTIONS, netem_options(effect)));
  }
}

void Lanes::use_filter(int program) const {
  const std::uint32_t first_for_all_protocols = TC_H_MAKE(1U << 16, htons(ETH_P_ALL));
  const Payload options = Payload()
                              .put(TCA_BPF_FD, program)
                              .text(TCA_BPF_NAME, "fabric-sim")
                              .put(TCA_BPF_FLAGS, std::uint32_t{TCA_BPF_FLAG_ACT_DIRECT});
  for (const int interface : interfaces_) {
    kernel_.request("cannot attach the tc filter", RTM_NEWTFILTER, kCreateOrChange,
                    tc_message(interface, 1, TC_H_MAKE(TC_H_CLSACT, TC_H_MIN_EGRESS), "bpf",
                               first_for_all_protocols)
                        .nest(TCA_OPTIONS, options));
  }
}

std::vector<LaneCount> Lanes::count() const {
  std::vector<LaneCount> counts;
  const auto take = [&](std::string_view reply) {
    const auto qdisc = leading<tcmsg>(reply);
    const auto interface = std::ranges::find(interfaces_, qdisc.tcm_ifindex);
    const Lane lane = qdisc.tcm_handle >> 16;
    if (interface == interfaces_.end() || !effects_.contains(lane)) return;
    const std::string_view statistics = find_attribute(reply.substr(sizeof qdisc), TCA_STATS2);
    const auto left = leading<gnet_stats_basic>(find_attribute(statistics, TCA_STATS_BASIC));
    const auto queue = leading<gnet_stats_queue>(find_attribute(statistics, TCA_STATS_QUEUE));
    counts.push_back({.node = static_cast<int>(interface - interfaces_.begin() + 1),
                      .lane = lane,
                      .packets = std::uint64_t{left.packets} + queue.drops + queue.qlen,
                      .dropped = queue.drops,
                      .bytes = left.bytes});
  };
  kernel_.request("cannot read the qdiscs", RTM_GETQDISC, NLM_F_DUMP, Payload().raw(tcmsg{}), take);
  return counts;
}

}  // namespace fabric::backends::rxe
