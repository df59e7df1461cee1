// What stands in for the kernel in one process: the system calls on our descriptors. Each returns
// as the system call would, with errno set.
#pragma once

#include <string_view>

#include "device/engine/progress.h"
#include "device/engine/refusal.h"
#include "device/uabi/descriptors.h"

namespace fabric::uabi {

class Kernel {
 public:
  // A read of the real descriptor through libc, so that it blocks, is interrupted and is cancelled
  // as the kernel's would be.
  using RealRead = ssize_t (*)(int fd, void* data, std::size_t size);

  // `name` is that of a file in /dev/infiniband.
  static int open(std::string_view name, int flags);
  // These need Descriptors::find(fd).
  static ssize_t write(int fd, wire::Bytes command, RealRead real_read);
  static ssize_t read(int fd, wire::MutableBytes into, RealRead real_read);
  static void note_close(int fd);
  static void note_duplicate(int fd, int duplicate);

  // Lets an acknowledgement that another thread is sending get out, and records the last counts.
  static void before_exit();

  // For a call that a standby must not live through. Returns as `call` does.
  static long without_standby(const std::function<long()>& call);

  // Null until this process has opened a device. It takes no lock, and calls nothing.
  static pinning::PinTable* pins();

  Kernel(const board::Run& run, bool accelerate);
  engine::Progress& progress() { return progress_; }
  bool accelerates() const { return accelerate_; }
  // Throws Refusal unless the descriptor is one of ours, of that kind.
  std::shared_ptr<File> find(int fd, File::Kind kind);

 private:
  static Kernel& instance();
  static Kernel& create();
  // Runs `action(kernel)` under the lock, and turns what it throws into errno and -1.
  template <typename Action>
  static ssize_t enter(Action action);
  // Takes a token from the descriptor and enters, until `take` gives something other than zero.
  template <typename Action>
  static ssize_t wait_for(int fd, RealRead real_read, Action take);
  static ssize_t run_verb(int fd, wire::Bytes command);
  static ssize_t write_control(int fd, File::Kind kind, wire::Bytes command, RealRead real_read);
  static bool is_own_process();
  static void guard_forks();
  File& current(int fd);
  void explain(const engine::Refusal& refusal);

  pinning::PinTable pins_;
  engine::Progress progress_;
  const bool accelerate_;
};

}  // namespace fabric::uabi
