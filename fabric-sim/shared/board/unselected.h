// Remembers which of a QP's sites no rule could select, until the rules change. So rules about
// other connections cost its data path only a few loads.
#pragma once

#include "shared/board/run.h"

namespace fabric::board {

class Unselected {
 public:
  // site_of() describes the site, and is called only if the answer is not known.
  template <typename SiteOf>
  bool has(const Run& run, rules::Point point, rules::Op op, SiteOf site_of) {
    // Packets and completions share a row, since nobody asks about both.
    const unsigned row = point == rules::Point::kPostRecv       ? 1
                         : point == rules::Point::kRemoteAccess ? 2
                                                                : 0;
    const std::uint64_t bit = std::uint64_t{1} << (row * 10 + static_cast<unsigned>(op));
    const std::uint64_t generation = run.board().generation();
    std::uint64_t known = known_.load(std::memory_order_relaxed);
    if (known >> 32 != generation) known = generation << 32;
    return (known & bit) != 0 || learn(run, known | bit, site_of);
  }

  // For when the QP's connection changes.
  void forget() { known_ = 0; }

 private:
  template <typename SiteOf>
  [[gnu::noinline]] bool learn(const Run& run, std::uint64_t known, SiteOf site_of) {
    const rules::Site site = site_of();
    if (run.board().rules().lanes_at_any_place(site) != 0) return false;
    known_ = known;
    if (site_of().conn != site.conn) forget();  // another thread has just connected it
    return true;
  }

  std::atomic<std::uint64_t> known_{0};  // the board's generation, and a bit for each kind of site
};

}  // namespace fabric::board
