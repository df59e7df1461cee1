// ThreadSanitizer's entry points, carried out by Relacy. Each atomic in the shared memory has a
// twin there, which decides what a load sees. Plain accesses are checked against Relacy's vector
// clocks.
#include "checker.h"

#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <cstdarg>
#include <cstdint>
#include <cstring>
#include <deque>
#include <sstream>
#include <unordered_map>
#include <vector>
// Last, since it makes macros of common words.
#include <relacy/relacy.hpp>
#undef new
#undef delete
#undef errno

// NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses,readability-*): the
// compiler's names
extern "C" void* __real_memmove(void* to, const void* from, std::size_t size);

namespace order {
namespace {

// Relacy defines these inline. Every file must get the same ones.
[[gnu::used]] void* (*const kNew)(std::size_t) = &::operator new;
[[gnu::used]] void (*const kDelete)(void*) noexcept = &::operator delete;

constexpr std::size_t kArenaSize = std::size_t{64} << 20;
std::byte* const arena =
    static_cast<std::byte*>(mmap(nullptr, kArenaSize, PROT_READ | PROT_WRITE,
                                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
std::size_t arena_used = 0;

// Relacy has no way to give an atomic a first value that no thread stored, or has yet seen.
struct Twin : rl::generic_atomic<std::uint64_t, true> {
  explicit Twin(std::uint64_t first) {
    history_[last_index_] = value_ = first;
    auto& record =
        static_cast<rl::atomic_data_impl<Scenario::kThreads>*>(impl_)->history_[last_index_];
    std::ranges::fill(record.first_seen_order_, ~rl::timestamp_t{0});
  }
};

enum Access { kRead, kWrite, kAtomicRead, kAtomicWrite };

// Four bytes of the shared memory.
struct Word {
  rl::timestamp_t latest[4][Scenario::kThreads] = {};  // by Access and thread
  std::array<Twin*, 4> twins{};
};

struct Name {
  const std::byte* start;
  std::size_t size;
  const char* text;
};

struct Execution {
  std::unordered_map<std::uintptr_t, Word> words;
  std::deque<Twin> twins;
  std::vector<Name> names;
  std::unique_ptr<Scenario> scenario;
  bool running = false;
};

Execution* execution = nullptr;
const std::function<std::unique_ptr<Scenario>()>* make_scenario = nullptr;
const Weakening* weakening = nullptr;
std::array<const void*, 16> fences;
std::size_t fence_count = 0;

struct Suite : rl::test_suite<Suite, Scenario::kThreads> {
  void before() {
    madvise(arena, std::exchange(arena_used, 0), MADV_DONTNEED);
    execution = &own;
    own.scenario = (*make_scenario)();
    own.running = true;
  }
  void thread(unsigned index) const { own.scenario->run(static_cast<int>(index)); }
  void after() {
    own.running = false;
    own.scenario->when_all_have_ended();
    execution = nullptr;
  }

  Execution own;
};

bool is_checked(const volatile void* address) {
  return address >= arena && address < arena + arena_used && execution && execution->running;
}

const char* name_of(const volatile void* address) {
  const char* latest = "unnamed";
  for (const Name& name : execution->names) {
    if (address >= name.start && address < name.start + name.size) latest = name.text;
  }
  return latest;
}

// What Relacy prints beside an access.
rl::debug_info place_of(const volatile void* address) { return {name_of(address)}; }

void note_access(const volatile void* start, std::size_t size, Access access) {
  if (size == 0 || !is_checked(start)) return;
  constexpr bool kConflicts[4][4] = {{false, true, false, true},
                                     {true, true, true, true},
                                     {false, true, false, false},
                                     {true, true, false, false}};
  rl::thread_info_base& me = *rl::ctx().threadx_;
  const auto first = reinterpret_cast<std::uintptr_t>(start);
  // An atomic access has moved the clock already, and its release must cover it.
  if (access == kRead || access == kWrite) ++me.own_acq_rel_order_;
  for (std::uintptr_t index = first / 4; index <= (first + size - 1) / 4; ++index) {
    Word& word = execution->words[index];
    for (int earlier = 0; earlier < 4; ++earlier) {
      for (int thread = 0; thread < Scenario::kThreads; ++thread) {
        const bool ordered = word.latest[earlier][thread] <= me.acq_rel_order_[thread];
        RL_ASSERT_IMPL(ordered || !kConflicts[access][earlier], rl::test_result_data_race,
                       name_of(start), place_of(start));
      }
    }
    word.latest[access][me.index_] = me.own_acq_rel_order_;
    if (access == kWrite) word.twins = {};  // With no race, nobody can see an older value.
  }
}

template <typename T>
Twin& twin_of(const volatile T* address) {
  const auto number = reinterpret_cast<std::uintptr_t>(address);
  Twin*& twin = execution->words[number / 4].twins[number % 4];
  if (twin == nullptr) twin = &execution->twins.emplace_back(+*address);
  return *twin;
}

// The compiler numbers the orders as Relacy does.
rl::memory_order order_for(const volatile void* address, Weakening::Kind kind, int order) {
  const bool weakened = weakening->kind == kind && weakening->name == name_of(address);
  return weakened ? rl::mo_relaxed : static_cast<rl::memory_order>(order & 7);
}

template <typename T>
T load(const volatile T* address, int order) {
  if (!is_checked(address)) return *address;
  const std::uint64_t seen =
      twin_of(address).load(order_for(address, Weakening::kLoads, order), place_of(address));
  note_access(address, sizeof(T), kAtomicRead);
  return static_cast<T>(seen);
}

template <typename T>
void store(volatile T* address, T value, int order) {
  if (is_checked(address)) {
    twin_of(address).store(value, order_for(address, Weakening::kStores, order), place_of(address));
    note_access(address, sizeof(T), kAtomicWrite);
  }
  *address = value;
}

template <typename T>
bool compare_exchange(volatile T* address, T* expected, T value, int order) {
  if (is_checked(address)) {
    std::uint64_t wanted = *expected;
    const bool won = twin_of(address).compare_exchange_strong(
        wanted, value, order_for(address, Weakening::kUpdates, order), place_of(address));
    note_access(address, sizeof(T), won ? kAtomicWrite : kAtomicRead);
  }
  // The memory itself always has the latest value, which is what an update sees.
  if (*address != *expected) return *expected = *address, false;
  return *address = value, true;
}

template <typename T, typename Change>
T update(volatile T* address, int order, Change change) {
  T old = *address;
  while (!compare_exchange(address, &old, static_cast<T>(change(old)), order)) continue;
  return old;
}

void fence(const void* site, int order) {
  if (execution == nullptr || !execution->running) return;
  const std::size_t number =
      std::find(fences.begin(), fences.begin() + fence_count, site) - fences.begin();
  if (number == fence_count) fences.at(fence_count++) = site;
  if (weakening->kind != Weakening::kFence || weakening->fence != number)
    rl::atomic_thread_fence(static_cast<rl::memory_order>(order), {"fence"});
}

// A wait never times out, so a lost wake-up is a deadlock.
void sleep_or_wake(std::uint32_t* word, int operation, std::uint32_t value) {
  Twin& twin = twin_of(word);
  if ((operation & FUTEX_CMD_MASK) == FUTEX_WAKE) {
    twin.wake(rl::ctx(), static_cast<int>(std::min<std::uint32_t>(value, Scenario::kThreads)),
              place_of(word));
  } else if (*word == value) {
    twin.wait(rl::ctx(), false, false, place_of(word));
  } else {
    yield();
  }
}

// The steps of the execution that failed, from all that Relacy printed.
std::string last_execution(const std::string& printed) {
  std::istringstream lines(printed.substr(0, printed.find("\nthread 0:")));
  std::string steps;
  for (std::string line; std::getline(lines, line);) {
    if (line.find("memory ") == line.npos) steps += line + '\n';
    if (line.find("[BEFORE END]") != line.npos) steps.clear();
  }
  return steps;
}

}  // namespace

void* shared_bytes(std::size_t size) {
  constexpr std::size_t kAlignment = 128;
  const std::size_t start = arena_used;
  arena_used += (size + kAlignment - 1) / kAlignment * kAlignment;
  RL_ASSERT(arena_used <= kArenaSize);
  return arena + start;
}

void name_bytes(const void* start, std::size_t size, const char* name) {
  execution->names.push_back({static_cast<const std::byte*>(start), size, name});
}

void require(bool condition, const char* file, int line) {
  RL_ASSERT_IMPL(condition, rl::test_result_user_assert_failed, "",
                 rl::debug_info("require", file, line));
}

void yield() { rl::yield(1, {"yield"}); }

Verdict explore(const std::function<std::unique_ptr<Scenario>()>& make, const Weakening& wanted) {
  make_scenario = &make;
  weakening = &wanted;
  fence_count = 0;
  // Relacy's own stream, whose memory does not count as an execution's.
  rl::ostringstream history;
  rl::ostringstream progress;
  rl::test_params params;
  const char* const executions = std::getenv("FABRIC_EXECUTIONS");
  params.iteration_count = executions != nullptr ? std::stoul(executions) : 2000;
  params.execution_depth_limit = 20'000;
  params.output_stream = &history;
  params.progress_stream = &progress;
  const bool sound = rl::simulate<Suite>(params);
  execution = nullptr;
  if (sound) return {.fences = fence_count};
  return {rl::test_result_str(params.test_result), last_execution(history.str().c_str()),
          fence_count};
}

}  // namespace order

extern "C" {

void __tsan_init() {}
void __tsan_func_entry(void*) {}
void __tsan_func_exit() {}
void __tsan_vptr_read(void*) {}
void __tsan_vptr_update(void*, void*) {}
void __tsan_read_range(void* at, std::size_t size) { order::note_access(at, size, order::kRead); }
void __tsan_write_range(void* at, std::size_t size) { order::note_access(at, size, order::kWrite); }

#define PLAIN(size)                                                           \
  void __tsan_read##size(void* at) { __tsan_read_range(at, size); }           \
  void __tsan_write##size(void* at) { __tsan_write_range(at, size); }         \
  void __tsan_unaligned_read##size(void* at) { __tsan_read_range(at, size); } \
  void __tsan_unaligned_write##size(void* at) { __tsan_write_range(at, size); }
PLAIN(1);
PLAIN(2);
PLAIN(4);
PLAIN(8);
PLAIN(16);

#define UPDATE(bits, T, verb, result)                                             \
  T __tsan_atomic##bits##_##verb(volatile T* at, T value, int mo) {               \
    return order::update(at, mo, [&]([[maybe_unused]] T old) { return result; }); \
  }
#define ATOMIC(bits, T)                                                                           \
  T __tsan_atomic##bits##_load(const volatile T* at, int mo) { return order::load(at, mo); }      \
  void __tsan_atomic##bits##_store(volatile T* at, T value, int mo) {                             \
    order::store(at, value, mo);                                                                  \
  }                                                                                               \
  int __tsan_atomic##bits##_compare_exchange_strong(volatile T* at, T* old, T value, int mo,      \
                                                    int) {                                        \
    return order::compare_exchange(at, old, value, mo);                                           \
  }                                                                                               \
  int __tsan_atomic##bits##_compare_exchange_weak(volatile T* at, T* old, T value, int mo, int) { \
    return order::compare_exchange(at, old, value, mo);                                           \
  }                                                                                               \
  T __tsan_atomic##bits##_compare_exchange_val(volatile T* at, T old, T value, int mo, int) {     \
    return order::compare_exchange(at, &old, value, mo), old;                                     \
  }                                                                                               \
  UPDATE(bits, T, exchange, value);                                                               \
  UPDATE(bits, T, fetch_add, old + value);                                                        \
  UPDATE(bits, T, fetch_sub, old - value);                                                        \
  UPDATE(bits, T, fetch_or, old | value)
