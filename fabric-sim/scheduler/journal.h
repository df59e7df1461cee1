// The record of a schedule: a line for each hand-over, and the digest of them all. A replay is
// compared with its recording line by line.
//
//   1204 2 1/2 packet
//
// That is the time in microseconds, the node, the thread, and what it is about to do.
#pragma once

#include <fstream>

#include "scheduler/task.h"
#include "shared/board/run.h"

namespace fabric::scheduler {

class Journal {
 public:
  // `followed` may be empty. Throws std::runtime_error if it is no journal.
  Journal(const board::Run& run, const std::string& followed);

  void add(Instant time, const Process& process, const std::string& thread, std::string_view what);
  void close();
  bool is_closed() const { return closed_; }
  // Whether the recording has this as its next line.
  bool expects(const Task& task, std::string_view what) const;

  // Says, once, that something happened which the seed does not decide.
  void escape(const std::string& what);

 private:
  void follow(const std::string& line, const std::string& program);

  const board::Run& run_;
  schedule::State& state_;
  std::ofstream file_;
  std::ifstream followed_;
  std::string expected_;
  std::vector<std::string> escapes_;
  bool closed_ = false;
};

struct JournalLine {
  std::uint64_t microseconds = 0;
  int node = 0;
  std::string thread;
  std::string what;

  std::string process() const { return thread.substr(0, thread.find('/')); }
};
JournalLine parse_journal_line(const std::string& text);

// The number of the line, from 1, at which the first process that uses RDMA on that node starts.
// Zero if there is none.
std::uint64_t start_of_rdma_program(std::istream& journal, int node);

}  // namespace fabric::scheduler
