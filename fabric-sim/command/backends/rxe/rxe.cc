#include "command/backends/rxe/rxe.h"

#include <fmt/core.h>
#include <linux/capability.h>
#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "command/backends/child.h"
#include "command/backends/rxe/link.h"
#include "command/backends/rxe/network.h"
#include "command/launch/files.h"
#include "command/launch/members.h"
#include "command/launch/status.h"

namespace fabric::backends::rxe {
namespace {

using namespace std::chrono_literals;

// The kernel loads the rest when they are first used.
launch::Words missing_modules() {
  launch::Words modules{"rdma_rxe", "rdma_ucm", "sch_netem"};
  std::erase_if(modules,
                [](const std::string& name) { return launch::exists("/sys/module/" + name); });
  return modules;
}

launch::Captured modprobe(const launch::Words& modules, const char* option) {
  launch::Words words{system_program("modprobe"), "--all", option};
  words.insert(words.end(), modules.begin(), modules.end());
  return launch::capture(words);
}

bool may_administer() {
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  constexpr std::uint32_t kNeeded = CAP_TO_MASK(CAP_NET_ADMIN) | CAP_TO_MASK(CAP_SYS_ADMIN);
  return ::syscall(SYS_capget, &header, sets.data()) == 0 &&
         (sets[0].effective & kNeeded) == kNeeded;
}

// The kernel says goodbye for a process that is killed. After a `crash` nobody must hear that, so
// the node stays cut off until the last of its processes has gone.
class Blackout {
 public:
  // To be called before the processes are killed.
  bool lasts(const board::Run& run, int node) {
    if (const std::uint32_t crashes = run.board().node(node).crashes; crashes != crashes_) {
      crashes_ = crashes;
      for (const launch::Member& member : launch::find_members(run.directory())) {
        if (member.node == node) dying_.emplace_back(::syscall(SYS_pidfd_open, member.pid, 0));
      }
    }
    // The kernel sends some of it from work queues, a moment after the process has gone.
    if (!dying_.empty()) ends_ = Clock::now() + 200ms;
    std::erase_if(dying_, [](const Fd& process) {
      return !process || await(process.get(), POLLIN, -1, Clock::now());
    });
    return Clock::now() < ends_;
  }

 private:
  std::uint32_t crashes_ = 0;
  std::vector<Fd> dying_;
  Instant ends_;
};

class Rxe : public Backend {
 public:
  explicit Rxe(int nodes) : nodes_(nodes), blackouts_(nodes + 1) {}

  std::vector<launch::Node> set_up(const std::string&) override {
    if (const launch::Words modules = missing_modules(); !modules.empty()) {
      const launch::Captured loading = modprobe(modules, "--");
      if (loading.status != 0) throw launch::Refusal("cannot load Soft-RoCE: " + loading.output);
    }
    network_.emplace().build(nodes_);
    link_.emplace(network_->interfaces());
    std::vector<launch::Node> nodes;
    for (int number = 1; number <= nodes_; ++number) {
      nodes.push_back({number, network_->address(number), network_->device(number)});
    }
    return nodes;
  }

  // The kernel tells us nothing, so we look: often while there is something to see.
  std::optional<Instant> update(const board::Run& run, Instant now) override {
    constexpr Duration kOften = 20ms;
    constexpr Duration kSeldom = 500ms;
    const std::uint32_t generation = run.board().generation();
    bool blackout = false;
    for (int node = 1; node <= nodes_; ++node) {
      const bool crashed = blackouts_[node].lasts(run, node);
      link_->cut(node, crashed || !run.board().node(node).ports_down.load().empty());
      blackout |= crashed;
    }
    if (generation != applied_) link_->follow_rules(run);
    if (generation != applied_ || link_->has_news() || now >= report_due_) {
      link_->report(run);
      report_due_ = now + kSeldom;
    }
    applied_ = generation;
    run.board().mark_applied(board::Board::kNetem, generation);
    return now + (blackout || link_->has_rules() ? kOften : kSeldom);
  }

  std::vector<std::string> finish(const board::Run& run) override {
    link_->report(run);
    launch::Words senders;
    for (int number = 1; number <= nodes_; ++number) {
      const board::NodeState& node = run.board().node(number);
      if (node.packets_sent() == 0) continue;
      senders.push_back(fmt::format("{} packets from node {} ({} dropped)", node.packets_sent(),
                                    number, node.packets_dropped.load()));
    }
    if (!senders.empty()) return {"the qdiscs counted " + launch::join(senders, ", ")};
    return {"no packet crossed the link: on Soft-RoCE, traffic within one node never reaches it"};
  }

 private:
  int nodes_;
  std::optional<Network> network_;
  std::optional<Link> link_;
  std::vector<Blackout> blackouts_;  // by node
  std::optional<std::uint32_t> applied_;
  Instant report_due_;
};

}  // namespace

Obstacles obstacles() {
  Obstacles found;
  if (const launch::Words modules = missing_modules();
      !modules.empty() && modprobe(modules, "--dry-run").status != 0) {
    const bool ubuntu = launch::try_read_file("/etc/os-release").value_or("").find("ID=ubuntu") !=
                        std::string::npos;
    found.push_back({"modprobe finds no " + launch::join(modules, " or ") + " for this kernel",
                     std::string(ubuntu ? "sudo apt-get install linux-modules-extra-$(uname -r)"
                                        : "sudo apt-get install linux-image-amd64, and boot it") +
                         "; or use --backend vm"});
  }
  // This setting is one of the few that only the first network namespace has.
  const char* const first_only = "/proc/sys/net/core/netdev_max_backlog";
  if (!launch::exists(first_only)) {
    found.push_back({"Soft-RoCE sends nothing from a container's own network namespace",
                     "start the container with --privileged --network host; or use --backend vm"});
  }
  if (!may_administer()) {
    found.push_back({"making network interfaces needs root",
                     "sudo fabric-sim run --backend rxe ...; or use --backend vm"});
  }
  return found;
}

std::unique_ptr<Backend> make_backend(const launch::Options& options) {
  refuse_if_any(obstacles(), "the rxe back end");
  return std::make_unique<Rxe>(options.nodes);
}

}  // namespace fabric::backends::rxe
