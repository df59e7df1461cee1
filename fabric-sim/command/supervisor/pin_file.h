// The file of --pins, which `replay` and `shrink` write: a rule on each line, and after it the
// times at which somebody outside the run changed it, counted from the start of CMD.
//
//   drop from=1 to=2 conn=1 op=write message=7 packet=97 attempt=1
//   partition node=2; added 1.2s; removed 3s
#pragma once

#include <deque>
#include <istream>
#include <string>
#include <vector>

#include "shared/board/run.h"

namespace fabric::supervisor {

class PinFile {
 public:
  // Throws launch::Refusal, with the name and the line.
  void read(std::istream& text, const std::string& name, const board::Settings& settings);

  // How many rules install() adds.
  std::size_t initial_rules() const { return plain_.size() + groups_.size(); }
  void install(const board::Run& run) const;

 private:
  friend class PinClock;

  enum class Verb { kAdded, kReleased, kRemoved };
  struct Change {
    Duration at;
    Verb verb;
    bool of_late_rule;
    std::size_t index;  // in late_, or else in plain_
  };

  void read_line(std::string_view line, const board::Settings& settings);

  std::vector<rules::Rule> plain_;
  std::vector<board::PinGroup> groups_;
  std::vector<rules::Rule> late_;  // those that are added during the run
  std::deque<Change> changes_;     // in order of time
};

// Makes the file's changes as they fall due.
class PinClock {
 public:
  // The file's rules were the last to be added before the run began.
  PinClock(const PinFile& file, const board::Run& run)
      : file_(file), run_(run), changes_(file.changes_), late_ids_(file.late_.size()) {}

  // Returns when to call it again.
  Instant perform(Instant now);

 private:
  const PinFile& file_;
  const board::Run& run_;
  std::deque<PinFile::Change> changes_;
  std::vector<board::RuleId> late_ids_;
};

}  // namespace fabric::supervisor
