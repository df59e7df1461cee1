#include "shared/trace/clue.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <functional>

#include "base/fd.h"
#include "shared/trace/writer.h"

namespace fabric::trace {

void explain_call(const Writer& writer, const Clue& clue, std::string_view error) {
  constexpr unsigned kEachSecond = 20;
  struct Streak {
    std::size_t hash;
    Instant since;
    unsigned length;
  };
  static constinit thread_local Streak streak{};

  const std::size_t hash = std::hash<std::string>()(clue.why);
  const Instant now = Clock::now();
  if (streak.hash != hash || now - streak.since > std::chrono::seconds(1)) streak = {hash, now, 0};
  if (++streak.length > kEachSecond) return;
  writer.write({.kind = Kind::kClue,
                .name = about::kCall,
                .status = error,
                .rule = clue.rule,
                .detail = clue.why,
                .cause = clue.code.text()});
}

std::string hex(std::uint64_t number) {
  std::array<char, 16> digits;
  return "0x" +
         std::string(digits.data(), std::to_chars(digits.begin(), digits.end(), number, 16).ptr);
}

std::string counted(std::uint64_t count, std::string_view noun) {
  return words(count, " ", noun, count == 1 ? "" : "s");
}

std::string roughly(Duration duration) {
  const std::int64_t micros = (duration.count() + 500) / 1000;
  if (micros < 1000) return words(micros, " us");
  if (micros < 999'500) return words((micros + 500) / 1000, " ms");
  const std::int64_t tenths = (micros + 50'000) / 100'000;
  return words(tenths / 10, ".", tenths % 10, " s");
}

std::string range_in_words(std::uint64_t start, std::uint64_t length, std::uint64_t address,
                           std::uint64_t size) {
  const std::uint64_t end = start + length;
  const std::string miss =
      address < start ? "starts " + counted(start - address, "byte") + " before it"
      : address > end ? "starts " + counted(address - end, "byte") + " past its end"
                      : "ends " + counted(size - (end - address), "byte") + " past its end";
  return words(" with ", counted(length, "byte"), " at ", hex(start), ", and the range of ",
               counted(size, "byte"), " at ", hex(address), " ", miss);
}

// Bare system calls, since this runs inside hooks.
std::string process_named(pid_t pid) {
  const int callers_errno = errno;
  const std::string path = words("/proc/", pid, "/comm");
  std::array<char, 64> name;
  long size = 0;
  if (const Fd file{
          static_cast<int>(::syscall(SYS_openat, AT_FDCWD, path.c_str(), O_RDONLY | O_CLOEXEC))}) {
    size = ::syscall(SYS_read, file.get(), name.data(), name.size());
  }
  errno = callers_errno;
  if (size <= 1) return words("process ", pid);
  return words("process ", pid, " (", std::string_view(name.data(), size - 1), ")");
}

}  // namespace fabric::trace
