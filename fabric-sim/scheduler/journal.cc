#include "scheduler/journal.h"

#include <algorithm>
#include <sstream>

#include "base/mix.h"
#include "shared/rules/quantity.h"

namespace fabric::scheduler {
namespace {

constexpr std::string_view kHeading = "# fabric-sim schedule, version 1";
// Some hundreds of megabytes. The digest goes on beyond them.
constexpr std::uint64_t kMostLines = 10'000'000;

// An editor may have put a carriage return there.
bool read_line(std::istream& file, std::string& line) {
  if (!std::getline(file, line)) line.clear();
  if (line.ends_with('\r')) line.pop_back();
  return !line.empty();
}

std::string line_in_words(const std::string& text) {
  if (text.empty()) return "its end";
  const JournalLine line = parse_journal_line(text);
  return line.what + " in thread " + line.thread + " on node " + std::to_string(line.node) +
         ", at " + rules::format_duration(std::chrono::microseconds(line.microseconds));
}

}  // namespace

JournalLine parse_journal_line(const std::string& text) {
  JournalLine line;
  std::istringstream words(text);
  words >> line.microseconds >> line.node >> line.thread >> std::ws;
  std::getline(words, line.what);
  return line;
}

std::uint64_t start_of_rdma_program(std::istream& journal, int node) {
  std::map<std::string, std::uint64_t> starts;
  std::string text;
  read_line(journal, text);
  for (std::uint64_t number = 1; read_line(journal, text); ++number) {
    const JournalLine line = parse_journal_line(text);
    std::uint64_t& start = starts.try_emplace(line.process(), number).first->second;
    if (line.what.starts_with("start ")) start = number;
    const bool rdma = line.what.starts_with("ibv_") || line.what.starts_with("rdma_") ||
                      line.what.starts_with("dat_");
    if (rdma && line.node == node) return start;
  }
  return 0;
}

Journal::Journal(const board::Run& run, const std::string& followed)
    : run_(run), state_(run.board().schedule()) {
  if (run.trace().detailed()) {
    file_.open(run.directory() + '/' + schedule::kJournalFile);
    file_ << kHeading << '\n';
  }
  if (followed.empty()) return;
  followed_.open(followed);
  if (!read_line(followed_, expected_) || !expected_.ends_with(kHeading))
    throw std::runtime_error(followed + " is not a schedule that this version reads");
  read_line(followed_, expected_);
}

void Journal::add(Instant time, const Process& process, const std::string& thread,
                  std::string_view what) {
  if (closed_) return;
  const std::string line =
      std::to_string((time - schedule::kOrigin) / std::chrono::microseconds(1)) + ' ' +
      std::to_string(process.node) + ' ' + thread + ' ' + std::string(what);
  state_.digest = mix_text(state_.digest, line);
  if (++state_.hand_overs > kMostLines) return followed_.close();
  if (file_.is_open()) file_ << line << '\n';
  follow(line, process.program);
}

void Journal::close() {
  if (std::exchange(closed_, true)) return;
  follow("", "");
  file_.close();
}

bool Journal::expects(const Task& task, std::string_view what) const {
  return followed_.is_open() && expected_.ends_with(' ' + task.name + ' ' + std::string(what));
}

void Journal::follow(const std::string& line, const std::string& program) {
  if (!followed_.is_open()) return;
  if (line == expected_) {
    read_line(followed_, expected_);
    return;
  }
  followed_.close();
  const std::string cause =
      !escapes_.empty() ? escapes_.back()
                        : (program.empty() ? "a program" : program) +
                              " has changed, or acts on what the seed does not decide: a file, a "
                              "variable, a process ID, a port number or a data race";
  const std::string account = "at hand-over " + std::to_string(state_.hand_overs) + " it has " +
                              line_in_words(line) + ", and the recording " +
                              line_in_words(expected_) + ". The likely cause: " + cause;
  account.copy(state_.divergence.data(), state_.divergence.size() - 1);
}

void Journal::escape(const std::string& what) {
  if (closed_ || std::ranges::count(escapes_, what) != 0) return;
  escapes_.push_back(what);
  state_.escaped = true;
  run_.trace().write({.kind = trace::Kind::kNote,
                      .detail = "this run may not repeat from hand-over " +
                                std::to_string(state_.hand_overs) + ": " + what});
}

}  // namespace fabric::scheduler
