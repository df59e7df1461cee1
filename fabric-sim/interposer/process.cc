// Joins the run, and keeps the locks usable across fork.
#include "interposer/process.h"

#include <pthread.h>

#include <array>
#include <cerrno>
#include <condition_variable>
#include <memory>

namespace fabric::interposer {
namespace {

struct Monitor {
  std::mutex mutex;
  std::condition_variable changed;
};
using Monitors = std::array<Monitor, 2>;

// Set before joined_run, and no lock is taken outside a run.
constinit Monitors* monitors = nullptr;

Monitor& monitor_of(Domain domain) { return (*monitors)[static_cast<std::size_t>(domain)]; }

constinit thread_local std::array<unsigned, 2> depths{};
unsigned& depth_in(Domain domain) { return depths[static_cast<std::size_t>(domain)]; }

// The thread that held a lock is gone, and what it was changing is left behind with the epoch.
void enter_child() {
  std::construct_at(monitors);
  ++fork_epoch;
}

}  // namespace

board::Run* join_run() {
  static board::Run* const joined = [] {
    const int saved = errno;
    board::Run* found = board::Run::current();
    if (found != nullptr) {
      monitors = new Monitors();
      pthread_atfork(nullptr, nullptr, enter_child);
      joined_run.store(found, std::memory_order_release);
    }
    errno = saved;
    return found;
  }();
  return joined;
}

void note(std::string_view text) {
  run().trace().write({.kind = trace::Kind::kNote, .detail = text});
}

Lock::Lock(Domain domain) : domain_(domain), held_(monitor_of(domain).mutex, std::defer_lock) {
  if (depth_in(domain)++ == 0) held_.lock();
}

Lock::~Lock() {
  if (held_) held_.unlock();
  --depth_in(domain_);
}

bool Lock::held_by_this_thread() { return depths != decltype(depths){}; }

void Lock::wait_for_zero(const int& count) {
  monitor_of(domain_).changed.wait(held_, [&] { return count == 0; });
}

void Lock::announce() { monitor_of(domain_).changed.notify_all(); }

}  // namespace fabric::interposer