ATOMIC(8, std::uint8_t);
ATOMIC(32, std::uint32_t);
ATOMIC(64, std::uint64_t);

void __tsan_atomic_thread_fence(int mo) { order::fence(__builtin_return_address(0), mo); }

void* __wrap_memmove(void* to, const void* from, std::size_t size) {
  order::note_access(from, size, order::kRead);
  order::note_access(to, size, order::kWrite);
  return __real_memmove(to, from, size);
}
void* __wrap_memcpy(void* to, const void* from, std::size_t size) {
  return __wrap_memmove(to, from, size);
}
void* __tsan_memcpy(void* to, const void* from, std::size_t size) {
  return __wrap_memmove(to, from, size);
}
void* __tsan_memmove(void* to, const void* from, std::size_t size) {
  return __wrap_memmove(to, from, size);
}
void* __tsan_memset(void* to, int byte, std::size_t size) {
  order::note_access(to, size, order::kWrite);
  return std::memset(to, byte, size);
}

int __wrap_sched_yield() { return order::yield(), 0; }

long __real_syscall(long number, ...);
long __wrap_syscall(long number, ...) {
  std::va_list list;
  va_start(list, number);
  std::array<long, 6> a{};
  for (long& argument : a) argument = va_arg(list, long);
  va_end(list);
  auto* const word = reinterpret_cast<std::uint32_t*>(a[0]);
  if (number != SYS_futex || !order::is_checked(word))
    return __real_syscall(number, a[0], a[1], a[2], a[3], a[4], a[5]);
  order::sleep_or_wake(word, static_cast<int>(a[1]), static_cast<std::uint32_t>(a[2]));
  return 0;
}

}  // extern "C"
// NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses,readability-*)
