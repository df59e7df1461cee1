#include "command/stacks/live.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <future>
#include <map>
#include <thread>

#include "base/clock.h"
#include "command/launch/files.h"
#include "command/launch/task_status.h"
#include "command/stacks/scheduled.h"
#include "command/stacks/session.h"
#include "shared/schedule/calls.h"
#include "shared/trace/stack.h"

namespace fabric::stacks {
namespace {

using namespace std::chrono_literals;

std::string why_refused(pid_t thread, int error) {
  const std::string status =
      launch::try_read_file(fmt::format("/proc/{}/status", thread)).value_or("TracerPid:\t0\n");
  if (status.find("TracerPid:\t0\n") == std::string::npos) return "a debugger has it";
  const std::string scope =
      launch::try_read_file("/proc/sys/kernel/yama/ptrace_scope").value_or("0").substr(0, 1);
  return fmt::format("ptrace was refused ({}{})", std::strerror(error),
                     scope == "0" ? "" : "; kernel.yama.ptrace_scope is " + scope);
}

// Whether the thread, which we trace, has halted. It takes no status away from a parent.
bool await_halt(LiveThread& thread, Instant deadline, int& signal) {
  for (;; std::this_thread::sleep_for(200us)) {
    siginfo_t news{};
    constexpr int kOptions = WSTOPPED | WEXITED | WNOHANG | WNOWAIT | __WALL;
    if (::syscall(SYS_waitid, P_PID, thread.id, &news, kOptions, nullptr) != 0) return false;
    // A signal that it was about to take must be handed back. An event of ptrace's has high bits.
    if (news.si_code == CLD_TRAPPED && news.si_status < NSIG) signal = news.si_status;
    if (news.si_pid != 0) return news.si_code == CLD_TRAPPED;
    if (Clock::now() < deadline) continue;
    thread.refusal = "it is stuck in the kernel";
    return false;
  }
}

// A container's files are not at the same paths for us.
int find_file_of_process(Dwfl_Module* module, void** root, const char* name, Dwarf_Addr base,
                         char** path, Elf** elf) {
  const std::string seen = *name == '/' ? *static_cast<std::string*>(*root) + name : name;
  return dwfl_linux_proc_find_elf(module, root, seen.c_str(), base, path, elf);
}

class Unwinder {
 public:
  explicit Unwinder(pid_t thread) : root_(fmt::format("/proc/{}/root", thread)) {
    static constexpr Dwfl_Callbacks kCallbacks{find_file_of_process, find_no_debug_file};
    session_.reset(dwfl_begin(&kCallbacks));
    dwfl_linux_proc_report(session_.get(), thread);
    dwfl_report_end(session_.get(), nullptr, nullptr);
    const auto give_root = [](Dwfl_Module*, void** data, const char*, Dwarf_Addr, void* root) {
      *data = root;
      return int{DWARF_CB_OK};
    };
    dwfl_getmodules(session_.get(), give_root, &root_, 0);
    if (schedule::is_scheduled()) {
      attach_through_scheduler(session_.get(), thread);
    } else {
      dwfl_linux_proc_attach(session_.get(), thread, /*assume_ptrace_stopped=*/true);
    }
  }
  Unwinder(const Unwinder&) = delete;

  std::string stack_of(pid_t thread) const {
    const auto take = [](Dwfl_Frame* frame, void* data) {
      auto& addresses = *static_cast<std::vector<Dwarf_Addr>*>(data);
      Dwarf_Addr address = 0;
      bool interrupted = false;
      if (!dwfl_frame_pc(frame, &address, &interrupted)) return int{DWARF_CB_ABORT};
      addresses.push_back(address - (interrupted ? 0 : 1));
      return int{addresses.size() < trace::Stack::kDepth ? DWARF_CB_OK : DWARF_CB_ABORT};
    };
    std::vector<Dwarf_Addr> addresses;
    dwfl_getthread_frames(session_.get(), thread, take, &addresses);
    trace::StackText text;
    for (const Dwarf_Addr address : addresses) describe(address, text);
    return std::string(text.text());
  }

