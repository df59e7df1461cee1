// The numbers that a selector picks: `3`, `2..5`, `7..`, or a list of those.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>

namespace fabric::rules {

// Both ends included. As constructed, it holds every number.
struct Range {
  static constexpr std::uint32_t kOpen = std::numeric_limits<std::uint32_t>::max();

  std::uint32_t first = 0;
  std::uint32_t last = kOpen;

  constexpr bool has(std::uint64_t number) const {
    return number >= first && (number <= last || last == kOpen);
  }
  constexpr bool everything() const { return first == 0; }
  bool operator==(const Range&) const = default;
};

// In ascending order, with gaps between them. As constructed, it holds every number.
class Ranges {
 public:
  static constexpr std::uint32_t kMost = 8;

  constexpr Ranges() = default;
  constexpr Ranges(std::uint32_t first, std::uint32_t last) : ranges_{Range{first, last}} {}

  // For a range that begins no lower than any so far. False if there is no room for it.
  constexpr bool append(Range range) {
    Range& highest = ranges_[size_ - 1];
    if (range.first <= std::uint64_t{highest.last} + 1) {
      highest.last = std::max(highest.last, range.last);
    } else if (size_ == kMost) {
      return false;
    } else {
      ranges_[size_++] = range;
    }
    return true;
  }

  constexpr const Range* begin() const { return ranges_.data(); }
  constexpr const Range* end() const { return ranges_.data() + size_; }
  constexpr Range front() const { return ranges_[0]; }
  constexpr Range back() const { return ranges_[size_ - 1]; }

  constexpr bool has(std::uint64_t number) const {
    return std::any_of(begin(), end(), [number](Range range) { return range.has(number); });
  }
  constexpr bool everything() const { return front().everything(); }
  constexpr bool is_one_number() const { return front().first == back().last; }
  bool operator==(const Ranges&) const = default;

 private:
  std::uint32_t size_ = 1;
  std::array<Range, kMost> ranges_{};
};

}  // namespace fabric::rules
