// Reads a trace, finished or still growing. In fabric_trace_reader, which preloads do not link.
#pragma once

#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "base/fd.h"
#include "shared/trace/record.h"

namespace fabric::trace {

class FormatError : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

// One line after the header. Throws FormatError.
Entry parse_entry(std::string_view line);

// Whether the entry reports one of these events, statuses, errors or signals.
bool reports(const Entry& entry, std::span<const std::string_view> names);

class Reader {
 public:
  // Throws std::system_error.
  explicit Reader(std::string path);

  // The next whole line; nothing at the present end. Throws FormatError, with file and line, after
  // which reading can go on.
  std::optional<Entry> next();

  // Passes over what is there now.
  void skip();

  const std::string& path() const { return path_; }
  std::size_t lines() const { return line_; }

 private:
  std::optional<std::string_view> next_line();

  std::string path_;
  Fd file_;
  std::string buffer_;
  std::size_t consumed_ = 0;
  std::size_t line_ = 0;
};

std::vector<Entry> read_all(const std::string& path);

// A Reader that can wait for more.
class Follower {
 public:
  explicit Follower(const std::string& path) : reader_(path) {}

  void skip() { reader_.skip(); }

  // From now on it only reads, and a new line wakes nobody.
  void stop_following();

  // Readable when there may be more; then call next() until it gives nothing. Negative once it has
  // stopped following.
  int fd() const;
  std::optional<Entry> next();
  // Waits for an entry; nothing once the deadline has passed.
  std::optional<Entry> next(Instant deadline);

 private:
  Reader reader_;
  mutable Fd watch_;  // made when first needed: a user has few, and they are slow to close
  mutable int mark_ = -1;
  bool following_ = true;
};

}  // namespace fabric::trace
