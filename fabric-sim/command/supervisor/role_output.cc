#include "command/supervisor/role_output.h"

#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <array>
#include <vector>

#include "base/error.h"
#include "base/unseen.h"
#include "command/launch/files.h"

namespace fabric::supervisor {
namespace {

// A line is passed on unfinished once it is this long.
constexpr std::size_t kLongestOutputLine = 64 << 10;

Fd make_event() {
  return Fd(checked(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "cannot make an eventfd"));
}

// What the pipe holds now. More may never stop coming.
std::string read_present(int pipe) {
  int size = 0;
  ::ioctl(pipe, FIONREAD, &size);
  std::string text(size, '\0');
  text.resize(std::max<ssize_t>(::read(pipe, text.data(), text.size()), 0));
  return text;
}

}  // namespace

RoleOutput::RoleOutput(std::span<const launch::Role> roles, int destination)
    : destination_(destination) {
  std::size_t width = 0;
  for (const launch::Role& role : roles) {
    if (role.output != launch::Role::Output::kLabelled) continue;
    std::array<int, 2> ends{};
    checked(::pipe2(ends.data(), O_CLOEXEC), "cannot make a pipe");
    Pipe& pipe = pipes_[role.name];
    pipe.source = Fd(ends[0]);
    pipe.sink = Fd(ends[1]);
    pipe.sign = role.ready.text;
    width = std::max(width, role.name.size());
  }
  if (pipes_.empty()) return;
  for (auto& [name, pipe] : pipes_)
    pipe.label = name + std::string(width - name.size(), ' ') + " | ";
  news_ = make_event();
  stop_ = make_event();
  thread_ = std::thread([this] { follow(); });
}

RoleOutput::~RoleOutput() {
  if (!thread_.joinable()) return;
  ::eventfd_write(stop_.get(), 1);
  thread_.join();
  for (auto& [name, pipe] : pipes_) pass_on(pipe, true);
}

int RoleOutput::begin(const std::string& role) {
  Pipe& pipe = pipes_.at(role);
  pass_on(pipe, true);
  pipe.printed_sign = false;
  return pipe.sink.get();
}

void RoleOutput::catch_up(const std::string& role) {
  if (const auto found = pipes_.find(role); found != pipes_.end()) pass_on(found->second, false);
}

void RoleOutput::clear() {
  eventfd_t count = 0;
  if (news_) read_unseen(news_.get(), &count, sizeof count);
}

void RoleOutput::follow() {
  std::vector<pollfd> sources{{stop_.get(), POLLIN}};
  for (const auto& [name, pipe] : pipes_) sources.push_back({pipe.source.get(), POLLIN});
  while (sources[0].revents == 0) {
    launch::await_any(sources);
    for (std::size_t i = 1; auto& [name, pipe] : pipes_) {
      if (sources[i++].revents != 0) pass_on(pipe, false);
    }
  }
}

void RoleOutput::pass_on(Pipe& pipe, bool to_the_end) {
  const std::lock_guard lock(reading_);
  pipe.line += read_present(pipe.source.get());
  const bool is_sign =
      !pipe.printed_sign && !pipe.sign.empty() && pipe.line.find(pipe.sign) != std::string::npos;

  std::string labelled;
  std::string_view rest = pipe.line;
  while (!rest.empty()) {
    const std::size_t end = rest.find('\n');
    if (end == std::string_view::npos && !to_the_end && rest.size() < kLongestOutputLine) break;
    labelled.append(pipe.label).append(rest.substr(0, end)).push_back('\n');
    rest.remove_prefix(end == std::string_view::npos ? rest.size() : end + 1);
  }
  pipe.line.erase(0, pipe.line.size() - rest.size());
  try {
    launch::write_all(destination_, labelled, "the output of a role");
  } catch (const std::system_error&) {
    // Nobody reads it any more, as after `| head`. That is no reason to end the run.
  }
  if (!is_sign) return;
  pipe.printed_sign = true;
  ::eventfd_write(news_.get(), 1);
}

}  // namespace fabric::supervisor
