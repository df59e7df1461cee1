// Keeps the inventory, and traces what is left in it at exit.
#include "interposer/inventory.h"

#include <cstdlib>
#include <map>

namespace fabric::interposer {
namespace {

struct Inventory {
  std::array<std::map<std::uint64_t, Item>, kObjectNames.size()> items;
  std::uint64_t pinned = 0;

  std::map<std::uint64_t, Item>& of(Object kind) { return items[static_cast<std::size_t>(kind)]; }
};

// The epoch in which the inventory was last added to. Other processes exit without taking a lock.
constinit std::atomic<std::uint32_t> stocked_epoch{0};

constinit std::atomic<bool> exiting_with_error{false};

void watch_exit_status() {
  static constinit std::atomic<bool> watching{false};
  if (watching.exchange(true)) return;
  ::on_exit([](int status, void*) { exiting_with_error = status != 0; }, nullptr);
}

[[gnu::destructor]] void record_leaks() {
  if (stocked_epoch != fork_epoch) return;
  // exit() may come from a signal handler that has interrupted a hook.
  if (Lock::held_by_this_thread()) return;
  const Lock lock;
  const Inventory& inventory = per_process<Inventory>();
  // While an IA is open, the verbs objects are likely to be its provider's, and no leak of their
  // own.
  constexpr auto kFirstOfDat = static_cast<std::size_t>(Object::kIa);
  const std::size_t first = inventory.items[kFirstOfDat].empty() ? 0 : kFirstOfDat;
  for (std::size_t kind = first; kind < kObjectNames.size(); ++kind) {
    const auto& left = inventory.items[kind];
    if (left.empty()) continue;
    run().trace().write({.kind = trace::Kind::kLeak,
                         .name = kObjectNames[kind],
                         .status = exiting_with_error ? "failing" : "",
                         .object = left.begin()->first,
                         .value = std::ssize(left)});
  }
}

}  // namespace

void add_item(const Item& item) {
  if (current_run() == nullptr) return;
  watch_exit_status();
  const Lock lock;
  Inventory& inventory = per_process<Inventory>();
  Item& entry = inventory.of(item.kind)[item.handle];
  inventory.pinned += item.pinned - entry.pinned;
  entry = item;
  stocked_epoch = fork_epoch.load();
}

std::optional<Item> remove_item(Object kind, std::uint64_t handle) {
  if (current_run() == nullptr) return std::nullopt;
  const Lock lock;
  Inventory& inventory = per_process<Inventory>();
  const auto removed = inventory.of(kind).extract(handle);
  if (removed.empty()) return std::nullopt;
  inventory.pinned -= removed.mapped().pinned;
  return removed.mapped();
}

void remove_items_of(std::uint64_t owner) {
  const Lock lock;
  for (auto& items : per_process<Inventory>().items) {
    std::erase_if(items, [owner](const auto& entry) { return entry.second.owner == owner; });
  }
}

std::optional<Item> find_item(Object kind, std::uint64_t handle) {
  const Lock lock;
  const auto& items = per_process<Inventory>().of(kind);
  const auto found = items.find(handle);
  return found != items.end() ? std::optional(found->second) : std::nullopt;
}

std::uint64_t item_count(const Lock& /*lock*/, Object kind) {
  return per_process<Inventory>().of(kind).size();
}

std::uint64_t pinned_bytes(const Lock& /*lock*/) { return per_process<Inventory>().pinned; }

void for_each_item(const Lock& /*lock*/, Object kind,
                   const std::function<void(const Item&)>& visit) {
  for (const auto& [handle, item] : per_process<Inventory>().of(kind)) visit(item);
}

}  // namespace fabric::interposer
