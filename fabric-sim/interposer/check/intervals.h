// Ranges of addresses, and a collection of things that have one.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cassert>
#include <cstdint>
#include <map>
#include <vector>

namespace fabric::interposer::check {

struct Range {
  std::uint64_t start = 0;
  std::uint64_t end = 0;

  static Range of(std::uint64_t start, std::uint64_t size) {
    return {start, start + std::min(size, ~start)};
  }
  static Range of(const void* start, std::uint64_t size) {
    return of(reinterpret_cast<std::uintptr_t>(start), size);
  }

  void* data() const { return reinterpret_cast<void*>(start); }
  std::uint64_t size() const { return end - start; }
  bool empty() const { return end <= start; }
  Range shared_with(Range other) const {
    return {std::max(start, other.start), std::min(end, other.end)};
  }
  bool overlaps(Range other) const { return !shared_with(other).empty(); }
  bool contains(Range other) const { return start <= other.start && other.end <= end; }
  bool operator==(const Range&) const = default;
};

// A Value has a member `range`, which is not empty and does not change. They are ordered by the bit
// width of their size, and then by place: of each width, only those that start shortly before a
// range can reach into it.
template <typename Value>
class Intervals {
  using Map = std::multimap<std::pair<int, std::uint64_t>, Value>;

 public:
  using Handle = typename Map::iterator;

  Handle insert(const Value& value) {
    assert(!value.range.empty());
    const std::pair key(width_of(value.range), value.range.start);
    ++counts_[key.first];
    widths_ |= std::uint64_t{1} << key.first;
    if (spare_.empty()) return map_.emplace(key, value);
    typename Map::node_type node = std::move(spare_.back());
    spare_.pop_back();
    node.key() = key;
    node.mapped() = value;
    return map_.insert(std::move(node));
  }

  void erase(Handle handle) {
    const int width = handle->first.first;
    if (--counts_[width] == 0) widths_ &= ~(std::uint64_t{1} << width);
    spare_.push_back(map_.extract(handle));
  }

  // Calls visit(value, handle) for each that overlaps the range. It may erase that one.
  template <typename Visit>
  void overlapping(Range range, Visit visit) {
    for (std::uint64_t left = widths_; left != 0; left &= left - 1) {
      const int width = std::countr_zero(left);
      const std::uint64_t reach = ~std::uint64_t{0} >> (63 - width);
      auto next = map_.lower_bound({width, range.start - std::min(range.start, reach)});
      while (next != map_.end() && next->first < std::pair(width, range.end)) {
        const Handle handle = next++;
        if (handle->second.range.overlaps(range)) visit(handle->second, handle);
      }
    }
  }

 private:
  static int width_of(Range range) { return 63 - std::countl_zero(range.size()); }

  Map map_;
  std::vector<typename Map::node_type> spare_;
  std::array<std::size_t, 64> counts_{};
  std::uint64_t widths_ = 0;
};

}  // namespace fabric::interposer::check
