#include "command/backends/vm/relay.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <climits>

#include "base/error.h"
#include "command/backends/child.h"
#include "command/launch/files.h"
#include "command/launch/status.h"

namespace fabric::backends::vm {
namespace {

constexpr auto kTimeToStop = std::chrono::seconds(20);
constexpr auto kTimeToAsk = std::chrono::seconds(5);

std::string question_path(const std::string& directory) { return directory + "/guest.socket"; }

// `use` is bind or connect.
template <typename Use>
Fd question_socket(const std::string& directory, Use use) {
  const std::string path = question_path(directory);
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  Fd socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (!socket || use(socket.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) != 0) {
    throw_errno("cannot use " + path);
  }
  return socket;
}

// A job in the background is stopped if it reads its terminal.
bool may_read(int input) {
  return input >= 0 && (::isatty(input) == 0 || ::tcgetpgrp(input) == ::getpgrp());
}

}  // namespace

Relay::Relay(const FrameStream& guest, const std::string& directory, launch::Streams streams,
             int stop)
    : guest_(guest), streams_(streams), stop_(stop), listener_(question_socket(directory, ::bind)) {
  checked(::listen(listener_.get(), SOMAXCONN), "cannot listen for questions");
}

std::optional<int> Relay::carry(Instant deadline) {
  if (streams_.in == launch::Streams::kNull) read_input();
  bool stopping = false;
  while (!status_ && Clock::now() < deadline) {
    std::array<pollfd, 4> watched{{{guest_.fd(), POLLIN},
                                   {input_wanted_ ? streams_.in : -1, POLLIN},
                                   {asker_ ? -1 : listener_.get(), POLLIN},
                                   {stopping ? -1 : stop_, POLLIN}}};
    if (::poll(watched.data(), watched.size(), poll_timeout(deadline)) <= 0) continue;
    if (watched[0].revents != 0) {
      const auto frame = guest_.receive();
      if (!frame) break;
      take(*frame);
    }
    if (watched[1].revents != 0) read_input();
    if (watched[2].revents != 0) accept_question();
    if (watched[3].revents != 0) {
      stopping = true;
      deadline = Clock::now() + kTimeToStop;
      guest_.send(Tag::kStop);
    }
  }
  if (stopping && !status_) throw Stopped{};
  return status_;
}

void Relay::take(const Frame& frame) {
  switch (frame.tag) {
    case Tag::kInputTaken: input_wanted_ = true; break;
    case Tag::kErrors: show(streams_.err, frame.body); break;
    case Tag::kExit: status_ = std::stoi(frame.body); break;
    case Tag::kOutput:
      if (!show(streams_.out, frame.body)) guest_.send(Tag::kOutputClosed);
      break;
    case Tag::kAnswer:
      if (asker_) asker_->send(frame.tag, frame.body);
      asker_.reset();
      break;
    default: break;
  }
}

void Relay::read_input() {
  std::array<char, 1 << 15> buffer;
  const ssize_t size =
      may_read(streams_.in) ? ::read(streams_.in, buffer.data(), buffer.size()) : 0;
  if (size < 0 && (errno == EINTR || errno == EAGAIN)) return;
  guest_.send(Tag::kInput, std::string_view(buffer.data(), std::max<ssize_t>(size, 0)));
  input_wanted_ = false;
}

// In pieces that cannot block, so that a reader who has stalled does not keep us from stopping.
bool Relay::show(int stream, std::string_view bytes) const {
  while (stream != launch::Streams::kNull && !bytes.empty()) {
    await(stream, POLLOUT, stop_);
    const ssize_t size =
        ::write(stream, bytes.data(), std::min<std::size_t>(bytes.size(), PIPE_BUF));
    if (size < 0 && errno != EINTR && errno != EAGAIN) return false;
    bytes.remove_prefix(std::max<ssize_t>(size, 0));
  }
  return true;
}

void Relay::accept_question() {
  FrameStream asker(Fd(::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)));
  if (asker.fd() < 0 || !await(asker.fd(), POLLIN, -1, Clock::now() + kTimeToAsk)) return;
  if (const auto question = asker.receive()) {
    guest_.send(Tag::kAsk, question->body);
    asker_ = std::move(asker);
  }
}

std::optional<int> ask_guest(const std::string& directory, const launch::Words& command) {
  if (!launch::exists(question_path(directory))) return std::nullopt;
  const FrameStream relay(question_socket(directory, ::connect));
  relay.send(Tag::kAsk, pack(command));
  const auto answer = relay.receive();
  if (!answer) throw launch::Refusal("the run has ended");
  const launch::Words parts = unpack(answer->body);
  launch::write_all(STDOUT_FILENO, parts.at(1), "standard output");
  launch::write_all(STDERR_FILENO, parts.at(2), "standard error");
  return std::stoi(parts[0]);
}

}  // namespace fabric::backends::vm
