// Which nodes cannot hear each other over TCP, and how a socket is made deaf.
//
// The nodes' TCP is the kernel's own. Each end of a connection that is cut demands a TTL that no
// packet has, so the kernel discards what arrives before TCP sees it. TCP then goes on as over a
// dead cable: it retransmits, probes and times out, and takes up again if the cut ends in time.
// A socket filter would do the same, but recent kernels allow one on TCP only to root.
#pragma once

#include <bitset>
#include <optional>

#include "shared/board/run.h"

namespace fabric::board {

using NodeSet = std::bitset<kMaxNodes + 1>;

// Whether it is a partition with tcp=true that has begun and not ended.
bool cuts_tcp(const Board& board, const RuleSlot& slot, Instant now);

// Those that have crashed and not come back, and those beyond such a partition.
NodeSet cut_off_from(const Run& run, std::uint32_t node, Instant now);

// When the clock alone next changes that; rules::kNever if it does not.
Instant next_tcp_change(const Run& run, Instant now);

// The node that a socket is connected or connecting to: zero for any other peer, nothing for none.
std::optional<std::uint32_t> peer_node(int socket, const Settings& settings);

void set_deaf(int socket, bool deaf);

}  // namespace fabric::board
