#include "command/sweep/progress_bar.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

namespace fabric::sweep {
namespace {

constexpr const char* kClearLine = "\r\033[K";
constexpr std::size_t kBarWidth = 24;

}  // namespace

ProgressBar::ProgressBar(std::size_t done, std::size_t total)
    : done_before_(done), total_(total), terminal_(::isatty(STDERR_FILENO) != 0) {}

ProgressBar::~ProgressBar() {
  if (terminal_) std::fputs(kClearLine, stderr);
}

void ProgressBar::show(std::size_t done, std::size_t findings) {
  using namespace std::chrono_literals;
  if (Clock::now() - shown_ < (terminal_ ? 100ms : 10'000ms)) return;
  shown_ = Clock::now();
  const std::string text = fmt::format("{}/{} trials, {} finding{}{}", done, total_, findings,
                                       findings == 1 ? "" : "s", estimate(done));
  if (terminal_) {
    const std::string bar(done * kBarWidth / std::max<std::size_t>(total_, 1), '#');
    fmt::print(stderr, "{}[{:-<{}}] {}", kClearLine, bar, kBarWidth, text);
  } else {
    fmt::print(stderr, "fabric-sim: {}\n", text);
  }
}

std::string ProgressBar::estimate(std::size_t done) const {
  if (done <= done_before_) return "";
  const auto each = (Clock::now() - started_) / static_cast<Duration::rep>(done - done_before_);
  const auto seconds =
      std::chrono::ceil<std::chrono::seconds>(each * static_cast<Duration::rep>(total_ - done));
  return seconds.count() < 120 ? fmt::format(", about {} s left", seconds.count())
                               : fmt::format(", about {} min left", seconds.count() / 60);
}

}  // namespace fabric::sweep
