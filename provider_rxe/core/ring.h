// A first-in, first-out queue that allocates only when it is made.
#pragma once

#include <cassert>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <type_traits>
#include <utility>

namespace daplrxe::core {

template <class T>
class Ring {
 public:
  // Trivial elements are left untouched, so a long queue costs memory only as it is used.
  explicit Ring(uint32_t capacity = 0)
      : items_(std::make_unique_for_overwrite<T[]>(capacity)), capacity_(capacity) {}

  size_t capacity() const { return capacity_; }
  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  bool full() const { return size_ == capacity_; }

  // Where in the storage the element `index` places from the front lies.
  size_t position(size_t index) const {
    const size_t unwrapped = front_ + index;
    return unwrapped < capacity_ ? unwrapped : unwrapped - capacity_;
  }

  T& operator[](size_t index) { return items_[position(index)]; }

  void push(const T& item) {
    assert(!full());
    (*this)[size_++] = item;
  }

  T pop() {
    assert(!empty());
    T item = std::move(items_[front_]);
    if constexpr (!std::is_trivially_destructible_v<T>) items_[front_] = T{};
    // Starting afresh when empty keeps a lightly used queue within a few cache lines.
    front_ = --size_ == 0 ? 0 : position(1);
    return item;
  }

 private:
  std::unique_ptr<T[]> items_;
  size_t capacity_;
  size_t front_ = 0;
  size_t size_ = 0;
};

}  // namespace daplrxe::core
