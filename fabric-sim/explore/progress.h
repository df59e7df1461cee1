// A progress bar with a time estimate on a terminal; elsewhere, a line now and then.
#pragma once

#include <string>

#include "base/clock.h"

namespace fabric::explore {

class Progress {
 public:
  // Writes to standard error. What was done before now does not count towards the pace.
  Progress(std::size_t done, std::size_t total);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();  // clears the bar

  void show(std::size_t done, std::size_t findings);

 private:
  std::string estimate(std::size_t done) const;

  std::size_t done_before_;
  std::size_t total_;
  bool terminal_;
  Instant started_ = Clock::now();
  Instant shown_ = started_;
};

}  // namespace fabric::explore
