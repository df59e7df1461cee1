#include "command/stacks/scheduled.h"

#include <sys/uio.h>
#include <sys/user.h>

#include <array>

#include "shared/schedule/calls.h"

namespace fabric::stacks {
namespace {

bool read_word(Dwfl* session, Dwarf_Addr address, Dwarf_Word* word, void* /*data*/) {
  const iovec ours{word, sizeof *word};
  const iovec theirs{reinterpret_cast<void*>(address), sizeof *word};
  return ::process_vm_readv(dwfl_pid(session), &ours, 1, &theirs, 1, 0) == sizeof *word;
}

bool give_registers([[maybe_unused]] Dwfl_Thread* thread, void* /*data*/) {
#ifdef __x86_64__
  user_regs_struct r{};
  if (!schedule::ask(schedule::Request::kRegisters, long{dwfl_thread_tid(thread)}, &r))
    return false;
  const std::array<Dwarf_Word, 17> in_dwarf_order{r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi,
                                                  r.rbp, r.rsp, r.r8,  r.r9,  r.r10, r.r11,
                                                  r.r12, r.r13, r.r14, r.r15, r.rip};
  return dwfl_thread_state_registers(thread, 0, in_dwarf_order.size(), in_dwarf_order.data());
#else
  return false;
#endif
}

}  // namespace

void attach_through_scheduler(Dwfl* session, pid_t process) {
  static constexpr Dwfl_Thread_Callbacks kCallbacks{
      .next_thread = [](Dwfl*, void*, void**) { return 0; },
      .get_thread = [](Dwfl*, pid_t, void*, void**) { return true; },
      .memory_read = read_word,
      .set_initial_registers = give_registers};
  dwfl_attach_state(session, nullptr, process, &kCallbacks, nullptr);
}

}  // namespace fabric::stacks
