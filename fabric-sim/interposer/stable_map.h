// What we know about a library's object, found from its handle without a lock.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>

#include "interposer/process.h"

namespace fabric::interposer {

// find() is safe at any time; everything else needs the domain's lock. A value's memory is only
// ever reused for another Value, so a thread that races with erase() reads nothing worse than a
// stale one. Keys are not zero.
template <typename Value, Domain domain = Domain::kObjects>
class StableMap {
 public:
  Value* find(std::uint64_t key) const {
    Node* node = find_node(key);
    return node != nullptr ? &node->value : nullptr;
  }
  Value* find(const void* key) const { return find(handle_of(key)); }

  // A fresh value, which fill() completes before anyone can find it.
  template <typename Fill>
  Value& insert(std::uint64_t key, Fill fill) {
    erase(key);
    Node& node = vacant_node(buckets_[index_of(key)]);
    node.epoch = fork_epoch;
    fill(node.value);
    node.key.store(key, std::memory_order_release);
    return node.value;
  }

  void erase(std::uint64_t key) {
    Node* node = find_node(key);
    if (node == nullptr) return;
    node->key.store(0, std::memory_order_relaxed);
    node->retirement = 0;
    std::destroy_at(&node->value);
    std::construct_at(&node->value);
  }

  // Frees the object by way of destroy(), which returns zero on success and may block. Until then
  // the value can still be found, by the threads that destroy() waits for, but for_each() passes
  // over it. Call this without the lock: prepare(lock, value) and undo(value) are run under it.
  template <typename Prepare, typename Destroy, typename Undo>
  auto retire(std::uint64_t key, Prepare prepare, Destroy destroy, Undo undo) {
    Node* node = find_node(key);
    if (node == nullptr) return destroy();
    std::uint64_t ticket = 0;
    {
      Lock lock(domain);
      ticket = node->retirement = ++retirements_;
      prepare(lock, node->value);
    }
    const auto result = destroy();
    const Lock lock(domain);
    if (node->retirement != ticket) return result;  // a new object has the address already
    node->retirement = 0;
    result == 0 ? erase(key) : undo(node->value);
    return result;
  }

  template <typename Prepare, typename Destroy>
  auto retire(std::uint64_t key, Prepare prepare, Destroy destroy) {
    return retire(key, prepare, destroy, [](Value&) {});
  }

  // Passes over what was inherited through fork. visit() may erase.
  template <typename Visit>
  void for_each(Visit visit) const {
    for (Node* node = oldest_; node != nullptr; node = node->younger) {
      if (node->key != 0 && node->retirement == 0 && node->epoch == fork_epoch) visit(node->value);
    }
  }

  template <typename Visit>
  void for_each_even_inherited(Visit visit) const {
    for (Node* node = oldest_; node != nullptr; node = node->younger) {
      if (node->key != 0) visit(node->value);
    }
  }

 private:
  struct Node {
    std::atomic<std::uint64_t> key{0};
    Node* next_in_bucket = nullptr;
    Node* younger = nullptr;
    std::uint32_t epoch = 0;
    std::uint64_t retirement = 0;
    Value value{};
  };

  // Untouched buckets cost address space only.
  static constexpr unsigned kBucketBits = 14;
  static std::size_t index_of(std::uint64_t key) {
    return (key * 0x9e3779b97f4a7c15) >> (64 - kBucketBits);
  }

  Node* find_node(std::uint64_t key) const {
    if (key == 0) return nullptr;
    Node* node = buckets_[index_of(key)].load(std::memory_order_acquire);
    while (node != nullptr && node->key.load(std::memory_order_acquire) != key) {
      node = node->next_in_bucket;
    }
    return node;
  }

  Node& vacant_node(std::atomic<Node*>& bucket) {
    for (Node* node = bucket; node != nullptr; node = node->next_in_bucket) {
      if (node->key == 0) return *node;
    }
    Node* node = new Node();
    node->next_in_bucket = bucket;
    bucket.store(node, std::memory_order_release);
    (youngest_ != nullptr ? youngest_->younger : oldest_) = node;
    youngest_ = node;
    return *node;
  }

  std::array<std::atomic<Node*>, std::size_t{1} << kBucketBits> buckets_{};
  Node* oldest_ = nullptr;
  Node* youngest_ = nullptr;
  std::uint64_t retirements_ = 0;
};

}  // namespace fabric::interposer
