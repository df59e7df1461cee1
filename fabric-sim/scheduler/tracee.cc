#include "scheduler/tracee.h"

#include <fcntl.h>

#include <fstream>
#include <sstream>

#include "base/task_stat.h"

namespace fabric::scheduler {
namespace {

Fd open_file(const std::string& path, int access) {
  return Fd(::open(path.c_str(), access | O_CLOEXEC));
}

template <typename Object>
Object fetch(__ptrace_request request, pid_t thread) {
  Object object{};
  ::ptrace(request, thread, nullptr, &object);
  return object;
}

constexpr SignalSet only(int signal) { return SignalSet{1} << (signal - 1); }

SignalSet signals_in(const std::string& status, const std::string& field) {
  const std::size_t at = status.find('\n' + field + ':');
  return at != std::string::npos ? std::strtoull(&status[at + field.size() + 2], nullptr, 16) : 0;
}

}  // namespace

Tracee::Tracee(pid_t id)
    : id_(id),
      stat_(open_file(proc("stat"), O_RDONLY)),
      call_(open_file(proc("syscall"), O_RDONLY)) {}

std::string Tracee::proc(std::string_view file) const {
  const std::string id = std::to_string(id_);
  return "/proc/" + id + "/task/" + id + '/' + std::string(file);
}

Registers Tracee::registers() const { return fetch<Registers>(PTRACE_GETREGS, id_); }

void Tracee::set_registers(const Registers& registers) const {
  ::ptrace(PTRACE_SETREGS, id_, nullptr, &registers);
}

user_fpregs_struct Tracee::floating_point() const {
  return fetch<user_fpregs_struct>(PTRACE_GETFPREGS, id_);
}

pid_t Tracee::event_message() const {
  return static_cast<pid_t>(fetch<unsigned long>(PTRACE_GETEVENTMSG, id_));
}

int Tracee::signal_code() const { return fetch<siginfo_t>(PTRACE_GETSIGINFO, id_).si_code; }

void Tracee::resume(__ptrace_request how, int signal) const {
  ::ptrace(how, id_, nullptr, static_cast<long>(signal));
}

bool Tracee::catches(int signal) const {
  return (signals_in(contents_of(proc("status")), "SigCgt") & only(signal)) != 0;
}

SignalSet Tracee::block_ignored_signals() const {
  constexpr SignalSet kHarmless = only(SIGCHLD) | only(SIGCONT) | only(SIGURG) | only(SIGWINCH);
  const std::string status = contents_of(proc("status"));
  const SignalSet blocked = signals_in(status, "SigBlk");
  set_signal_mask(blocked | (kHarmless & ~signals_in(status, "SigCgt")));
  return blocked;
}

void Tracee::set_signal_mask(SignalSet blocked) const {
  ::ptrace(PTRACE_SETSIGMASK, id_, sizeof blocked, &blocked);
}

bool Tracee::has_signal() const {
  const std::string status = contents_of(proc("status"));
  const SignalSet pending = signals_in(status, "SigPnd") | signals_in(status, "ShdPnd");
  return (pending & ~signals_in(status, "SigBlk")) != 0;
}

bool Tracee::has_signal_to_handle(SignalSet blocked) const {
  const std::string status = contents_of(proc("status"));
  return (signals_in(status, "SigPnd") & signals_in(status, "SigCgt") & ~blocked) != 0;
}

char Tracee::state() const {
  const char state = TaskStat(stat_).state();
  return state != '\0' ? state : 'X';
}

// To read /proc/PID/syscall waits until the thread is off its run queue.
bool Tracee::is_asleep() const {
  char first = 0;
  const bool runs = ::pread(call_.get(), &first, 1, 0) == 1 && first == 'r';
  return !runs && state() == 'S';
}

Memory::Memory(pid_t process)
    : file_(open_file("/proc/" + std::to_string(process) + "/mem", O_RDWR)) {}

std::string Memory::read(Address from, std::size_t size) const {
  std::string bytes(size, '\0');
  bytes.resize(std::max<ssize_t>(::pread(file_.get(), bytes.data(), size, from), 0));
  return bytes;
}

bool Memory::write(Address to, std::string_view bytes) const {
  return ::pwrite(file_.get(), bytes.data(), bytes.size(), to) == std::ssize(bytes);
}

std::string contents_of(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(path, std::ios::binary).rdbuf();
  return text.str();
}

}  // namespace fabric::scheduler
