#include "command/sweep/reduce.h"

#include <algorithm>
#include <optional>
#include <set>

namespace fabric::sweep {
namespace {

// One of `parts` slices, or all but that slice.
launch::Words slice(const launch::Words& items, std::size_t part, std::size_t parts, bool inside) {
  launch::Words chosen;
  for (std::size_t i = 0; i < items.size(); ++i) {
    if ((i * parts / items.size() == part) == inside) chosen.push_back(items[i]);
  }
  return chosen;
}

}  // namespace

launch::Words reduce(launch::Words items, const std::function<bool(const launch::Words&)>& fails) {
  std::set<launch::Words> asked;
  // What ends a run is most likely among its last faults: keep those first, and drop them last.
  const auto smaller = [&](std::size_t parts, bool inside) -> std::optional<launch::Words> {
    for (std::size_t i = 0; i < parts; ++i) {
      launch::Words candidate = slice(items, inside ? parts - 1 - i : i, parts, inside);
      if (asked.insert(candidate).second && fails(candidate)) return candidate;
    }
    return std::nullopt;
  };

  for (std::size_t parts = 2; items.size() > 1;) {
    parts = std::min(parts, items.size());
    if (auto part = smaller(parts, true)) {
      items = std::move(*part);
      parts = 2;
    } else if (auto rest = smaller(parts, false)) {
      items = std::move(*rest);
      parts = std::max<std::size_t>(parts - 1, 2);
    } else if (parts == items.size()) {
      break;
    } else {
      parts *= 2;
    }
  }
  return items;
}

}  // namespace fabric::sweep
