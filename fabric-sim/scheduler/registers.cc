#include "scheduler/registers.h"

#include <utility>

namespace fabric::scheduler {

void Registers::rewind() {
  rax = std::exchange(orig_rax, kNoCall);
  rip -= kSystemCallCode.size();
}

bool Registers::emulate_cycle_counter(std::string_view code, std::uint64_t cycles) {
  constexpr std::string_view kRdtsc = "\x0f\x31";
  constexpr std::string_view kRdtscp = "\x0f\x01\xf9";
  if (code.starts_with(kRdtscp)) {
    rcx = 0;  // the processor's number
    rip += kRdtscp.size();
  } else if (code.starts_with(kRdtsc)) {
    rip += kRdtsc.size();
  } else {
    return false;
  }
  rax = cycles & 0xffff'ffff;
  rdx = cycles >> 32;
  return true;
}

std::string Registers::for_gdb() const {
  std::string bytes;
  for (const auto wide :
       {rax, rbx, rcx, rdx, rsi, rdi, rbp, rsp, r8, r9, r10, r11, r12, r13, r14, r15, rip}) {
    bytes += bytes_of(wide);
  }
  for (const auto narrow : {eflags, cs, ss, ds, es, fs, gs}) bytes += bytes_of(narrow).substr(0, 4);
  return bytes;
}

std::string floating_point_for_gdb(const user_fpregs_struct& state) {
  std::string bytes;
  for (std::size_t i = 0; i < 8; ++i) bytes += bytes_of(state.st_space).substr(16 * i, 10);
  const std::array<std::uint32_t, 8> control{state.cwd, state.swd};
  return bytes.append(bytes_of(control))
      .append(bytes_of(state.xmm_space))
      .append(bytes_of(state.mxcsr));
}

std::string system_call_stub(long number) {
  return "\xb8" + std::string(bytes_of(static_cast<std::uint32_t>(number)))  // mov $number, %eax
         + std::string(kSystemCallCode) + "\xc3";                            // ret
}

}  // namespace fabric::scheduler
