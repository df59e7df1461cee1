#include "base/thread.h"

#include <memory>

#include "base/error.h"

namespace fabric {

void start_thread(const char* name, std::function<void()> body) {
  struct Start {
    const char* name;
    std::function<void()> body;
  };
  const auto run = [](void* argument) -> void* {
    const std::unique_ptr<Start> start(static_cast<Start*>(argument));
    ::pthread_setname_np(::pthread_self(), start->name);
    start->body();
    return nullptr;
  };
  auto argument = std::make_unique<Start>(Start{name, std::move(body)});

  // A fault that is blocked would pass over the program's handler.
  const SignalsBlocked inherited({SIGSEGV, SIGBUS});
  pthread_t thread{};
  const int error = ::pthread_create(&thread, nullptr, run, argument.get());
  if (error != 0) throw_errno("starting a thread", error);

  [[maybe_unused]] const Start* now_the_threads = argument.release();
  ::pthread_detach(thread);
}

}  // namespace fabric
