// A process's hold on its run: the board, the trace, and the decision whether a fault is due.
#pragma once

#include <array>
#include <memory>
#include <span>
#include <string>

#include "base/mapping.h"
#include "shared/board/board.h"
#include "shared/trace/writer.h"

namespace fabric::board {

struct Firing {
  RuleId id = 0;
  const rules::Rule* rule = nullptr;  // good for as long as the Run
  std::uint32_t releases = 0;         // how often the rule had been released before
};

// The rules that fire at one site, in order of id. Any beyond the capacity do not fire.
class Firings {
 public:
  Firings() {}

  const Firing* begin() const { return items_.data(); }
  const Firing* end() const { return items_.data() + size_; }
  bool empty() const { return size_ == 0; }
  bool full() const { return size_ == items_.size(); }
  void add(const Firing& firing) { items_[size_++] = firing; }

  const Firing* find(rules::Action action) const {
    for (const Firing& firing : *this) {
      if (firing.rule->action == action) return &firing;
    }
    return nullptr;
  }

 private:
  std::size_t size_ = 0;
  union {  // left unset: clearing it would cost more than the whole of most decisions
    std::array<Firing, 6> items_;
  };
};

// Throws std::invalid_argument if such a run could not carry out the rule.
void check_rule(const rules::Rule& rule, const Settings& settings);

// Every member is safe to call from any thread.
class Run {
 public:
  // Makes the board and the trace in an existing directory. Throws std::runtime_error.
  static std::unique_ptr<Run> create(const std::string& directory, const Settings& settings);
  // Joins a run, which must be this user's. Node 0 is an onlooker. Throws std::runtime_error.
  static std::unique_ptr<Run> open(const std::string& directory, std::uint32_t node = 0);
  // The run that FABRIC_RUN and FABRIC_NODE name, opened at the first call and never closed. Null
  // outside a run; also if it cannot be joined, with one line on standard error.
  static Run* current() noexcept;

  // For a process of an exact run: see base/unseen.h.
  void allow_unseen_calls() const;

  const std::string& directory() const { return directory_; }
  std::string trace_path() const;
  std::uint32_t node() const { return node_; }
  Board& board() const { return mapping_.as<Board>(); }
  const Settings& settings() const { return board().settings(); }
  const trace::Writer& trace() const { return trace_; }

  // One load. Ask this before filling in a Site.
  bool listens(rules::Point point) const { return board().rules().listens(point); }

  // Counts the site against the rules, and counts and traces those that fire. It keeps
  // errno, does not throw, and is no cancellation point.
  Firings decide(const rules::Site& site) const;
  // The same, for the rules of one action alone.
  Firings decide(const rules::Site& site, rules::Action only) const;

  // Counts and traces firings that decide() has no part in: a timed rule carried out, a limit that
  // bit; and, in bulk, what netem did.
  void fire(RuleId id, const rules::Site& site) const { credit(id, 1, 1, site); }
  void credit(RuleId id, std::uint64_t matched, std::uint64_t fired,
              const rules::Site& site = {}) const;

  // Until when the firing holds back what it took: rules::kNever if there is no end in sight, and
  // a time past once the rule is released or removed. Ask again when the generation moves.
  Instant holds_until(const Firing& firing) const;

  // Throws std::invalid_argument if the back end cannot do it or it names a node or a device that
  // the run lacks, and std::length_error if the table is full.
  RuleId add_rule(const rules::Rule& rule) const;
  // A rule for each group, whose places are sorted. Once, before any other process joins.
  void add_pins(std::span<const PinGroup> groups) const;
  // The rule's text, and how many pins it stands for if it is such a group.
  std::string describe(RuleId id) const;
  // Lets go of what the rule holds now; a removed rule also takes no more. False if it is not live.
  bool release_rule(RuleId id) const;
  bool remove_rule(RuleId id) const;
  // For live control: returns once a change to the rule is in force, and its counts are fresh. Only
  // netem and TCP take time over that. Throws std::runtime_error if the supervisor does not answer.
  void settle(const rules::Rule& rule) const;

 private:
  Run(std::string directory, Mapping mapping, std::uint32_t node);

  class Decision;
  void announce(RuleId id, const rules::Site& site, std::uint64_t ordinal,
                std::uint64_t earlier) const;
  void map_pins() const;
  void record_change(RuleId id, std::string_view change) const;

  std::string directory_;
  Mapping mapping_;
  mutable Mapping pins_;
  std::uint32_t node_;
  trace::Writer trace_;
};

}  // namespace fabric::board
