#include "api/boundary.h"

#include <fabric-sim/api.h>

#include <system_error>

namespace fabric::api {
namespace {

thread_local std::string last_error;

int fail(int code, const std::exception& error) {
  last_error = error.what();
  return -code;
}

}  // namespace

int in_run(const std::function<int(const board::Run&)>& body) {
  try {
    const board::Run* const run = board::Run::current();
    if (run == nullptr)
      throw Failure(ENOTCONN,
                    "this program is not in a run; start it with: fabric-sim run -- PROGRAM");
    return body(*run);
  } catch (const Failure& error) {
    return fail(error.code(), error);
  } catch (const std::system_error& error) {
    return fail(error.code().value(), error);
  } catch (const std::invalid_argument& error) {
    return fail(EINVAL, error);
  } catch (const std::length_error& error) {
    return fail(ENOSPC, error);
  } catch (const std::bad_alloc&) {
    last_error = "out of memory";  // short enough to need none
    return -ENOMEM;
  } catch (const std::exception& error) {
    return fail(EIO, error);
  }
}

std::string_view text_argument(const char* text, const char* what) {
  if (text == nullptr) throw Failure(EINVAL, std::string(what) + " is NULL");
  return text;
}

Instant deadline_after(int timeout_ms) {
  return timeout_ms < 0 ? faults::kNever : Clock::now() + std::chrono::milliseconds(timeout_ms);
}

}  // namespace fabric::api

const char* fabric_sim_error() { return fabric::api::last_error.c_str(); }
