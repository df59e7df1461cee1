// Runs lock-free code under Relacy, which tries thousands of interleavings and lets each load see
// any older store that C++ allows. So it finds the faults that arm64 shows and x86 hides.
//
// The code under test is the product's own source. It is compiled with -fsanitize=thread, which
// turns each access to memory into a call, and checker.cc takes those calls in the sanitizer's
// place. A scenario fails on a data race, a thread that sleeps for ever, or a require() that is
// false.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>

namespace order {

// Made afresh for each execution, before its threads start.
class Scenario {
 public:
  static constexpr int kThreads = 3;
  virtual ~Scenario() = default;
  virtual void run(int thread) = 0;
  virtual void when_all_have_ended() {}
};

// Zeroed memory that lasts for one execution. Only this memory is checked.
void* shared_bytes(std::size_t size);
template <typename T>
T& shared() {
  return *static_cast<T*>(shared_bytes(sizeof(T)));
}

// For a Weakening. A later name for the same bytes wins.
void name_bytes(const void* start, std::size_t size, const char* name);
void name(const auto& object, const char* text) { name_bytes(&object, sizeof object, text); }

void require(bool condition, const char* file = __builtin_FILE(), int line = __builtin_LINE());
// For a thread that spins.
void yield();

// A mutation: these accesses to the named bytes are relaxed, or one fence is left out.
struct Weakening {
  enum Kind { kNone, kLoads, kStores, kUpdates, kFence };
  Kind kind = kNone;
  std::string name;
  std::size_t fence = 0;  // in order of first meeting
};

struct Verdict {
  std::string failure;  // empty if there is none
  std::string history;  // of the execution that failed
  std::size_t fences = 0;
};

Verdict explore(const std::function<std::unique_ptr<Scenario>()>& make, const Weakening& weakening);

template <typename Kind>
Verdict check(const Weakening& weakening = {}) {
  return explore([] { return std::make_unique<Kind>(); }, weakening);
}

}  // namespace order

#define EXPECT_SOUND(verdict)                      \
  do {                                             \
    const order::Verdict& found = (verdict);       \
    EXPECT_EQ(found.failure, "") << found.history; \
  } while (false)
