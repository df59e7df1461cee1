#include "command/report/cast.h"

#include <fmt/core.h>

#include <algorithm>

#include "shared/rules/spelling.h"

namespace fabric::report {
namespace {

bool object_is_qp(const trace::Entry& entry) {
  return entry.object != 0 && ((entry.kind == trace::Kind::kState && entry.name == "qp") ||
                               (entry.kind == trace::Kind::kCompletion && entry.name == "verbs"));
}

}  // namespace

Cast::Cast(std::span<const trace::Entry> entries) {
  constexpr std::size_t kLongestRank = 10;
  for (const trace::Entry& entry : entries) {
    if (entry.kind == trace::Kind::kProgram && entry.name == "opens") {
      const std::string rank = entry.op.empty() ? "" : " rank " + entry.op.substr(0, kLongestRank);
      const std::string& name = programs_[{entry.node, entry.pid}] =
          rules::printable(entry.detail + rank);
      longest_ = std::max(longest_, name.size());
    } else if (entry.conn != 0 && object_is_qp(entry)) {
      std::vector<End>& ends = connections_[entry.conn];
      const End end{entry.node, entry.pid, entry.object};
      if (ends.size() < 2 && std::ranges::count(ends, end) == 0) ends.push_back(end);
    }
  }
}

std::string Cast::program_of(const trace::Entry& entry) const {
  const auto found = programs_.find({entry.node, entry.pid});
  return found != programs_.end() ? found->second : "";
}

std::string Cast::qps_of(const trace::Entry& entry) const {
  std::uint64_t own = object_is_qp(entry) ? entry.object : 0;
  std::string peer;
  if (const auto found = connections_.find(entry.conn); found != connections_.end()) {
    for (const End& end : found->second) {
      if (end.node == entry.node && end.pid == entry.pid && (own == 0 || own == end.qp)) {
        own = end.qp;
      } else {
        peer = fmt::format(" to {:#x} on node {}", end.qp, end.node);
      }
    }
  }
  return own == 0 ? "" : fmt::format("QP {0:#x} ({0}){1}", own, peer);
}

}  // namespace fabric::report
