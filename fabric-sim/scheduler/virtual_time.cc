#include "scheduler/virtual_time.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/time.h>

#include <cstring>

#include "base/mix.h"

namespace fabric::scheduler {
namespace {

using namespace std::chrono_literals;

// From the monotonic clock to the calendar: every run starts as 2030 does.
constexpr Duration kToCalendar = 1'893'456'000s - schedule::kOrigin.time_since_epoch();

Address auxiliary_value(const Task& task, std::uint64_t type) {
  const std::string vector = contents_of(task.tracee.proc("auxv"));
  for (std::size_t at = 0; at + sizeof(Elf64_auxv_t) <= vector.size(); at += sizeof(Elf64_auxv_t)) {
    Elf64_auxv_t entry{};
    std::memcpy(&entry, vector.data() + at, sizeof entry);
    if (entry.a_type == type) return entry.a_un.a_val;
  }
  return 0;
}

// By their offset, which is the same in every process.
std::map<Address, std::string> vdso_patches() {
  // Its getrandom is asked first how to use it. No system call has this number.
  constexpr long kUnsupported = 0xfab6;
  std::map<Address, std::string> patches;
  void* const vdso = ::dlopen("linux-vdso.so.1", RTLD_LAZY | RTLD_NOLOAD);
  if (vdso == nullptr) return patches;
  for (const auto& [name, number] :
       {std::pair<const char*, long>{"clock_gettime", SYS_clock_gettime},
        {"gettimeofday", SYS_gettimeofday},
        {"time", SYS_time},
        {"getrandom", kUnsupported}}) {
    if (const void* code = ::dlsym(vdso, (std::string("__vdso_") + name).c_str())) {
      patches[reinterpret_cast<Address>(code) - ::getauxval(AT_SYSINFO_EHDR)] =
          system_call_stub(number);
    }
  }
  return patches;
}

}  // namespace

std::optional<Instant> VirtualTime::end_of(timespec time, bool absolute) const {
  if (time.tv_sec < 0 || time.tv_nsec < 0 || time.tv_nsec >= 1'000'000'000) return std::nullopt;
  if (std::chrono::seconds(time.tv_sec) > std::chrono::years(200)) return kNever;
  Duration value = std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec);
  // Decades lie between the two clocks, so the value says which is meant.
  if (absolute && value > kToCalendar / 2) value -= kToCalendar;
  // From the end of this tick, so that no reading makes the wait look short.
  const Instant end = absolute ? Instant(value) : now() + schedule::kTick + value;
  return std::max<Instant>(std::chrono::ceil<std::chrono::microseconds>(end), now());
}

Duration VirtualTime::seen_by(const Task& task) const {
  return schedule::clock_reading(now(), task.clock_readings);
}

std::uint64_t VirtualTime::cycles(const Task& task) const { return seen_by(task).count(); }

std::optional<long> VirtualTime::read_clock(const Task& task) const {
  const Registers& call = task.registers;
  const auto give = [&](int argument, const auto& value, long result = 0) {
    return task.memory().store(call.argument(argument), value) ? result : -EFAULT;
  };
  const timespec calendar = to_timespec(seen_by(task) + kToCalendar);
  if (call.call() == SYS_time) return give(0, calendar.tv_sec, calendar.tv_sec);
  if (call.call() == SYS_gettimeofday) {
    return give(0, timeval{calendar.tv_sec, calendar.tv_nsec / 1000}, give(1, std::int64_t{0}));
  }
  switch (const auto clock = static_cast<clockid_t>(call.argument(0))) {
    case CLOCK_REALTIME:
    case CLOCK_REALTIME_COARSE:
    case CLOCK_TAI: return give(1, calendar);
    case CLOCK_MONOTONIC:
    case CLOCK_MONOTONIC_COARSE:
    case CLOCK_MONOTONIC_RAW:
    case CLOCK_BOOTTIME: return give(1, to_timespec(seen_by(task)));
    default:
      if (clock > CLOCK_THREAD_CPUTIME_ID) return std::nullopt;
      return give(1, to_timespec(seen_by(task) - schedule::kOrigin.time_since_epoch()));
  }
}

long VirtualTime::randomise(const Task& task, Address to, std::size_t size) {
  constexpr std::size_t kMostAtOnce = 32 << 20;
  size = std::min(size, kMostAtOnce);
  const std::uint64_t stream = mix_text(seed_, task.process->name);
  std::uint64_t& draws = draws_[task.process->name];
  std::string bytes;
  while (bytes.size() < size) bytes += bytes_of(mix(stream, ++draws));
  bytes.resize(size);
  return task.memory().write(to, bytes) ? std::ssize(bytes) : -EFAULT;
}

void VirtualTime::take_over(const Task& task) {
  static const std::map<Address, std::string> patches = vdso_patches();
  if (const Address vdso = auxiliary_value(task, AT_SYSINFO_EHDR)) {
    for (const auto& [offset, code] : patches) task.memory().write(vdso + offset, code);
  }
  if (!task.is_supervisors()) randomise(task, auxiliary_value(task, AT_RANDOM), 16);
}

}  // namespace fabric::scheduler
