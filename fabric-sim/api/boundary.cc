#include "api/boundary.h"

#include <fabric-sim/api.h>

#include <array>
#include <cstdio>
#include <system_error>

namespace fabric::api {
namespace {

// Room for the longest rule, and the line that points into it.
constinit thread_local std::array<char, 4096> last_error{};

int errno_for(const std::exception& error) {
  if (const auto* failure = dynamic_cast<const Failure*>(&error)) return failure->code();
  if (const auto* call = dynamic_cast<const std::system_error*>(&error))
    return call->code().value();
  if (dynamic_cast<const std::invalid_argument*>(&error) != nullptr) return EINVAL;
  if (dynamic_cast<const std::length_error*>(&error) != nullptr) return ENOSPC;
  return dynamic_cast<const std::bad_alloc*>(&error) != nullptr ? ENOMEM : EIO;
}

}  // namespace

const board::Run& own_run() {
  if (const board::Run* const run = board::Run::current()) return *run;
  throw Failure(ENOTCONN, "this program is not in a run; start it with: fabric-sim run -- PROGRAM");
}

int report(const std::exception& error) noexcept {
  const int code = errno_for(error);
  std::snprintf(last_error.data(), last_error.size(), "%s",
                code == ENOMEM ? "out of memory" : error.what());
  return -code;
}

std::string_view text_argument(const char* text, const char* what) {
  if (text == nullptr) throw Failure(EINVAL, std::string(what) + " is NULL");
  return text;
}

Instant deadline_after(int timeout_ms) {
  return timeout_ms < 0 ? rules::kNever : Clock::now() + std::chrono::milliseconds(timeout_ms);
}

}  // namespace fabric::api

const char* fabric_sim_error() { return fabric::api::last_error.data(); }
