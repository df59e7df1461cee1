// Why something failed, with the errors that it led to at both ends; and how that is put in words.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace fabric::causes {

struct Error {
  std::string kind;  // "completion", "event" or "call"; "device" if no program is told of it
  std::string name;  // the status, event or errno, in full
  std::string text;  // "write wr_id=7 failed with REM_ACCESS_ERR"
  std::uint32_t node = 0;
  std::uint32_t pid = 0;
  std::uint32_t conn = 0;
  std::uint64_t count = 1;
  std::int64_t time_ns = 0;  // of its record in the trace

  // Only while the trace is being joined.
  std::uint64_t object = 0;
  std::string op;
  bool expected = false;  // known from a clue, and not yet seen by the program

  bool is_flush() const { return name.find("FLUSH") != std::string::npos; }
  bool is_dat() const { return name.starts_with("DAT_"); }
};

struct Cause {
  std::string code;
  std::string why;
  std::string rule;  // its text, if a rule is to blame
  // Otherwise it is of a kind that programs meet on purpose, or in an orderly close.
  bool serious = false;
  std::vector<Error> errors;  // the one that says most comes first
  std::uint64_t flushed = 0;
  std::uint64_t repeats = 0;  // other causes like it, which it stands for

  std::uint32_t rule_id = 0;  // only while the trace is being joined
};
using Causes = std::vector<Cause>;

// What run.json keeps: like causes as one, and at most so many.
Causes condensed(const Causes& causes);

// "node 1: write wr_id=7 failed with REM_ACCESS_ERR: rkey ... [key-dead]"
std::string headline(const Cause& cause);
// What else came of it; empty if nothing did.
std::string aftermath(const Cause& cause);

// Of a run that went well, only what is serious, a rule's doing, or among the `awaited` errors.
std::vector<std::string> summary_lines(const Causes& causes, bool went_well,
                                       const std::vector<std::string_view>& awaited = {});

}  // namespace fabric::causes
