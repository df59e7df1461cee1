#include "interposer/check/state.h"

#include <pthread.h>

#include "base/owned_lock.h"
#include "interposer/process.h"

namespace fabric::interposer::check {
namespace {

constinit OwnedLock state_lock;
constinit std::atomic<State*> own_state{nullptr};

// The child of a fork starts afresh, and what it has inherited goes unchecked.
void forget_parent() {
  std::construct_at(&state_lock);
  own_state = nullptr;
}

}  // namespace

Session::Session() {
  if (state_lock.is_mine()) return;
  state_lock.lock();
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

void survive_forks() { pthread_atfork(nullptr, nullptr, forget_parent); }

}  // namespace fabric::interposer::check
