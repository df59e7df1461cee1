// From the numbers that the device knows to the objects that have them.
#pragma once

#include <array>
#include <cstdint>
#include <unordered_map>

#include "core/hints.h"

namespace daplrxe::core {

template <class T>
class Index {
 public:
  // An object's place in the index, for as long as this lives.
  class Entry {
   public:
    Entry(Index& index, uint32_t key, T& object) : index_(index), key_(key) {
      index.all_[key] = &object;
      index.recent(key) = {};
    }
    Entry(const Entry&) = delete;
    ~Entry() {
      index_.all_.erase(key_);
      index_.recent(key_) = {};
    }

    uint32_t key() const { return key_; }

   private:
    Index& index_;
    uint32_t key_;
  };

  bool empty() const { return all_.empty(); }

  // Null if no object has that number.
  T* find(uint32_t key) {
    const Found& last = recent(key);
    return last.key == key && last.object != nullptr ? last.object : look_up(key);
  }

 private:
  struct Found {
    uint32_t key;
    T* object;
  };

  // Every transfer asks twice, and the map would divide each time.
  Found& recent(uint32_t key) { return recent_[(key ^ key >> 8) % recent_.size()]; }

  DAPLRXE_RARE T* look_up(uint32_t key) {
    const auto found = all_.find(key);
    if (found == all_.end()) return nullptr;
    recent(key) = {key, found->second};
    return found->second;
  }

  std::unordered_map<uint32_t, T*> all_;
  std::array<Found, 64> recent_{};
};

}  // namespace daplrxe::core
