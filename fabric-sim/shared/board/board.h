// The board: the one file that every process of a run maps. It holds only plain data and lock-free
// atomics, so a process may die at any instruction. A Board is a view of those bytes, never
// constructed: zero is the starting value of everything but the header.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "shared/board/connections.h"
#include "shared/board/rule_table.h"
#include "shared/board/settings.h"
#include "shared/board/shared_map.h"
#include "shared/schedule/state.h"

namespace fabric::board {

struct PortCounters {
  std::atomic<std::uint64_t> packets_sent;
  std::atomic<std::uint64_t> bytes_sent;
  std::atomic<std::uint64_t> packets_received;
  std::atomic<std::uint64_t> bytes_received;
};

struct NodeState {
  alignas(64) std::atomic<std::uint32_t> crashes;
  std::atomic<bool> down;  // it has crashed, and no program has started there since
  std::atomic<rules::Set<rules::Device>> ports_down;

  // On lines of their own, since peers read the state above. Best added to in batches.
  alignas(64) std::atomic<std::uint64_t> packets_dropped;
  std::atomic<std::uint64_t> packets_resent;
  std::array<PortCounters, rules::kMaxDevices> ports;

  std::uint64_t total(std::atomic<std::uint64_t> PortCounters::*counter) const {
    std::uint64_t sum = 0;
    for (const PortCounters& port : ports) sum += port.*counter;
    return sum;
  }
  std::uint64_t packets_sent() const { return total(&PortCounters::packets_sent); }
};

// Tells one life of a QP, or of an EP by its handle, from the others. Never zero.
constexpr std::uint64_t flush_key(std::uint32_t node, std::uint32_t connection,
                                  std::uint64_t object) {
  return std::uint64_t{connection} << 32 | node << 24 | (object & 0xffffff);
}

class Board {
 public:
  Board() = delete;

  const Settings& settings() const { return settings_; }
  // The run's time, also for an onlooker, whose own clock an exact run does not follow.
  Instant now() const { return settings_.exact ? schedule_.now.load() : Clock::now(); }
  Instant created() const { return created_; }
  // rules::kNever until then.
  Instant command_started() const { return command_started_.load(); }
  void start_command(Instant now);

  // From 1 to kMaxNodes. Call changed() after a change that others wait for.
  NodeState& node(std::uint32_t number) { return nodes_.at(number); }
  Connections& connections() { return connections_; }
  // How many flushed completions programs have polled, of which the trace has only the first.
  SharedMap<16>& flushes() { return flushes_; }
  RuleTable& rules() { return rules_; }
  schedule::State& schedule() { return schedule_; }
  const trace::Budget& trace_budget() const { return trace_budget_; }

  rules::Window window(const RuleSlot& slot) const;

  // Moves on when the command starts, and when a rule is added, removed, released or first fires.
  std::uint32_t generation() const { return generation_.load(); }
  void changed();
  // Sleeps while the generation is `seen`, at most until the deadline. May return early.
  void wait_for_change(std::uint32_t seen, Instant deadline = rules::kNever);

  // The supervisor keeps these in step with the board. It calls this once one has the rules of a
  // generation; for netem, also once the rules have the link's counters.
  enum Follower : std::uint8_t { kNetem, kTcp };
  void mark_applied(Follower follower, std::uint32_t generation);
  // Asks for that, and waits. False at the deadline.
  bool await_applied(Follower follower, Instant deadline);

  // Whether the run has ever had a rule that reaches TCP: see tcp_cuts.h.
  bool may_cut_tcp() const { return may_cut_tcp_.load(); }

  // Whether two processes have met on sim. The nodes' counters lag, and lose what a killed one had.
  bool link_used() const { return link_used_.load(); }
  void note_link_used() { link_used_ = true; }

 private:
  friend class Run;

  std::uint64_t magic_;
  Settings settings_;
  Instant created_;
  std::uint64_t pinned_places_;  // in the file `pins`
  std::atomic<Instant> command_started_;
  std::atomic<std::uint32_t> generation_;
  std::array<std::atomic<std::uint32_t>, kTcp + 1> applied_;
  std::atomic<bool> may_cut_tcp_;
  std::atomic<bool> link_used_;
  schedule::State schedule_;
  alignas(64) trace::Budget trace_budget_;
  std::array<NodeState, kMaxNodes + 1> nodes_;
  RuleTable rules_;
  Connections connections_;
  SharedMap<18> ordinals_;  // by rules::identity()
  SharedMap<16> flushes_;   // by flush_key()
};

}  // namespace fabric::board
