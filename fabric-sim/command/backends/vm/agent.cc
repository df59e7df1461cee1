// Process 1 of the guest: runs the host's command, and carries its streams and exit status.

#include <fcntl.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include "base/error.h"
#include "command/backends/vm/frames.h"
#include "command/launch/files.h"
#include "command/launch/memory_file.h"
#include "command/launch/process.h"

namespace fabric::backends::vm {
namespace {

// The driver makes the device only once the host has announced the port, and sends no event here.
Fd open_port() {
  for (;; std::this_thread::sleep_for(std::chrono::milliseconds(10))) {
    for (const std::string& name : launch::list_directory("/sys/class/virtio-ports")) {
      if (Fd port(::open(("/dev/" + name).c_str(), O_RDWR | O_CLOEXEC)); port) return port;
    }
  }
}

// Our end does not block; the command's does.
struct Pipe {
  explicit Pipe(bool we_write) {
    std::array<int, 2> ends{};
    checked(::pipe2(ends.data(), O_CLOEXEC), "cannot make a pipe");
    ours.reset(ends[we_write ? 1 : 0]);
    theirs.reset(ends[we_write ? 0 : 1]);
    ::fcntl(ours.get(), F_SETFL, O_NONBLOCK);
  }
  Fd ours;
  Fd theirs;
};

class Agent {
 public:
  Agent() {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    children_.reset(checked(::signalfd(-1, &signals, SFD_CLOEXEC), "cannot watch for children"));
    sigaddset(&signals, SIGPIPE);
    ::sigprocmask(SIG_BLOCK, &signals, nullptr);
  }

  void serve() {
    host_.send(Tag::kReady);
    while (!status_) step();
    while (pass_on(out_, Tag::kOutput) || pass_on(err_, Tag::kErrors)) {
    }
    ::sync();
    host_.send(Tag::kExit, std::to_string(*status_));
    while (host_.receive()) {  // until the host switches us off
    }
  }

 private:
  void step() {
    std::array<pollfd, 5> watched{{{host_.fd(), POLLIN},
                                   {children_.get(), POLLIN},
                                   {out_.ours.get(), POLLIN},
                                   {err_.ours.get(), POLLIN},
                                   {input_.empty() ? -1 : in_.ours.get(), POLLOUT}}};
    if (::poll(watched.data(), watched.size(), -1) < 0) return;
    if (watched[0].revents != 0) obey(host_.receive().value());
    if (watched[1].revents != 0) reap();
    if (watched[2].revents != 0) pass_on(out_, Tag::kOutput);
    if (watched[3].revents != 0) pass_on(err_, Tag::kErrors);
    if (watched[4].revents != 0) feed();
  }

  void obey(const Frame& frame) {
    switch (frame.tag) {
      case Tag::kVariables: return adopt_variables(unpack(frame.body));
      case Tag::kStart: return start(unpack(frame.body));
      case Tag::kAsk: return answer(unpack(frame.body));
      case Tag::kOutputClosed: return out_.ours.reset();
      case Tag::kInput:
        input_ = frame.body;
        if (input_.empty()) in_.ours.reset();
        return;
      case Tag::kStop:
        if (command_ > 0) ::kill(command_, SIGTERM);
        return;
      default: return;
    }
  }

  static void adopt_variables(const launch::Words& variables) {
    ::clearenv();
    for (const std::string& variable : variables) {
      const std::size_t equals = variable.find('=');
      if (equals != std::string::npos) {
        ::setenv(variable.substr(0, equals).c_str(), &variable[equals + 1], 1);
      }
    }
  }

  void start(const launch::Words& words) {
    if (::chdir(words.at(0).c_str()) != 0) throw_errno("cannot enter " + words[0]);
    keep_cached(words.at(1));
    command_ = launch::spawn({.words = {words.begin() + 1, words.end()},
                              .streams = {in_.theirs.get(), out_.theirs.get(), err_.theirs.get()},
                              .group = 0});
    for (Pipe* pipe : {&in_, &out_, &err_}) pipe->theirs.reset();
  }

  // In a writable share, a file's pages are forgotten whenever nobody has it open. Every process
  // of the run loads these, and QEMU would have to translate them anew each time.
  void keep_cached(const std::string& command) {
    const std::string libraries = command.substr(0, command.rfind('/')) + "/../lib/";
    for (const std::string& file : {command, libraries + "fabric-sim/libfabric-sim-inject.so",
                                    libraries + "libdaplrxe.so.2"}) {
      kept_.emplace_back(::open(file.c_str(), O_RDONLY | O_CLOEXEC));
    }
  }

  void answer(const launch::Words& words) const {
    const launch::MemoryFile out;
    const launch::MemoryFile err;
    const int status = launch::wait_for(
        launch::spawn({.words = words, .streams = {launch::Streams::kNull, out.fd(), err.fd()}}));
    host_.send(Tag::kAnswer, pack({std::to_string(status), out.text(), err.text()}));
  }

  // Every orphan in the guest is ours too.
  void reap() {
    signalfd_siginfo signal{};
    checked(::read(children_.get(), &signal, sizeof signal), "cannot watch for children");
    int status = 0;
    for (pid_t child = 0; (child = ::waitpid(-1, &status, WNOHANG)) > 0;) {
      if (child == command_) status_ = launch::shell_status(status);
    }
  }

  // Whether there was anything.
  bool pass_on(Pipe& pipe, Tag tag) const {
    std::array<char, 1 << 16> buffer;
    const ssize_t size = ::read(pipe.ours.get(), buffer.data(), buffer.size());
    if (size == 0) pipe.ours.reset();
    return size > 0 && host_.send(tag, std::string_view(buffer.data(), size));
  }

  void feed() {
    const ssize_t size = ::write(in_.ours.get(), input_.data(), input_.size());
    if (size < 0) {
      if (errno == EPIPE) input_.clear();  // and by asking for no more, we get no more
      return;
    }
    input_.erase(0, size);
    if (input_.empty()) host_.send(Tag::kInputTaken);
  }

  FrameStream host_{open_port()};
  Fd children_;
  std::vector<Fd> kept_;
  Pipe in_{true};
  Pipe out_{false};
  Pipe err_{false};
  std::string input_;
  pid_t command_ = 0;
  std::optional<int> status_;
};

}  // namespace
}  // namespace fabric::backends::vm

int main() {
  if (::getpid() != 1) {
    std::fputs("This is part of `fabric-sim run --backend vm`, and runs only in its guest.\n",
               stderr);
    return EXIT_FAILURE;
  }
  try {
    fabric::backends::vm::Agent().serve();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "fabric-sim: %s\n", error.what());  // the host shows the console
  }
  return EXIT_FAILURE;
}
