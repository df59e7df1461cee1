// A growable ring. Unlike std::deque it costs nothing while empty, which matters once per QP.
#pragma once

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

#include "base/hints.h"

namespace fabric {

template <typename T>
class Fifo {
 public:
  bool empty() const { return size_ == 0; }
  std::size_t size() const { return size_; }
  T& operator[](std::size_t index) { return slots_[(head_ + index) & mask_]; }
  T& front() { return slots_[head_]; }
  T& back() { return (*this)[size_ - 1]; }

  T& push(T value) {
    next() = std::move(value);
    return keep_next();
  }

  // To build a large element in place. It holds whatever was there before.
  T& next() {
    if (slots_.empty() || size_ > mask_) grow();
    return (*this)[size_];
  }
  T& keep_next() { return (*this)[size_++]; }

  void pop() {
    head_ = (head_ + 1) & mask_;
    --size_;
  }

  void pop_back() { --size_; }
  void clear() { size_ = 0; }

 private:
  FABRIC_RARE void grow() {
    std::vector<T> larger(std::max<std::size_t>(2, 2 * size_));
    for (std::size_t i = 0; i < size_; ++i) larger[i] = std::move((*this)[i]);
    slots_ = std::move(larger);
    head_ = 0;
    mask_ = slots_.size() - 1;
  }

  std::vector<T> slots_;
  std::size_t head_ = 0;
  std::size_t mask_ = 0;
  std::size_t size_ = 0;
};

}  // namespace fabric
