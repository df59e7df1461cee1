// A thread's registers, by their part in a system call, and all else that depends on x86-64.
#pragma once

#include <sys/user.h>

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace fabric::scheduler {

using Address = std::uint64_t;

struct Registers : user_regs_struct {
  static constexpr long kNoCall = -1;

  long call() const { return static_cast<long>(orig_rax); }
  void set_call(long number) { orig_rax = number; }
  std::uint64_t argument(int index) const { return this->*kArguments.at(index); }
  void set_argument(int index, std::uint64_t value) { this->*kArguments.at(index) = value; }
  long result() const { return static_cast<long>(rax); }
  void set_result(long value) { rax = value; }
  Address instruction() const { return rip; }
  Address stack() const { return rsp; }
  Address thread_pointer() const { return fs_base; }

  // At the entry of a call: the kernel skips it, and the thread then makes it again.
  void rewind();

  // If `code`, at the instruction pointer, reads the cycle counter: does that, and passes over it.
  bool emulate_cycle_counter(std::string_view code, std::uint64_t cycles);

  // As gdb's remote protocol orders and sizes them.
  std::string for_gdb() const;

 private:
  static constexpr std::array kArguments{&user_regs_struct::rdi, &user_regs_struct::rsi,
                                         &user_regs_struct::rdx, &user_regs_struct::r10,
                                         &user_regs_struct::r8,  &user_regs_struct::r9};
};

inline constexpr std::string_view kSystemCallCode = "\x0f\x05";
inline constexpr std::string_view kBreakpointCode = "\xcc";
inline constexpr std::size_t kRedZone = 128;  // below the stack pointer, and in use

// The code of a function that only makes this system call.
std::string system_call_stub(long number);

// What gdb expects after Registers::for_gdb().
std::string floating_point_for_gdb(const user_fpregs_struct& state);

template <typename Object>
std::string_view bytes_of(const Object& object) {
  return {reinterpret_cast<const char*>(&object), sizeof object};
}

}  // namespace fabric::scheduler
