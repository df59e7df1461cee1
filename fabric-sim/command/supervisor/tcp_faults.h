// Cuts the TCP that the nodes have open when one crashes or a partition with tcp=true begins, and
// mends it afterwards. The interposer does the same for sockets that are made in between.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <vector>

#include "command/supervisor/processes.h"
#include "shared/board/tcp_cuts.h"

namespace fabric::supervisor {

class TcpFaults {
 public:
  TcpFaults(const board::Run& run, Processes& processes)
      : run_(run), processes_(processes), cuts_(run.settings().nodes + 1) {}

  // Brings the sockets in line with the board. Returns when to call again, unless that changes.
  Instant perform(Instant now);

  // Around the killing of a node that crashes. It is down until a program next starts there.
  void before_crash(int node);
  void after_crash(int node, std::set<pid_t> killed);

 private:
  void bring_nodes_back();
  void count_partitions(Instant now);
  board::NodeSet update_cuts(Instant now);
  void apply_cuts(const launch::Member& process);
  void for_each_socket(const launch::Member& process, const std::function<void(int)>& visit);

  const board::Run& run_;
  Processes& processes_;
  std::vector<board::NodeSet> cuts_;        // by node: what its sockets do not hear
  std::map<int, std::set<pid_t>> crashed_;  // by node: the processes of its earlier lives
  std::uint32_t generation_ = 0;
  Instant next_ = rules::kNever;
  bool refused_ = false;
};

}  // namespace fabric::supervisor
