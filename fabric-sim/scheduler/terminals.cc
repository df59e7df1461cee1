#include "scheduler/terminals.h"

#include <sys/ioctl.h>
#include <termios.h>

#include <algorithm>
#include <filesystem>

#include "scheduler/descriptors.h"
#include "scheduler/real_time.h"

namespace fabric::scheduler {
namespace {

// The master takes no more until it is read.
constexpr long kMostUnread = 4095;
// For output that the terminal's settings shorten or discard.
constexpr Duration kLongestDelivery = std::chrono::milliseconds(200);

bool is_master(const Fd& file, unsigned terminal) {
  unsigned number = 0;
  return ::ioctl(file.get(), TIOCGPTN, &number) == 0 && number == terminal;
}

Fd find_master(const Task& task, unsigned terminal) {
  std::error_code gone;
  for (const auto& entry : std::filesystem::directory_iterator(task.tracee.proc("fd"), gone)) {
    if (std::filesystem::read_symlink(entry, gone).filename() != "ptmx") continue;
    Fd master = borrow(task, std::stoi(entry.path().filename()));
    if (is_master(master, terminal)) return master;
  }
  return {};
}

}  // namespace

std::optional<TerminalOutput> TerminalOutput::of_call(Tasks& tasks, const Task& writer) {
  const std::optional<unsigned> terminal = pseudo_terminal(writer);
  if (!terminal) return std::nullopt;
  for (const Task& task : tasks) {
    if (task.tracee.id() != task.process->id) continue;
    if (Fd master = find_master(task, *terminal))
      return TerminalOutput(*terminal, std::move(master));
  }
  return std::nullopt;
}

bool TerminalOutput::is_read_by(const Task& task) const {
  return task.call().kind == SystemCall::Kind::kRead &&
         is_master(borrow(task, static_cast<int>(task.registers.argument(0))), terminal_);
}

long TerminalOutput::unread() const {
  int count = 0;
  ::ioctl(master_.get(), FIONREAD, &count);
  return count;
}

void TerminalOutput::await(const Task& writer) const {
  long coming = std::clamp(writer.tracee.registers().result(), 0L, kMostUnread);
  termios modes{};
  if (writer.registers.call() == SYS_write && ::tcgetattr(master_.get(), &modes) == 0 &&
      (~modes.c_oflag & (OPOST | ONLCR)) == 0)
    coming += std::ranges::count(writer.memory().read(writer.registers.argument(1), coming), '\n');
  const Instant end = real_time() + kLongestDelivery;
  while (unread() < std::min(before_ + coming, kMostUnread) && real_time() < end) ::usleep(20);
}

}  // namespace fabric::scheduler
