// A lock that is free takes no system call, so the scheduler would not hear of it. This library,
// loaded only into --exact runs, makes each a hand-over. It also spares the usual reading of the
// clock its stop.
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/single_threaded.h>

#include <array>

#include "base/hook.h"
#include "shared/board/run.h"
#include "shared/schedule/calls.h"

namespace fabric {
namespace {

void* find_next(const char* name) { return ::dlsym(RTLD_NEXT, name); }

// Our own libraries take more locks when they trace more, which must not change the schedule.
struct Code {
  std::uintptr_t start, size;
};
constinit std::array<Code, 8> own_code{};

[[gnu::constructor]] void find_own_code() {
  const auto visit = [](dl_phdr_info* library, std::size_t, void*) {
    static constinit std::size_t count = 0;
    if (std::string_view(library->dlpi_name).find("/libfabric-sim-") == std::string_view::npos)
      return 0;
    for (int i = 0; i < library->dlpi_phnum && count < own_code.size(); ++i) {
      const auto& segment = library->dlpi_phdr[i];
      if ((segment.p_flags & PF_X) == 0) continue;
      own_code[count++] = {library->dlpi_addr + segment.p_vaddr, segment.p_memsz};
    }
    return 0;
  };
  ::dl_iterate_phdr(visit, nullptr);
}

constinit schedule::State* state = nullptr;

[[gnu::constructor]] void join_run() {
  FABRIC_NEXT(clock_gettime);  // A signal handler must not be the one to call dlsym.
  if (const board::Run* run = board::Run::current()) state = &run->board().schedule();
}

bool read_clock(clockid_t clock, timespec* time) {
  if (clock != CLOCK_MONOTONIC || state == nullptr) return false;
  schedule::Allowance& allowance = state->allowance;
  if (!allowance.open || allowance.clock_readings + 1 >= schedule::kReadingsInARow) return false;
  *time = to_timespec(schedule::clock_reading(state->now, allowance.clock_readings++));
  return true;
}

void hand_over_at(const char* name, const void* caller) {
  if (__libc_single_threaded != 0) return;  // as while libraries set themselves up
  const auto is_in = [&](const Code& code) {
    return reinterpret_cast<std::uintptr_t>(caller) - code.start < code.size;
  };
  if (state != nullptr && std::ranges::none_of(own_code, is_in))
    schedule::hand_over(*state, schedule::Request::kCall, name, caller);
}

}  // namespace
}  // namespace fabric

FABRIC_HOOK int clock_gettime(clockid_t clock, timespec* time) noexcept {
  return fabric::read_clock(clock, time) ? 0 : FABRIC_NEXT(clock_gettime)(clock, time);
}

// NOLINTBEGIN(bugprone-macro-parentheses): a type
#define FABRIC_BEFORE(name, Object, exceptions)               \
  FABRIC_HOOK int name(Object* object) exceptions {           \
    fabric::hand_over_at(#name, __builtin_return_address(0)); \
    return FABRIC_NEXT(name)(object);                         \
  }

// NOLINTEND(bugprone-macro-parentheses)

FABRIC_BEFORE(pthread_mutex_lock, pthread_mutex_t, noexcept)
FABRIC_BEFORE(pthread_mutex_trylock, pthread_mutex_t, noexcept)
FABRIC_BEFORE(pthread_rwlock_rdlock, pthread_rwlock_t, noexcept)
FABRIC_BEFORE(pthread_rwlock_wrlock, pthread_rwlock_t, noexcept)
FABRIC_BEFORE(sem_post, sem_t, noexcept)
FABRIC_BEFORE(sem_trywait, sem_t, noexcept)
FABRIC_BEFORE(sem_wait, sem_t, noexcept(false))
