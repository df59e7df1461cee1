// A run's options once they have been checked: every mistake is found here, before anything starts.
#pragma once

#include <memory>
#include <vector>

#include "command/backends/backend.h"
#include "command/check/suppressions.h"
#include "command/launch/options.h"
#include "command/supervisor/pin_file.h"
#include "shared/board/settings.h"
#include "shared/rules/rule.h"

namespace fabric::supervisor {

struct Plan {
  launch::Options options;   // with a seed
  board::Settings settings;  // without addresses
  std::vector<rules::Rule> rules;
  PinFile pins;
  check::Suppressions suppressions;
  std::vector<launch::Role> roles;  // the last is CMD

  // One of the two.
  std::unique_ptr<backends::Backend> backend;
  backends::Delegate delegate = nullptr;
};

// Also makes the directory of --out and the file of --pcap, so that a long run is not lost for want
// of them. Throws launch::Refusal.
Plan make_plan(launch::Options options);

}  // namespace fabric::supervisor
