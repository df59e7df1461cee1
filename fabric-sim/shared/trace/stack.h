// A thread's stack as text that outlives its process, for a record's `stack` field:
//
//   /usr/lib/libibverbs.so.1@9f0c51d2+0x1a2b /home/me/client@03e4a7b1+0x11f0 +0x1408
//
// Frames go from the innermost outwards. Each has its module's path, the start of that file's build
// ID, and an address as addr2line takes it. A frame in the same module as the last has only the
// address. A path's blanks, `%`, `@`, `+` and all that is not plain ASCII are written as `%XX`.
//
// Nothing here allocates or makes a hooked call, and errno is kept, so a crash's handler may use
// it.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

namespace fabric::trace {

// Return addresses, innermost first. This is cheap to keep, but means nothing to another process.
struct Stack {
  static constexpr std::size_t kDepth = 64;

  // Takes the caller's. In a signal handler, it goes on through the code that was interrupted.
  void capture();
  std::span<const std::uintptr_t> addresses() const { return {slots.data(), depth}; }

  std::array<std::uintptr_t, kDepth> slots{};
  std::size_t depth = 0;
  std::size_t interrupted = 0;  // the innermost frame that a signal interrupted, if any
};

class StackText {
 public:
  static constexpr std::size_t kCapacity = 1400;  // outer frames that do not fit are left out
  static constexpr std::size_t kBuildIdBytes = 4;

  StackText() = default;

  // Of return addresses in this process. That takes a few system calls for each module.
  explicit StackText(std::span<const std::uintptr_t> addresses) { add(addresses); }
  void add(std::span<const std::uintptr_t> addresses);

  // One frame of any process. `offset` lies within the instruction, and not after it.
  void add(std::string_view module, std::span<const std::uint8_t> build_id, std::uint64_t offset);

  void clear() { size_ = 0, full_ = false; }
  std::string_view text() const { return {bytes_.data(), size_}; }

 private:
  void put(char byte);
  void put_hex(std::uint64_t number, int least_digits);

  std::array<char, kCapacity> bytes_{};
  std::size_t size_ = 0;
  std::size_t last_module_ = 0;  // a hash of its path
  bool full_ = false;
};

}  // namespace fabric::trace
