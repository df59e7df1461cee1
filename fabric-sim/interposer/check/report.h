// A finding on its way into the trace.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "interposer/check/stacks.h"
#include "shared/trace/misuse.h"

namespace fabric::interposer::check {

struct Place {
  std::string_view what;
  const CallStack* stack = nullptr;
};

struct Finding {
  trace::Misuse misuse;
  bool certain = false;
  std::string message;
  std::vector<Place> places;  // the one most at fault comes first
};

void report(const Finding& finding);

}  // namespace fabric::interposer::check
