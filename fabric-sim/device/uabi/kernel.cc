#include "device/uabi/kernel.h"

#include <fcntl.h>
#include <pthread.h>

#include <cstdlib>

#include "base/hints.h"
#include "base/thread.h"
#include "device/link/complaint.h"
#include "device/uabi/cm_file.h"
#include "device/uabi/context.h"
#include "shared/rules/names.h"

namespace fabric::uabi {
namespace {

constinit std::atomic<Kernel*> the_kernel = nullptr;
constinit OwnedLock creation;
constinit std::atomic<bool> locked_for_fork = false;
constinit std::atomic<pid_t> owner = 0;

template <typename Events>
ssize_t read_event(File& file, wire::MutableBytes into) {
  const auto event = static_cast<Events&>(file).take();
  if (!event) return 0;
  std::memcpy(into.data(), &*event, sizeof *event);
  return sizeof *event;
}

}  // namespace

Kernel::Kernel(const board::Run& run, bool accelerate) : progress_(run), accelerate_(accelerate) {}

Kernel& Kernel::instance() {
  Kernel* kernel = the_kernel.load(std::memory_order_acquire);
  return kernel != nullptr ? *kernel : create();
}

FABRIC_RARE Kernel& Kernel::create() {
  const Uncancellable uncancellable;
  guard_forks();
  const std::lock_guard lock(creation);
  if (the_kernel == nullptr) {
    const board::Run* run = board::Run::current();
    require(run != nullptr, ENODEV);
    const char* hook = std::getenv("FABRIC_POLL_HOOK");
    the_kernel = new Kernel(*run, hook == nullptr || std::string_view(hook) != "0");
    owner = ::getpid();
  }
  return *the_kernel;
}

// The child starts without a kernel, and gets one of its own, with its own slot, if it needs one.
void Kernel::guard_forks() {
  const auto before = [] {
    creation.lock();
    Kernel* kernel = the_kernel;
    locked_for_fork = kernel != nullptr && !kernel->progress_.is_interrupted();
    if (locked_for_fork) kernel->progress_.lock();
  };
  const auto in_parent = [] {
    if (locked_for_fork.exchange(false)) the_kernel.load()->progress_.unlock();
    creation.unlock();
  };
  const auto in_child = [] {
    if (Kernel* kernel = the_kernel.exchange(nullptr)) kernel->progress_.abandon();
    locked_for_fork = false;
    Descriptors::after_fork();
    owner = ::getpid();
    creation.unlock();
  };
  [[maybe_unused]] static const int once = ::pthread_atfork(before, in_parent, in_child);
}

// The child of vfork shares our memory but not our descriptors: what it closes is still open here.
bool Kernel::is_own_process() { return ::getpid() == owner; }

// In the child of a fork, other libraries' handlers may run before ours, and use malloc.
pinning::PinTable* Kernel::pins() {
  Kernel* kernel = the_kernel.load(std::memory_order_acquire);
  return kernel != nullptr && (!locked_for_fork || is_own_process()) ? &kernel->pins_ : nullptr;
}

template <typename Action>
ssize_t Kernel::enter(Action action) {
  int error = errno;
  ssize_t result = -1;
  try {
    Kernel& kernel = instance();
    require(!kernel.progress_.is_interrupted(), EBUSY);
    const engine::Progress::Turn turn(kernel.progress_);
    try {
      result = action(kernel);
    } catch (const Refusal& refusal) {
      kernel.explain(refusal);
      throw;
    }
  } catch (const Refusal& refusal) {
    error = refusal.code;
  } catch (const std::system_error& failure) {
    link::complain(failure);
    error = failure.code().value();
  } catch (const std::bad_alloc&) {
    error = ENOMEM;
  }
  errno = error;
  return result;
}

FABRIC_RARE void Kernel::explain(const Refusal& refusal) {
  if (refusal.why.empty()) return;
  trace::explain_call(progress_.engine().run().trace(), {refusal.cause, refusal.why},
                      rules::name_of(rules::Vocabulary::kErrno, refusal.code));
}

File& Kernel::current(int fd) {
  File* file = Descriptors::find(fd);
  require(file != nullptr, EBADF);
  return Descriptors::is_inherited(*file) ? *Descriptors::renew(*file, *this) : *file;
}

std::shared_ptr<File> Kernel::find(int fd, File::Kind kind) {
  File& file = current(fd);
  require(file.kind() == kind, EBADF);
  return file.shared_from_this();
}

int Kernel::open(std::string_view name, int flags) {
  const Uncancellable uncancellable;
  return static_cast<int>(enter([&](Kernel& kernel) {
    std::shared_ptr<File> file;
    if (name == "rdma_cm") file = std::make_shared<CmFile>(kernel);
    for (std::uint32_t i = 0; i < kernel.progress_.engine().run().settings().devices; ++i) {
      if (name == "uverbs" + std::to_string(i)) file = std::make_shared<Context>(kernel, i);
    }
    require(file != nullptr, ENOENT);
    const int fd = Descriptors::install(file);
    if (flags & O_NONBLOCK) ::syscall(SYS_fcntl, fd, F_SETFL, O_NONBLOCK);
    return fd;
  }));
}

ssize_t Kernel::write(int fd, wire::Bytes command, RealRead real_read) {
  const File::Kind kind = Descriptors::find(fd)->kind();
  if (kind == File::Kind::kVerbs && Context::is_data_path(command)) return run_verb(fd, command);
  return write_control(fd, kind, command, real_read);
}

FABRIC_HOT ssize_t Kernel::run_verb(int fd, wire::Bytes command) {
  return enter([&](Kernel& kernel) {
    File& file = kernel.current(fd);
    require(file.kind() == File::Kind::kVerbs);
    static_cast<Context&>(file).execute(command);
    return std::ssize(command);
  });
}

FABRIC_RARE ssize_t Kernel::write_control(int fd, File::Kind kind, wire::Bytes command,
                                          RealRead real_read) {
  const auto execute = [&](Kernel& kernel) -> ssize_t {
    return static_cast<CmFile&>(*kernel.find(fd, kind)).execute(command) ? std::ssize(command) : 0;
  };
  const bool connects = kind == File::Kind::kConnections;
  if (connects && CmFile::waits_for_event(command)) return wait_for(fd, real_read, execute);
  const Uncancellable uncancellable;
  return connects ? enter(execute) : run_verb(fd, command);
}

ssize_t Kernel::read(int fd, wire::MutableBytes into, RealRead real_read) {
  const File::Kind kind = Descriptors::find(fd)->kind();
  if (kind == File::Kind::kAsyncEvents && into.size() >= sizeof(ib_uverbs_async_event_desc)) {
    return wait_for(fd, real_read, [&](Kernel& kernel) {
      return read_event<AsyncFile>(*kernel.find(fd, kind), into);
    });
  }
  if (kind == File::Kind::kCompletionEvents && into.size() >= sizeof(ib_uverbs_comp_event_desc)) {
    return wait_for(fd, real_read, [&](Kernel& kernel) {
      return read_event<CompletionFile>(*kernel.find(fd, kind), into);
    });
  }
  errno = EINVAL;
  return -1;
}

template <typename Action>
ssize_t Kernel::wait_for(int fd, RealRead real_read, Action take) {
  // After a fork, the first token must not come from the parent's descriptor.
  if (Descriptors::is_inherited(*Descriptors::find(fd)) &&
      enter([&](Kernel& kernel) { return kernel.current(fd).fd(); }) < 0) {
    return -1;
  }
  const bool blocks = (::syscall(SYS_fcntl, fd, F_GETFL) & O_NONBLOCK) == 0;
  for (;;) {
    std::uint64_t token = 0;
    const ssize_t result = real_read(fd, &token, sizeof token) < 0 ? -1 : enter(take);
    // Another thread has closed it. Linux keeps a file for a call that is under way, which sleeps
    // on.
    if (result < 0 && errno == EBADF && blocks) return ::pause();
    if (result != 0) return result;
  }
}

void Kernel::note_close(int fd) {
  if (!is_own_process()) return;
  if (the_kernel == nullptr) {
    // The child of a fork, on its way to exec: it must not be made to join the fabric.
    const std::lock_guard lock(creation);
    return Descriptors::remove(fd);
  }
  const Uncancellable uncancellable;
  enter([&](Kernel& /*kernel*/) {
    Descriptors::remove(fd);
    return 0;
  });
}

void Kernel::note_duplicate(int fd, int duplicate) {
  if (!is_own_process()) return;
  const auto add = [&] {
    if (File* file = Descriptors::find(fd)) Descriptors::add_duplicate(*file, duplicate);
    return 0;
  };
  if (the_kernel != nullptr) {
    enter([&](Kernel& /*kernel*/) { return add(); });
  } else {
    const std::lock_guard lock(creation);
    add();
  }
}

long Kernel::without_standby(const std::function<long()>& call) {
  Kernel* kernel = the_kernel;
  if (kernel == nullptr || !is_own_process() || kernel->progress_.is_interrupted()) return call();
  kernel->progress_.standby().suspend();
  const long result = call();
  const int error = errno;
  kernel->progress_.standby().resume();
  errno = error;
  return result;
}

void Kernel::before_exit() {
  Kernel* kernel = the_kernel;
  if (kernel != nullptr && is_own_process()) kernel->progress_.wind_down();
}

}  // namespace fabric::uabi
