// The words for why something did not cross the link.
#pragma once

#include "device/link/gate.h"
#include "device/link/registry.h"
#include "shared/trace/clue.h"

namespace fabric::engine {

// "127.1.2.3"
std::string text_of(const wire::Gid& ip);

// For a verdict that lost or delayed `what`, such as "packets".
trace::Clue why_not_carried(const board::Run& run, const link::Verdict& verdict,
                            std::string_view what, std::uint32_t from, std::uint32_t to);

// For a process that cannot be reached, and in which that QP was expected.
trace::Clue why_unreachable(link::Registry& registry, link::ProcessId process, wire::QpNumber qp);

}  // namespace fabric::engine
