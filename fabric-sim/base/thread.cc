#include "base/thread.h"

#include <memory>

#include "base/error.h"
#include "base/futex.h"

namespace fabric {

void start_thread(const char* name, std::function<void()> body) {
  struct Start {
    const char* name;
    std::function<void()> body;
    std::atomic<std::uint32_t>& begun;
  };
  const auto run = [](void* argument) -> void* {
    const std::unique_ptr<Start> start(static_cast<Start*>(argument));
    ::pthread_setname_np(::pthread_self(), start->name);
    futex_advance(start->begun, 1);
    start->body();
    return nullptr;
  };
  std::atomic<std::uint32_t> begun = 0;
  auto argument = std::make_unique<Start>(Start{name, std::move(body), begun});

  // A fault that is blocked would pass over the program's handler.
  const SignalsBlocked inherited({SIGSEGV, SIGBUS});
  pthread_t thread{};
  const int error = ::pthread_create(&thread, nullptr, run, argument.get());
  if (error != 0) throw_errno("starting a thread", error);

  [[maybe_unused]] const Start* now_the_threads = argument.release();
  ::pthread_detach(thread);
  // AddressSanitizer allocates as a thread begins. A fork meanwhile would leave the child's
  // allocator locked for ever.
  while (begun == 0) futex_wait(begun, 0);
}

}  // namespace fabric
