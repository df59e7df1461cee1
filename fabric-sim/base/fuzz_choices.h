// For fuzz targets: the input, as a series of choices. Past its end, each is zero.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

namespace fabric {

class Choices {
 public:
  explicit Choices(std::span<const std::uint8_t> input) : input_(std::as_bytes(input)) {}

  bool remain() const { return !input_.empty(); }
  std::span<const std::byte> bytes(std::size_t most) {
    const std::span<const std::byte> taken = input_.first(std::min(most, input_.size()));
    input_ = input_.subspan(taken.size());
    return taken;
  }
  std::uint8_t below(unsigned count) {
    return static_cast<std::uint8_t>(remain() ? std::to_integer<unsigned>(bytes(1)[0]) % count : 0);
  }
  std::uint8_t any() { return below(256); }
  template <typename T>
  T one_of(std::initializer_list<T> values) {
    return std::data(values)[below(static_cast<unsigned>(values.size()))];
  }

  // Overwrites a few bytes, and at times changes the size.
  void alter(std::vector<std::byte>& message) {
    const std::size_t at = any() + (message.size() > 256 ? std::size_t{any()} : 0);
    const std::span<const std::byte> patch = bytes(below(9));
    if (below(8) == 7) message.resize(2 * std::size_t{any()});
    for (std::size_t i = 0; i < patch.size() && at + i < message.size(); ++i)
      message[at + i] = patch[i];
  }

 private:
  std::span<const std::byte> input_;
};

}  // namespace fabric
