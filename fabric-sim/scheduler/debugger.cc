#include "scheduler/debugger.h"

#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <filesystem>

#include "base/error.h"
#include "scheduler/packets.h"

namespace fabric::scheduler {
namespace {

constexpr std::size_t kLongestRead = 2000;

// gdb numbers signals in its own way, which for those that we report differs only here.
std::string gdb_signal(int signal) {
  const char number = static_cast<char>(signal == SIGBUS ? 10 : signal);
  return to_hex(std::string_view(&number, 1));
}

// The answer to a read of "...:OFFSET,LENGTH".
std::string part_of(const std::string& whole, std::string_view packet) {
  packet.remove_prefix(packet.rfind(':') + 1);
  const std::size_t offset = std::min<std::size_t>(take_number(packet), whole.size());
  const std::string part = whole.substr(offset, std::min(take_number(packet), kLongestRead));
  return (offset + part.size() < whole.size() ? 'm' : 'l') + part;
}

}  // namespace

Debugger::Debugger(World& world, std::uint64_t start) : world_(world), start_(start) {
  if (start == 0) return;
  std::filesystem::current_path(world.run.directory());  // whose path may be too long for a socket
  sockaddr_un address{.sun_family = AF_UNIX};
  std::string_view(schedule::kDebuggerSocket).copy(address.sun_path, sizeof address.sun_path - 1);
  listener_ = Fd(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  checked(::bind(listener_.get(), reinterpret_cast<sockaddr*>(&address), sizeof address),
          "making a socket for gdb");
  ::listen(listener_.get(), 1);
}

void Debugger::note_hand_over(Task& task) {
  steps_ = 0;
  if (!listener_ || world_.run.board().schedule().hand_overs < start_) return;
  socket_ = Fd(::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
  listener_.reset();
  process_ = task.process;
  viewed_ = stopped_ = task.tracee.id();
  last_stop_ = "T00thread:" + to_hex(stopped_) + ';';
  converse();  // gdb speaks first
}

bool Debugger::takes_signal(Task& task, int signal) {
  const Address place = task.registers.instruction() - kBreakpointCode.size();
  const bool is_ours =
      signal == SIGTRAP && originals_.contains(place) && task.tracee.signal_code() == SI_KERNEL;
  if (is_ours) {
    task.registers.rip = place;
    task.tracee.set_registers(task.registers);
    if (has(task)) {
      stop(task, signal, "swbreak:;");
    } else {
      task.memory().write(place, originals_[place]);
    }
    return true;
  }
  const bool stepped = signal == SIGTRAP && task.stepping;
  const bool crashed = signal == SIGSEGV || signal == SIGBUS || signal == SIGABRT ||
                       signal == SIGILL || signal == SIGFPE || signal == SIGTRAP;
  if (has(task) && crashed) stop(task, signal);
  return stepped;
}

void Debugger::heed_interrupt() {
  char byte = 0;
  if (!process_ || ::recv(socket_.get(), &byte, 1, MSG_DONTWAIT) != 1 || byte != '\x03') return;
  if (Task* const task = thread_named("0")) stop(*task, SIGINT);
}

void Debugger::stop_at_end() {
  Task* const task = thread_named("0");
  if (task == nullptr) return;
  send('O' + to_hex("The run is over, and this process is about to be stopped.\n"));
  stop(*task, 0);
}

void Debugger::note_exec(const Task& task) {
  if (!has(task)) return;
  breakpoints_.clear();
  send('O' + to_hex("The process has started another program, which gdb does not follow.\n"));
  note_end(*process_, 0);
}

void Debugger::note_end(const Process& process, int status) {
  if (&process != process_.get()) return;
  send(WIFEXITED(status) ? 'W' + to_hex(WEXITSTATUS(status)) : 'X' + gdb_signal(WTERMSIG(status)));
  leave();
}

void Debugger::stop(Task& task, int signal, std::string_view reason) {
  viewed_ = stopped_ = task.tracee.id();
  last_stop_ = 'T' + gdb_signal(signal) + "thread:" + to_hex(stopped_) + ';' + std::string(reason);
  send(last_stop_);
  converse();
}

void Debugger::converse() {
  for (Task& task : world_.tasks) task.stepping = false;
  while (process_) {
    if (const std::optional<std::string> packet = take_packet(input_)) {
      ::send(socket_.get(), "+", 1, MSG_NOSIGNAL);
      const std::optional<std::string> reply = reply_to(*packet);
      if (!reply) return;
      send(*reply);
      continue;
    }
    std::array<char, 4096> block{};
    const ssize_t size = ::recv(socket_.get(), block.data(), block.size(), 0);
    if (size <= 0) return leave();
    input_.append(block.data(), size);
  }
}

std::optional<std::string> Debugger::reply_to(std::string_view packet) {
  if (packet.empty()) return "";
  std::string_view rest = packet.substr(1);
  Task* const viewed = world_.tasks.find(viewed_);
  switch (packet[0]) {
    case '?': return last_stop_;
    case 'q': return reply_to_query(packet);
    case 'T': return thread_named(rest) != nullptr ? "OK" : "E01";
    case 'H': {
      const Task* const task = rest.empty() ? nullptr : thread_named(rest.substr(1));
      if (task == nullptr) return "E01";
      const bool any = rest.substr(1) == "0" || rest.substr(1) == "-1";
      (rest[0] == 'g' ? viewed_ : moved_) = any && rest[0] != 'g' ? 0 : task->tracee.id();
      return "OK";
    }
    case 'g':
      if (viewed == nullptr) return "E01";
      return to_hex(viewed->registers.for_gdb() +
                    floating_point_for_gdb(viewed->tracee.floating_point()));
    case 'G':
    case 'M': return "E01";  // It would be another run.
    case 'm': return read_memory(rest);
    case 'Z':
    case 'z': return rest.starts_with("0,") ? set_breakpoint(rest.substr(2), packet[0] == 'Z') : "";
    case 's':
    case 'S':
      if (Task* const task = world_.tasks.find(moved_ != 0 ? moved_ : viewed_))
        task->stepping = true;
      return std::nullopt;
    case 'c':
    case 'C': return std::nullopt;
    case 'k':
    case 'D':
      send("OK");
      leave();
      return std::nullopt;
    default: return "";
  }
}

std::string Debugger::reply_to_query(std::string_view packet) {
  const std::string proc = "/proc/" + std::to_string(process_->id);
  if (packet.starts_with("qSupported"))
    return "PacketSize=1000;swbreak+;qXfer:auxv:read+;qXfer:exec-file:read+";
  if (packet.starts_with("qXfer:auxv:read:")) return part_of(contents_of(proc + "/auxv"), packet);
  if (packet.starts_with("qXfer:exec-file:read:")) {
    std::error_code ignored;
    return part_of(std::filesystem::read_symlink(proc + "/exe", ignored), packet);
  }
  if (packet.starts_with("qAttached")) return "1";
  if (packet == "qC") return "QC" + to_hex(stopped_);
  if (packet == "qsThreadInfo") return "l";
  if (packet != "qfThreadInfo") return "";
  std::string list;
  for (const Task& task : world_.tasks) {
    if (thread_named(to_hex(task.tracee.id())) == &task)
      list += (list.empty() ? 'm' : ',') + to_hex(task.tracee.id());
  }
  return list;
}

std::string Debugger::read_memory(std::string_view range) const {
  const Address start = take_number(range);
  std::string bytes = process_->memory.read(start, std::min(take_number(range), kLongestRead));
  for (const Address place : breakpoints_) {
    if (place - start < bytes.size()) bytes[place - start] = originals_.at(place)[0];
  }
  return bytes.empty() ? "E01" : to_hex(bytes);
}

std::string Debugger::set_breakpoint(std::string_view place, bool wanted) {
  const Address address = take_number(place);
  if (wanted == breakpoints_.contains(address)) return "OK";
  if (!wanted) {
    breakpoints_.erase(address);
    process_->memory.write(address, originals_[address]);
    return "OK";
  }
  const std::string original = process_->memory.read(address, kBreakpointCode.size());
  if (original.empty() || !process_->memory.write(address, kBreakpointCode)) return "E01";
  originals_[address] = original;
  breakpoints_.insert(address);
  return "OK";
}

// 0 and -1 stand for any.
Task* Debugger::thread_named(std::string_view id) {
  const auto number = static_cast<pid_t>(take_number(id));
  const auto found = std::ranges::find_if(world_.tasks, [&](const Task& task) {
    return has(task) && task.state < Task::State::kDying &&
           (number == 0 || task.tracee.id() == number);
  });
  return found != world_.tasks.end() ? &*found : nullptr;
}

void Debugger::send(std::string_view payload) {
  const std::string packet = frame_packet(payload);
  ::send(socket_.get(), packet.data(), packet.size(), MSG_NOSIGNAL);
}

void Debugger::leave() {
  for (const Address place : std::exchange(breakpoints_, {})) {
    process_->memory.write(place, originals_[place]);
  }
  for (Task& task : world_.tasks) task.stepping = false;
  process_.reset();  // The socket stays open, for gdb's last acknowledgement.
}

}  // namespace fabric::scheduler
