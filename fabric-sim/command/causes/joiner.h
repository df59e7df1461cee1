// Joins the clues in a trace with the errors that programs were given.
//
// The end that detects an error knows why, and writes a clue before anyone is told. The end that is
// told knows which of its requests or calls it was. So by the time that an error's record comes,
// its clue has been read, and is looked up by what the two have in common: a QP, a connection, a
// queue or a thread. Only flushes and DAT's events can overtake their cause; they wait for
// finish().
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>

#include "command/causes/cause.h"
#include "command/causes/firings.h"

namespace fabric::causes {

class Joiner {
 public:
  // How many flushed completions the QP or EP of that error had in all.
  using FlushCount = std::function<std::uint64_t(const Error&)>;

  void observe(const trace::Entry& entry);

  // In the order in which they arose. After a timeout, requests that were still being retried
  // count.
  Causes finish(const FlushCount& count_flushes, bool timed_out);

 private:
  using Entry = trace::Entry;
  using Index = std::size_t;  // into causes_
  using MaybeIndex = std::optional<Index>;
  // A node, and a QP number, connection, pid or thread there.
  using OnNode = std::pair<std::uint32_t, std::uint64_t>;

  struct Qp {
    std::uint32_t conn = 0;
    MaybeIndex cause;                       // of its being in error
    std::map<std::string, Index> failures;  // by the status that a request of its is to get
    std::optional<Reason> closed;           // it was moved to ERR while all was well
    bool flushed = false;
  };
  // What the other end has said of a QP's requests.
  struct Hearsay {
    MaybeIndex refusal;
    std::optional<Entry> no_receive;
    std::optional<Entry> silence;
    bool settled = false;  // by the failure of a request
  };
  struct Process {
    bool uses_dat = false;
    MaybeIndex calamity;  // the last that takes many QPs with it: a CQ, an SRQ or the device
    Duration calamity_time{};
    std::set<std::uint32_t> connected_since;  // that calamity
    MaybeIndex transfer;                      // the last that failed a request
    MaybeIndex connecting;                    // the last that failed a connection attempt
    MaybeIndex attaching;  // a QP to a group, which librdmacm may report as an event
    MaybeIndex call;       // the last that failed beneath a DAT provider, which may do so too
    bool call_passed_on = false;
    std::map<std::uint64_t, Index> queues;  // that have overflowed, by handle
    std::map<std::string, Index> calls;     // the last failure of each, for its repeats

    MaybeIndex calamity_behind(const Entry& error) const {
      const bool later =
          error.conn != 0 ? connected_since.contains(error.conn) : !connected_since.empty();
      return later ? std::nullopt : calamity;
    }
  };
  struct Thread {
    std::optional<Entry> clue;
    std::optional<Entry> failure;  // its last
    Index cause = 0;               // of that
  };
  struct Late {
    Entry error;
    MaybeIndex likely;  // unless its connection turns out to have a cause
    MaybeIndex last_resort;
  };

  // joiner.cc
  bool is_worth_keeping(const Entry& entry) const;
  void on_clue(const Entry& clue);
  Index open(const Reason& reason, bool serious);
  MaybeIndex open_forged(const Entry& error);
  void add(Index cause, Error error);
  static Error error_of(const Entry& entry, std::string text);
  Process& process_of(const Entry& entry) { return processes_[{entry.node, entry.pid}]; }
  MaybeIndex cause_of_connection(const Entry& error, bool either_end) const;
  const Entry* clue_on_connection(const Entry& error, std::string_view event) const;
  void settle(const Late& late);
  void polish(Cause& cause);

  // join_transfers.cc
  Qp& qp_of(const Entry& entry);
  void on_request(const Entry& clue);
  Index cause_of_request(const Entry& clue);
  Index cause_of_timeout(const Entry& clue, const Hearsay& hearsay);
  void on_refusal(const Entry& clue);
  void on_qp_error(const Entry& clue);
  void on_completion(const Entry& error);
  void on_flush(const Entry& error);
  void on_dat_completion(const Entry& error);
  void add_transfer(Index cause, const Entry& error);
  void add_retrying();

  // join_events.cc
  void on_event(const Entry& event);
  void on_async_error(const Entry& event);
  void on_cm_error(const Entry& event);
  void on_dat_error(const Entry& event);
  void on_established(const Entry& event);
  void add_event(Index cause, const Entry& event);
  void blame_full_cr_evds();

  // join_calls.cc
  void on_call(const Entry& error);
  MaybeIndex cause_beneath(const Entry& error, const Thread& thread);

  Causes causes_;
  std::size_t errors_ = 0;
  Firings firings_;
  std::map<OnNode, Qp> qps_;
  std::map<OnNode, Hearsay> hearsay_;
  std::map<OnNode, Process> processes_;
  std::map<OnNode, Thread> threads_;
  std::map<std::uint32_t, std::map<std::uint32_t, Index>> connections_;  // then by node
  // By connection, or by pid where there is none; then by the event that they would explain.
  std::map<std::tuple<std::uint32_t, std::uint32_t, std::string>, Entry> connection_clues_;
  // By rule, node, and the connection or the time of the firing.
  std::map<std::tuple<std::uint32_t, std::uint32_t, std::int64_t>, Index> forgeries_;
  std::map<std::uint32_t, std::vector<Index>> unconnected_;  // by node: no success since these
  std::map<Index, OnNode> rejecters_;                        // the process that rejected
  std::set<std::tuple<std::uint32_t, std::uint64_t, std::uint32_t>> flushed_eps_;
  std::vector<Late> late_;
  std::vector<std::pair<Index, Entry>> unexplained_;  // netem's firings are traced late
};

}  // namespace fabric::causes
