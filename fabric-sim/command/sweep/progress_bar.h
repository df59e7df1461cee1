// A progress bar with a time estimate on a terminal; elsewhere, a line now and then.
#pragma once

#include <string>

#include "base/clock.h"

namespace fabric::sweep {

class ProgressBar {
 public:
  // Writes to standard error. What was done before now does not count towards the pace.
  ProgressBar(std::size_t done, std::size_t total);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();  // clears the bar

  void show(std::size_t done, std::size_t findings);

 private:
  std::string estimate(std::size_t done) const;

  std::size_t done_before_;
  std::size_t total_;
  bool terminal_;
  Instant started_ = Clock::now();
  Instant shown_ = started_;
};

}  // namespace fabric::sweep
