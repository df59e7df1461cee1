// A run's options once they have been checked: every mistake is found here, before anything starts.
#pragma once

#include <memory>
#include <vector>

#include "backends/backend.h"
#include "board/settings.h"
#include "faults/rule.h"
#include "run/options.h"

namespace fabric::supervisor {

struct Plan {
  run::Options options;      // with a seed
  board::Settings settings;  // without addresses
  std::vector<faults::Rule> rules;

  // One of the two.
  std::unique_ptr<backends::Backend> backend;
  backends::Delegate delegate = nullptr;
};

// Also makes the directory of --out and the file of --pcap, so that a long run is not lost for want
// of them. Throws run::Refusal.
Plan make_plan(run::Options options);

}  // namespace fabric::supervisor
