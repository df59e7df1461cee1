// Appends records to a trace that many processes share, each with one write.
#pragma once

#include <atomic>
#include <cstdint>
#include <string>

#include "shared/trace/record.h"

namespace fabric::trace {

// The process that this thread's records are about, if not its own.
inline constinit thread_local std::uint32_t on_behalf_of = 0;

enum class Level : std::uint8_t {
  kRare,    // faults, failures, listens, connection and async events
  kDetail,  // also state changes, connection messages and successful completions
};

// Shared by the writers of one trace. Details stop at half the limit, and what can come in floods
// at three quarters, so that the events which end a story still fit.
struct Budget {
  std::uint64_t limit;
  std::atomic<std::uint64_t> used;
  std::atomic<std::uint32_t> exhausted;  // a bit for each class of record that has been cut off
  std::atomic<int> error;                // the errno of the first write that failed
};

class Writer {
 public:
  // Makes the file, with its header line. Throws std::system_error.
  static void create(const std::string& path);

  // `clock` stands in for the real one.
  Writer(std::string path, Budget& budget, Level level, Instant origin, std::uint32_t node,
         const std::atomic<Instant>* clock = nullptr);

  bool detailed() const { return level_ == Level::kDetail; }

  // Safe in any thread and inside hooks: no allocation, lock, hooked call or cancellation point,
  // and errno is kept. Long texts are cut.
  void write(const Record& record) const noexcept;
  // The same, for a record that only a detailed trace has.
  void write_detail(const Record& record) const noexcept;

 private:
  void admit(const Record& record, unsigned quarters) const noexcept;
  void append(Record record) const noexcept;

  std::string path_;
  Budget& budget_;
  Level level_;
  Instant origin_;
  std::uint32_t node_;
  const std::atomic<Instant>* clock_;
};

}  // namespace fabric::trace
