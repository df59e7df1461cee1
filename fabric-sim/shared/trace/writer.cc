#include "shared/trace/writer.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>

#include "base/error.h"
#include "base/thread.h"
#include "base/unseen.h"
#include "shared/trace/line.h"

namespace fabric::trace {
namespace {

constexpr unsigned kDetailQuarters = 2;
constexpr unsigned kFloodQuarters = 3;
constexpr unsigned kAllQuarters = 4;

// Gives an errno, or zero. The file is opened for each line: a descriptor kept open inside
// somebody's program can be closed by it, and its number given to a file of their own.
int append_to(const std::string& path, std::string_view bytes, int flags = 0) {
  const auto file = static_cast<int>(
      ::syscall(SYS_openat, AT_FDCWD, path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC | flags, 0600));
  if (file < 0) return errno;
  const long written = ::syscall(SYS_write, unseen(file), bytes.data(), bytes.size());
  const int error = written < 0 ? errno : written == std::ssize(bytes) ? 0 : ENOSPC;
  ::syscall(SYS_close, unseen(file));
  return error;
}

// For a program that has used up its descriptors. A child with a copy of them can spare one. It
// signals nobody when it ends, and the program's own wait() does not see it.
[[gnu::noinline]] int append_from_child(const std::string& path, std::string_view bytes) {
  auto append = [&] {
    ::syscall(SYS_close, 0);
    return append_to(path, bytes);
  };
  const auto body = [](void* closure) { return (*static_cast<decltype(append)*>(closure))(); };
  alignas(16) std::array<std::byte, 16 << 10> stack;

  const SignalsBlocked inherited;
  const int child = raw_clone(body, stack.data() + stack.size(), CLONE_VM | CLONE_VFORK, &append);
  int status = 0;
  const bool ended = child > 0 && ::syscall(SYS_wait4, child, &status, __WALL, nullptr) == child;
  return ended && WIFEXITED(status) ? WEXITSTATUS(status) : EMFILE;
}

}  // namespace

void Writer::create(const std::string& path) {
  const std::string header = R"({"format":")" + std::string(kFormat) + R"(","version":)" +
                             std::to_string(kVersion) + "}\n";
  if (const int error = append_to(path, header, O_CREAT | O_EXCL))
    throw_errno("making " + path, error);
}

Writer::Writer(std::string path, Budget& budget, Level level, Instant origin, std::uint32_t node,
               const std::atomic<Instant>* clock)
    : path_(std::move(path)),
      budget_(budget),
      level_(level),
      origin_(origin),
      node_(node),
      clock_(clock) {}

void Writer::write(const Record& record) const noexcept {
  const bool floods = record.kind == Kind::kFault || record.kind == Kind::kCall ||
                      record.kind == Kind::kCompletion || record.kind == Kind::kClue;
  admit(record, floods ? kFloodQuarters : kAllQuarters);
}

void Writer::write_detail(const Record& record) const noexcept {
  if (detailed()) admit(record, kDetailQuarters);
}

void Writer::admit(const Record& record, unsigned quarters) const noexcept {
  const std::uint32_t bit = 1U << quarters;
  if (budget_.used.load() < budget_.limit / kAllQuarters * quarters) {
    append(record);
  } else if ((budget_.exhausted.fetch_or(bit) & bit) == 0) {
    append({.kind = Kind::kTruncated,
            .name = quarters == kDetailQuarters  ? "details"
                    : quarters == kFloodQuarters ? "faults, calls and completions"
                                                 : "everything"});
  }
}

void Writer::append(Record record) const noexcept {
  const int callers_errno = errno;
  if (record.time == Duration::zero())
    record.time = (clock_ != nullptr ? clock_->load() : Clock::now()) - origin_;
  if (record.node == 0) record.node = node_;
  if (record.pid == 0) record.pid = on_behalf_of != 0 ? on_behalf_of : ::getpid();
  if (record.kind == Kind::kCall || record.kind == Kind::kClue) record.thread = ::gettid();
  const Line line(record);
  budget_.used += line.text().size();
  int error = append_to(path_, line.text());
  if (error == EMFILE) error = append_from_child(path_, line.text());
  if (error != 0) {
    int none = 0;
    budget_.error.compare_exchange_strong(none, error);
  }
  errno = callers_errno;
}

}  // namespace fabric::trace
