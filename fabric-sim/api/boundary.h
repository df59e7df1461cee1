// The edge of the C API, where exceptions become a negative errno and a message.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

#include "shared/board/run.h"

namespace fabric::api {

class Failure : public std::runtime_error {
 public:
  Failure(int code, const std::string& message) : std::runtime_error(message), code_(code) {}
  int code() const { return code_; }

 private:
  int code_;
};

// Throws outside a run.
const board::Run& own_run();

// Keeps the message for fabric_sim_error(), and gives the negative errno. It needs no memory.
int report(const std::exception& error) noexcept;

// Gives what the body returns, or the negative errno for what it throws.
template <typename Body>
int in_run(Body body) {
  try {
    return body(own_run());
  } catch (const std::exception& error) {
    return report(error);
  }
}

// Throws if the text is null.
std::string_view text_argument(const char* text, const char* what);

Instant deadline_after(int timeout_ms);

}  // namespace fabric::api