 private:
  void describe(Dwarf_Addr address, trace::StackText& text) const {
    Dwfl_Module* const module = dwfl_addrmodule(session_.get(), address);
    Dwarf_Addr bias = 0;
    if (dwfl_module_getelf(module, &bias) == nullptr) return text.add("", {}, address);
    const std::string_view name =
        dwfl_module_info(module, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr);
    const unsigned char* build_id = nullptr;
    GElf_Addr where = 0;
    const auto size =
        static_cast<std::size_t>(std::max(dwfl_module_build_id(module, &build_id, &where), 0));
    text.add(name.starts_with("[vdso") ? "[vdso]" : name, {build_id, size}, address - bias);
  }

  std::string root_;
  Session session_{nullptr, dwfl_end};
};

std::vector<LiveThread> seize_threads(std::span<const pid_t> processes) {
  std::vector<LiveThread> threads;
  for (const pid_t pid : processes) {
    for (const std::string& name : launch::list_directory(fmt::format("/proc/{}/task", pid))) {
      LiveThread thread{pid, std::stoi(name)};
      const auto status = launch::task_status("/proc/" + name);
      if (!status || status->state == 'Z') continue;
      if (::ptrace(PTRACE_SEIZE, thread.id, nullptr, nullptr) != 0) {
        if (errno == ESRCH) continue;
        thread.refusal = why_refused(thread.id, errno);
      } else {
        ::ptrace(PTRACE_INTERRUPT, thread.id, nullptr, nullptr);
      }
      threads.push_back(std::move(thread));
    }
  }
  return threads;
}

std::vector<LiveThread> read_stacks(std::span<const pid_t> processes) {
  std::vector<LiveThread> threads = seize_threads(processes);
  std::map<pid_t, Unwinder> unwinders;
  std::map<pid_t, int> halted;  // with the signal that each is due
  const Instant deadline = Clock::now() + 10s;
  for (LiveThread& thread : threads) {
    int signal = 0;
    if (!thread.refusal.empty() || !await_halt(thread, deadline, signal)) continue;
    halted[thread.id] = signal;
    std::erase_if(unwinders, [&](const auto& one) { return one.first != thread.pid; });
    const auto [unwinder, fresh] = unwinders.try_emplace(thread.pid, thread.id);
    thread.stack = unwinder->second.stack_of(thread.id);
    if (thread.stack.empty()) thread.refusal = std::string("libdw says: ") + dwfl_errmsg(-1);
    // For the very thread, so that it cannot run on while another is about to take the signal.
    ::tgkill(thread.pid, thread.id, SIGSTOP);
  }
  for (const auto& [thread, signal] : halted) {
    ::ptrace(PTRACE_DETACH, thread, nullptr, static_cast<long>(signal));
  }
  std::erase_if(threads,
                [](const LiveThread& one) { return one.stack.empty() && one.refusal.empty(); });
  return threads;
}

// They stand still for as long as we run.
std::vector<LiveThread> read_scheduled_stacks(std::span<const pid_t> processes) {
  std::vector<LiveThread> threads;
  for (const pid_t pid : processes) {
    const Unwinder unwinder(pid);
    for (const std::string& name : launch::list_directory(fmt::format("/proc/{}/task", pid))) {
      threads.push_back({pid, std::stoi(name), unwinder.stack_of(std::stoi(name))});
    }
  }
  return threads;
}

}  // namespace

// In a thread of its own, whose end lets go of any that never halted.
std::vector<LiveThread> stacks_of(std::span<const pid_t> processes) {
  if (schedule::is_scheduled()) return read_scheduled_stacks(processes);
  return std::async(std::launch::async, read_stacks, processes).get();
}

}  // namespace fabric::stacks
