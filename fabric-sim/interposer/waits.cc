// A slot for each thread that has ever waited. Slots are reused, and never freed.
#include "interposer/waits.h"

#include <unistd.h>

namespace fabric::interposer {
namespace {

struct WaitSlot {
  WaitSlot* next = nullptr;
  std::atomic<bool> taken{true};
  std::atomic<std::uint32_t> epoch{0};
  std::atomic<pid_t> thread{0};
  std::atomic<rules::Call> call{rules::Call::kNone};
  std::atomic<std::uint64_t> object{0};
};

constinit std::atomic<WaitSlot*> wait_slots{nullptr};

// A provider reads its channels inside dat_evd_wait. The wait that counts is the program's own.
constinit thread_local unsigned wait_depth = 0;

WaitSlot* take_slot() {
  for (WaitSlot* slot = wait_slots; slot != nullptr; slot = slot->next) {
    if (!slot->taken.exchange(true)) return slot;
  }
  auto* slot = new WaitSlot{.next = wait_slots};
  while (!wait_slots.compare_exchange_weak(slot->next, slot)) {
  }
  return slot;
}

WaitSlot& own_slot() {
  struct Lease {
    WaitSlot* slot = take_slot();
    Lease() { slot->epoch = 0; }
    ~Lease() { slot->taken = false; }
  };
  static thread_local const Lease lease;
  WaitSlot& slot = *lease.slot;
  if (slot.epoch.load(std::memory_order_relaxed) != fork_epoch.load(std::memory_order_relaxed)) {
    slot.thread = gettid();
    slot.epoch = fork_epoch.load();
  }
  return slot;
}

}  // namespace

Waiting::Waiting(const CallInfo& call, const void* object) {
  if (wait_depth++ != 0) return;
  WaitSlot& slot = own_slot();
  slot.object.store(handle_of(object), std::memory_order_relaxed);
  slot.call.store(call.id, std::memory_order_release);
}

Waiting::~Waiting() {
  if (--wait_depth == 0) own_slot().call.store(rules::Call::kNone, std::memory_order_relaxed);
}

std::vector<Wait> current_waits() {
  std::vector<Wait> waits;
  for (const WaitSlot* slot = wait_slots; slot != nullptr; slot = slot->next) {
    const rules::Call call = slot->call;
    if (call != rules::Call::kNone && slot->epoch == fork_epoch) {
      waits.push_back({slot->thread, call, slot->object});
    }
  }
  return waits;
}

}  // namespace fabric::interposer
