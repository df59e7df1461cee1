// Remembers which of a QP's sites a rule could select and which not, until the rules change. So
// rules about other connections cost its data path only a few loads.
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
    const auto current = [&](const std::atomic<std::uint64_t>& answers) {
      const std::uint64_t known = answers.load(std::memory_order_relaxed);
      return known >> 32 == generation ? known : generation << 32;
    };
    const std::uint64_t unselected = current(unselected_);
    if ((unselected & bit) != 0) return true;
    const std::uint64_t selected = current(selected_);
    return (selected & bit) == 0 && learn(run, unselected | bit, selected | bit, site_of);
  }

  // For when the QP's connection changes.
  void forget() { unselected_ = selected_ = 0; }

 private:
  template <typename SiteOf>
  [[gnu::noinline]] bool learn(const Run& run, std::uint64_t if_unselected,
                               std::uint64_t if_selected, SiteOf site_of) {
    const rules::Site site = site_of();
    const bool unselected = run.board().rules().lanes_at_any_place(site) == 0;
    (unselected ? unselected_ : selected_) = unselected ? if_unselected : if_selected;
    if (site_of().conn != site.conn) forget();  // another thread has just connected it
    return unselected;
  }

  // The board's generation, and a bit for each kind of site.
  std::atomic<std::uint64_t> unselected_{0};
  std::atomic<std::uint64_t> selected_{0};
};

}  // namespace fabric::board
