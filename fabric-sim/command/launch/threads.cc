#include "command/launch/threads.h"

#include <fcntl.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "command/launch/files.h"
#include "command/launch/task_status.h"

namespace fabric::launch {
namespace {

Duration duration_of(const timespec& time) {
  constexpr std::time_t kLongest = std::time_t{1} << 32;  // `sleep infinity` would overflow
  return std::chrono::seconds(std::min(time.tv_sec, kLongest)) + Duration(time.tv_nsec);
}

std::optional<Sleep> sleep_given_at(const std::string& task, std::uintptr_t address) {
  const Fd memory(::open((task + "/mem").c_str(), O_RDONLY | O_CLOEXEC));
  timespec time{};
  if (::pread(memory.get(), &time, sizeof time, static_cast<off_t>(address)) != sizeof time) {
    return std::nullopt;
  }
  return Sleep{duration_of(time)};
}

// The text has the number of the call that the thread is blocked in, and then its arguments.
std::optional<Sleep> sleep_of(const std::string& task, std::string text) {
  char* rest = text.data();
  const long call = std::strtol(rest, &rest, 10);
  std::array<std::uintptr_t, 5> arguments{};
  for (std::uintptr_t& argument : arguments) argument = std::strtoull(rest, &rest, 16);

  if (call == SYS_nanosleep) return sleep_given_at(task, arguments[0]);
  if (call == SYS_pselect6 && arguments[0] == 0) return sleep_given_at(task, arguments[4]);
  if (call == SYS_ppoll && arguments[1] == 0) return sleep_given_at(task, arguments[2]);
#ifdef SYS_poll
  if (call == SYS_poll && arguments[1] == 0) {
    return Sleep{std::chrono::milliseconds(static_cast<unsigned>(arguments[2]))};
  }
#endif
  if (call != SYS_clock_nanosleep) return std::nullopt;
  const std::optional<Sleep> given = sleep_given_at(task, arguments[2]);
  if (!given || (arguments[1] & TIMER_ABSTIME) == 0) return given;
  timespec now{};
  ::clock_gettime(static_cast<clockid_t>(arguments[0]), &now);
  return Sleep{given->longest - duration_of(now), true};
}

}  // namespace

std::vector<Thread> threads_of(pid_t pid) {
  std::vector<Thread> threads;
  const std::string tasks = "/proc/" + std::to_string(pid) + "/task/";
  for (const std::string& name : list_directory(tasks)) {
    const std::string call = try_read_file(tasks + name + "/syscall").value_or("-1");
    const std::optional<Sleep> sleep = sleep_of(tasks + name, call);
    // Last, so that a thread which wakes meanwhile is seen to be busy.
    const std::optional<TaskStatus> status = task_status(tasks + name);
    if (!status || status->state == 'Z') continue;
    threads.push_back({call.starts_with("running") || status->state == 'R' || status->state == 'D',
                       status->name.starts_with("fabric-"),
                       status->state == 'S' ? sleep : std::nullopt});
  }
  return threads;
}

}  // namespace fabric::launch
