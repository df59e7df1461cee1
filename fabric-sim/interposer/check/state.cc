#include "interposer/check/state.h"

#include <pthread.h>
#include <sys/resource.h>

#include "base/owned_lock.h"
#include "interposer/process.h"

namespace fabric::interposer::check {
namespace {

constinit OwnedLock state_lock;
constinit std::atomic<State*> own_state{nullptr};

constinit thread_local long sleeps_for_lock = 0;

long sleeps_of_thread() {
  rusage usage{};
  ::getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_nvcsw;
}

FABRIC_RARE void wait_for_lock() {
  const long before = sleeps_of_thread();
  state_lock.lock();
  sleeps_for_lock += sleeps_of_thread() - before;
}

// The child of a fork starts afresh, and what it has inherited goes unchecked.
void forget_parent() {
  std::construct_at(&state_lock);
  own_state = nullptr;
}

}  // namespace

Session::Session() {
  if (state_lock.is_mine()) return;
  if (!state_lock.try_lock()) wait_for_lock();
  state_ = own_state.load(std::memory_order_relaxed);
  if (state_ != nullptr) [[likely]]
    return;
  own_state = state_ = new State();
}

Session::~Session() {
  if (state_ == nullptr) return;
  if (findings.empty()) [[likely]] {
    state_lock.unlock();
    return;
  }
  const int callers_errno = errno;
  std::erase_if(findings, [&](auto& one) { return !state_->reported.insert(one.key()).second; });
  state_lock.unlock();
  for (const Finding& finding : findings) write_to_trace(finding);
  errno = callers_errno;
}

bool has_state() {
  return own_state.load(std::memory_order_relaxed) != nullptr && !state_lock.is_mine();
}

long programs_sleeps() { return sleeps_of_thread() - sleeps_for_lock; }

void survive_forks() { pthread_atfork(nullptr, nullptr, forget_parent); }

}  // namespace fabric::interposer::check
