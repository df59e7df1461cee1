// The tc filter that applies link rules: it reads each RoCEv2 packet, counts it against the rules
// as board/decide.cc would, and gives it a lane. It runs in the kernel because a schedule such as
// after=200 must take effect at that very packet, which nothing outside could arrange in time.
#pragma once

#include <cstdint>
#include <span>

#include "base/fd.h"
#include "base/mapping.h"
#include "command/backends/rxe/lanes.h"
#include "shared/board/rule_table.h"

namespace fabric::backends::rxe {

struct FilterRule {
  board::RuleId id = 0;
  rules::Rule rule;
  Lane mask = 0;  // its bit among the shaped lanes, if it has one
};

// What netem does to the packets that the rule takes. Nothing for `duplicate`, which the filter
// does itself: netem refuses to duplicate while it has other netems beside it.
Effect effect_of(const rules::Rule& rule);

class Filter {
 public:
  struct Tally {
    std::uint64_t matched = 0;
    std::uint64_t fired = 0;
  };

  Filter();

  // A program for Lanes::use_filter(). Counters carry over from one program to the next.
  Fd load(std::span<const FilterRule> rules) const;

  // These take effect at once. A rule's window is shut until it is set.
  void set_window(const FilterRule& rule, rules::Window window) const;
  void set_cut(int node, bool cut) const;

  Tally tally(board::RuleId id) const;

 private:
  Fd map_;
  Mapping memory_;
};

}  // namespace fabric::backends::rxe
