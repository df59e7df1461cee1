// The adapter as one process sees it: its QPs, memory and addresses, and where each arriving packet
// goes. It has no lock and no thread: see progress.h.
#pragma once

#include <set>
#include <unordered_map>

#include "device/engine/connector.h"
#include "device/engine/path.h"
#include "device/engine/profile.h"
#include "device/link/link.h"

namespace fabric::engine {

class Qp;

class Engine final : link::Receiver {
 public:
  // Throws std::system_error.
  Engine(const board::Run& run, TimerQueue& timers);

  const board::Run& run() const { return run_; }
  const Profile& profile() const { return profile_; }
  const board::Adapter& adapter() const { return run_.settings().adapter; }
  bool has_roce_v1() const { return has_roce_v1_; }
  TimerQueue& timers() { return timers_; }
  link::Link& link() { return link_; }
  transport::Memory& memory() { return memory_; }
  Connector& connector() { return connector_; }

  // Deals with what has arrived, up to `batch` frames from each peer. True if there was any.
  bool progress(std::size_t batch);

  // In this turn, before the link is flushed.
  bool has_given_itself_work() const { return dead_cq_ || link_.has_sent_to_self(); }

  // Whatever can be refused throws Refusal.
  wire::QpNumber enrol(Qp& qp);
  void withdraw(Qp& qp);
  Qp* find_qp(wire::QpNumber number) const;

  // Whether the far end's Ethernet address can be had now, which a QP or an address handle needs.
  bool finds_neighbour(const Path& path);
  std::uint32_t add_address(transport::Domain domain, const Path& path);
  void remove_address(std::uint32_t handle) { addresses_.erase(handle); }
  const Path* find_address(transport::Domain domain, std::uint32_t handle) const;

  void attach(Qp& qp, const wire::Gid& group);
  void detach(Qp& qp, const wire::Gid& group);
  bool is_attached(Qp& qp) const;

  // The CQ's QPs fail at the next progress(), and not in the middle of whatever overran it.
  void note_dead_cq() { dead_cq_ = true; }
  void note_error(Qp& qp, bool in_error);
  // Posting a receive rings no doorbell, so someone has to look for those that need a flush.
  const std::atomic<bool>& has_qps_in_error() const { return any_in_error_; }
  void flush_late_receives();

  // Whether that is another reason to discard the sender's packets than the last.
  bool is_new_discard(board::Endpoint sender, wire::QpNumber receiver, const trace::Clue& clue);

  // It may be read without the lock.
  std::atomic<std::uint32_t>& cqs() { return cqs_; }
  int& armed_cqs() { return armed_cqs_; }

  // How many RDMA writes have landed here.
  std::uint64_t writes_landed() const { return writes_landed_; }
  // The same with reads and atomics.
  std::uint64_t one_sided_requests() const { return one_sided_requests_; }

 private:
  void on_arrival(const link::Arrival& arrival) override;
  bool take_straight(link::ProcessId sender, wire::Bytes frame,
                     const link::RingReader* ring) override;
  void count(const link::Arrival& arrival);
  void on_death(link::ProcessId process, bool crashed) override;
  void fail_qps_of_dead_cqs();
  void discard(const link::Arrival& arrival);
  // causes.cc
  void explain_discard(const link::Arrival& arrival);
  trace::Clue why_discarded(const link::Arrival& arrival) const;

  const board::Run& run_;
  const Profile profile_;
  const bool has_roce_v1_ = std::ranges::any_of(adapter().gids, &board::GidEntry::v1);
  TimerQueue& timers_;
  link::Link link_;
  transport::Memory memory_;
  Connector connector_;

  std::vector<Qp*> qps_;  // By index; null where free.
  Fifo<std::uint32_t> free_indices_;
  std::set<Qp*> in_error_;
  std::atomic<bool> any_in_error_ = false;
  std::unordered_map<std::uint32_t, std::pair<transport::Domain, Path>> addresses_;
  std::uint32_t next_address_ = 1;
  std::map<wire::Gid, std::set<Qp*>> groups_;
  using Discard = std::tuple<wire::QpNumber, trace::Code, board::RuleId>;
  // The last, by the sender's node and QP.
  std::map<std::pair<std::uint32_t, std::uint32_t>, Discard> discards_;
  std::uint64_t writes_landed_ = 0;
  std::uint64_t one_sided_requests_ = 0;
  std::atomic<std::uint32_t> cqs_ = 0;
  int armed_cqs_ = 0;
  bool dead_cq_ = false;
};

}  // namespace fabric::engine
