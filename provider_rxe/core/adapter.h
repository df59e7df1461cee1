// What all IAs opened from one registry entry share: their handles and their lock.
//
// The registry follows a handle's first word before the provider can look at it, even if the
// handle was freed long ago. So a handle points to a slot that is never unmapped, and an adapter is
// never destroyed. That also makes its lock safe to take before the handle is known to be live.
#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

namespace daplrxe::core {

class Adapter;
class Ia;
class Object;

struct Slot {
  const void* table;  // The front's table of calls.
  Adapter* adapter;
  Object* object;  // Null while the slot is free.
  Slot* next_free;
  uint32_t generation;
};

// A call to a CNO's proxy agent.
struct AgentCall {
  void (*function)(void* data, void* evd);
  void* data;
  void* evd;
};

class Adapter {
 public:
  explicit Adapter(const void* table) : table_(table) {}

  Slot& occupy_slot(Object& object);
  void vacate(Slot& slot);

  // The live object, if `handle` is one of this adapter's. Any value at all may be passed.
  Object* find(const void* handle) const;

  // Moves the calls to where the next release of the lock will make them.
  void schedule(std::list<AgentCall>& calls) { due_.splice(due_.end(), calls); }

  std::list<std::unique_ptr<Ia>>& ias() { return ias_; }

 private:
  friend class Lock;

  void add_slots();
  void append_free(Slot& slot);

  const void* table_;
  std::mutex mutex_;
  std::vector<std::vector<Slot>> blocks_;
  Slot* oldest_free_ = nullptr;
  Slot** end_of_free_ = &oldest_free_;
  size_t free_count_ = 0;
  std::list<AgentCall> due_;
  std::list<std::unique_ptr<Ia>> ias_;
};

// Holds an adapter's lock. Agents are the consumer's code and may call back, so they run just after
// it is released.
class Lock {
 public:
  explicit Lock(Adapter& adapter) : adapter_(adapter) { take(); }
  Lock(const Lock&) = delete;
  ~Lock() { release(); }

  // Runs `work` with the lock released.
  template <class Work>
  auto without(Work work) {
    release();
    const struct Retake {
      Lock& lock;
      ~Retake() { lock.take(); }
    } retake{*this};
    return work();
  }

  static bool inside_agent();

 private:
  void take() {
    if (!adapter_.mutex_.try_lock()) wait();
  }
  void wait();
  void release() {
    if (adapter_.due_.empty()) return adapter_.mutex_.unlock();
    release_and_call_agents();
  }
  void release_and_call_agents();

  Adapter& adapter_;
};

}  // namespace daplrxe::core
