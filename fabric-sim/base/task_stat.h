// The file `stat` of a process or thread in /proc, at one moment. It allocates nothing and makes no
// hooked call, so a device's standby may use it.
#pragma once

#include <fcntl.h>

#include <array>
#include <charconv>
#include <cstdint>
#include <cstdio>
#include <string_view>

#include "base/fd.h"

namespace fabric {

class TaskStat {
 public:
  // A descriptor that can be read again and again.
  static Fd open(pid_t process, pid_t thread) {
    std::array<char, 64> path;
    std::snprintf(path.data(), path.size(), "/proc/%d/task/%d/stat", process, thread);
    return open(path.data());
  }
  static Fd open(const char* path) {
    return Fd(static_cast<int>(::syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC)));
  }

  explicit TaskStat(const Fd& file) {
    const long size = ::syscall(SYS_pread64, file.get(), text_.data(), text_.size(), 0L);
    const std::string_view line(text_.data(), size > 0 ? size : 0);  // ID (NAME) STATE ...
    const std::size_t name_end = line.rfind(") ");                   // The name may hold anything.
    if (name_end == std::string_view::npos) return;
    name_ = line.substr(0, name_end).substr(line.find('(') + 1);
    rest_ = line.substr(name_end + 2);
  }
  TaskStat(const TaskStat&) = delete;

  std::string_view name() const { return name_; }
  // Zero if it has gone.
  char state() const { return rest_.empty() ? '\0' : rest_[0]; }

  // In R a thread has a core or wants one. In D it waits for the disk, as at a page fault.
  bool is_runnable() const { return state() == 'R' || state() == 'D'; }
  // By a signal, or by a debugger.
  bool is_stopped() const { return state() == 'T' || state() == 't'; }

  // A number that follows the state, as proc(5) counts the fields; zero if there is none.
  std::uint64_t field(int number) const {
    constexpr int kState = 3;
    std::size_t start = 0;
    for (int at = kState; at < number; ++at) {
      start = rest_.find(' ', start) + 1;
      if (start == 0) return 0;
    }
    std::uint64_t value = 0;
    std::from_chars(rest_.data() + start, rest_.data() + rest_.size(), value);
    return value;
  }

 private:
  std::array<char, 1280> text_;
  std::string_view name_;
  std::string_view rest_;
};

}  // namespace fabric
