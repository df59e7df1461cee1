// All that the checker knows in one process, and the one lock on it.
#pragma once

#include <deque>
#include <map>
#include <unordered_map>
#include <unordered_set>

#include "interposer/check/model.h"
#include "interposer/check/report.h"

namespace fabric::interposer::check {

template <typename Value>
using ByHandle = std::unordered_map<const void*, std::shared_ptr<Value>>;

template <typename Value>
std::shared_ptr<Value> shared_in(const ByHandle<Value>& map, const void* handle) {
  const auto found = map.find(handle);
  return found != map.end() ? found->second : nullptr;
}

template <typename Value>
Value* record_in(const ByHandle<Value>& map, const void* handle) {
  const auto found = map.find(handle);
  return found != map.end() ? found->second.get() : nullptr;
}

// A receive whose buffer we are yet to look at again.
struct FreshReceive {
  Queue* queue;
  std::uint64_t number;
  Tick posted;
  Range sample;
  std::uint64_t digest;
  bool looked;
};

// The events of one kind that the program has got for an object, and not acknowledged.
struct Debt {
  unsigned count = 0;
  bool ever_paid = false;
  const CallStack* stack = nullptr;  // of the last
  int type = 0;
  std::vector<void*> events;  // rdma_cm's
};
enum class EventSource : std::uint8_t { kCompletion, kAsync, kCm };

struct Grave {
  std::string_view kind;
  const CallStack* destroyed = nullptr;
  bool of_dat = false;  // its memory is not kept, so a verbs object may have the address now
};

struct State {
  Tick now = 0;
  std::unordered_set<std::uint64_t> reported;
  Bulletins bulletins;

  Intervals<Region> regions;
  std::unordered_multimap<std::uint32_t, Intervals<Region>::Handle> regions_by_lkey;
  std::unordered_map<std::uint32_t, Region> dead_regions;
  std::deque<std::uint32_t> dead_keys;  // oldest first
  Intervals<Hole> holes;

  Claims claims;
  std::map<const Bulletin*, Claims> peer_claims;
  Tick heard = 0;                  // the last completion of a receive or a read
  std::vector<Queue*> unanswered;  // those with requests since then
  std::vector<FreshReceive> fresh_receives;
  std::uint64_t receives = 0;
  // If the last request was a write, and is outstanding.
  struct {
    const Claim* claim = nullptr;
    const Bulletin* peer = nullptr;
    const void* thread = nullptr;
  } last_write;
  const CallStack* polled_failure = nullptr;

  ByHandle<Endpoint> endpoints;
  ByHandle<SharedQueue> shared_queues;
  ByHandle<Collector> collectors;
  std::unordered_set<const void*> provided_pds;
  std::unordered_map<const void*, const void*> binders;  // by RMR, the EP that last bound it

  std::map<std::pair<const void*, EventSource>, Debt> debts;
  std::unordered_map<const void*, const void*> cm_events;  // with the id that each holds up
  std::unordered_map<const void*, Grave> graves;
  std::deque<std::pair<const void*, void*>> buried;  // oldest first, each with its block or null
};

// Holds the lock, and writes what was found once it has let go. The lock is taken inside free() and
// under any other, so its holder calls neither the libraries nor the loader.
class Session {
 public:
  Session();
  Session(const Session&) = delete;
  ~Session();

  // False if this thread has the lock already: we are in a signal handler, or in our own malloc.
  explicit operator bool() const { return state_ != nullptr; }
  State* operator->() const { return state_; }

  // Unless it has been reported before; and only then is describe() called for the message.
  template <typename Describe>
  Finding* report(const Charge& charge, Describe describe) {
    if (state_->reported.contains(charge.key())) return nullptr;
    return &findings.emplace_back(Finding{charge, describe()});
  }

  std::vector<Finding> findings;

 private:
  State* state_ = nullptr;
};

// Whether there is anything that a Session would find, and this thread could have one.
bool has_state();

// How often this thread has slept, other than to wait for a Session. It takes a system call.
long programs_sleeps();

// Call it once, before the first Session.
void survive_forks();

}  // namespace fabric::interposer::check
