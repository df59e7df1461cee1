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

Fd find_master(const Task& task, unsigned terminal) {
  std::error_code gone;
  for (const auto& entry : std::filesystem::directory_iterator(task.tracee.proc("fd"), gone)) {
    if (std::filesystem::read_symlink(entry, gone).filename() != "ptmx") continue;
    Fd master = borrow(task, std::stoi(entry.path().filename()));
    unsigned number = 0;
    if (::ioctl(master.get(), TIOCGPTN, &number) == 0 && number == terminal) return master;
  }
  return {};
}

}  // namespace

std::optional<TerminalOutput> TerminalOutput::of_call(Tasks& tasks, const Task& writer) {
  const std::optional<unsigned> terminal = pseudo_terminal(writer);
  if (!terminal) return std::nullopt;
  for (const Task& task : tasks) {
    if (task.tracee.id() != task.process->id) continue;
    if (Fd master = find_master(task, *terminal)) return TerminalOutput(std::move(master));
  }
  return std::nullopt;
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
