// Hands out slots, oldest first, and calls the agents that are due.
#include "core/adapter.h"

#include <cassert>
#include <utility>

#include "core/hints.h"

namespace daplrxe::core {
namespace {

// A freed handle stays recognisably stale until this many others have been made.
constexpr size_t kQuarantine = 1024;

thread_local bool agent_running = false;

void relax_processor() {
#if defined(__x86_64__)
  asm volatile("pause");
#elif defined(__aarch64__)
  asm volatile("isb");
#endif
}

}  // namespace

void Adapter::append_free(Slot& slot) {
  slot.next_free = nullptr;
  *end_of_free_ = &slot;
  end_of_free_ = &slot.next_free;
  ++free_count_;
}

void Adapter::add_slots() {
  // Doubling keeps the blocks few, for find().
  const size_t count = 2 * kQuarantine << blocks_.size();
  for (Slot& slot : blocks_.emplace_back(count, Slot{table_, this})) append_free(slot);
}

Slot& Adapter::occupy_slot(Object& object) {
  if (free_count_ <= kQuarantine) add_slots();
  Slot& slot = *std::exchange(oldest_free_, oldest_free_->next_free);
  assert(slot.object == nullptr && free_count_ > kQuarantine);
  --free_count_;
  slot.object = &object;
  return slot;
}

void Adapter::vacate(Slot& slot) {
  slot.object = nullptr;
  ++slot.generation;
  append_free(slot);
}

Object* Adapter::find(const void* handle) const {
  for (const std::vector<Slot>& block : blocks_) {
    const uintptr_t offset =
        reinterpret_cast<uintptr_t>(handle) - reinterpret_cast<uintptr_t>(block.data());
    const size_t index = offset / sizeof(Slot);
    if (index < block.size() && &block[index] == handle) return block[index].object;
  }
  return nullptr;
}

bool Lock::inside_agent() { return agent_running; }

// A call is mostly over long before a sleeper could be woken. Each try takes the lock's cache line
// from the holder, so they are few.
DAPLRXE_RARE void Lock::wait() {
  for (int pauses = 32; pauses <= 128; pauses *= 2) {
    for (int i = 0; i < pauses; ++i) relax_processor();
    if (adapter_.mutex_.try_lock()) return;
  }
  adapter_.mutex_.lock();
}

DAPLRXE_RARE void Lock::release_and_call_agents() {
  const std::list<AgentCall> calls = std::exchange(adapter_.due_, {});
  adapter_.mutex_.unlock();
  const bool nested = std::exchange(agent_running, true);
  for (const AgentCall& call : calls) call.function(call.data, call.evd);
  agent_running = nested;
}

}  // namespace daplrxe::core
