// The edge of the C API, where exceptions become a negative errno and a message.
#pragma once

#include <functional>
#include <stdexcept>
#include <string>
#include <string_view>

#include "board/run.h"

namespace fabric::api {

class Failure : public std::runtime_error {
 public:
  Failure(int code, const std::string& message) : std::runtime_error(message), code_(code) {}
  int code() const { return code_; }

 private:
  int code_;
};

// Gives what the body returns, or the negative errno for what it throws.
int in_run(const std::function<int(const board::Run&)>& body);

// Throws if the text is null.
std::string_view text_argument(const char* text, const char* what);

Instant deadline_after(int timeout_ms);

}  // namespace fabric::api
