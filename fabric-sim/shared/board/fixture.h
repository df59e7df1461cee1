// For the board's unit tests: a run of three nodes with no processes, and sites to put to it.
#pragma once

#include <gtest/gtest.h>

#include <vector>

#include "base/scratch_directory.h"
#include "shared/board/run.h"
#include "shared/rules/language.h"

namespace fabric::board {

using Numbers = std::vector<std::uint32_t>;

inline rules::Site packet(std::uint32_t number, std::uint32_t from = 1, std::uint32_t to = 2) {
  return {.point = rules::Point::kPacket,
          .node = from,
          .from = from,
          .to = to,
          .conn = 1,
          .op = rules::Op::kSend,
          .message = number,
          .packet = number,
          .attempt = 1};
}

inline rules::Site completion(std::uint32_t node = 1) {
  return {.point = rules::Point::kCompletion, .node = node, .conn = 1, .op = rules::Op::kRecv};
}

class EmptyRun {
 public:
  explicit EmptyRun(std::initializer_list<std::string_view> rules = {}, std::uint64_t seed = 1)
      : run_(Run::create(directory_.path(), {.nodes = 3, .devices = 2, .seed = seed})) {
    for (const std::string_view rule : rules) add(rule);
  }

  const Run& operator*() const { return *run_; }
  const Run* operator->() const { return run_.get(); }

  RuleId add(std::string_view rule) const { return run_->add_rule(rules::parse_rule(rule)); }
  RuleSlot& slot(RuleId id) const { return *run_->board().rules().find(id); }
  bool fires(const rules::Site& site) const { return !run_->decide(site).empty(); }

  // Which of the packets from 1 to `last` some rule takes.
  Numbers taken(std::uint32_t last) const {
    Numbers numbers;
    for (std::uint32_t number = 1; number <= last; ++number) {
      if (fires(packet(number))) numbers.push_back(number);
    }
    return numbers;
  }

 private:
  ScratchDirectory directory_;
  std::unique_ptr<Run> run_;
};

}  // namespace fabric::board
