// What an outcome amounts to: who is to blame, and the exit status.
#include <algorithm>

#include "command/launch/status.h"
#include "command/supervisor/outcome.h"
#include "shared/board/process_notice.h"

namespace fabric::supervisor {
namespace {

template <typename Test>
const RoleResult* first_role(const Outcome& outcome, Test test) {
  const auto found = std::ranges::find_if(outcome.roles, test);
  return found != outcome.roles.end() ? &*found : nullptr;
}

bool never_ran(const std::optional<Exit>& exit) {
  return exit && (exit->status == launch::kCannotExecute || exit->status == launch::kNotFound);
}

}  // namespace

const RoleResult* failed_role(const Outcome& outcome) {
  return first_role(outcome, [&](const RoleResult& result) {
    if (!result.exit) return false;
    if (outcome.ending == Ending::kNoServer) return !result.ready;
    // Of a role that gives no sign, this is all that shows a mistake in its command.
    const bool unseen = result.role.ready.sign == launch::Readiness::Sign::kNone;
    return (result.role.wait && result.exit->status != 0) || (unseen && never_ran(result.exit));
  });
}

const RoleResult* overdue_role(const Outcome& outcome) {
  const bool command_started = outcome.elapsed != Duration::zero();
  return first_role(outcome, [&](const RoleResult& result) {
    if (!command_started) return !result.ready;
    return outcome.command && result.role.wait && (!result.exit || result.exit->injected);
  });
}

int exit_status(const Outcome& outcome) {
  if (outcome.ending == Ending::kInterrupted) return outcome.status;
  if (check::count_errors(outcome.findings) != 0) return launch::kMisused;
  if (outcome.ending == Ending::kTimeout) return launch::kTimedOut;
  const RoleResult* const failed = failed_role(outcome);
  const Exit role = failed != nullptr ? failed->exit.value_or(Exit{}) : Exit{};
  const Exit command = outcome.command.value_or(Exit{});
  if (never_ran(command)) return command.status;
  if (never_ran(role)) return role.status;
  if (!shortfalls(outcome).empty()) return launch::kUnmet;
  const int own = command.status != 0 ? command.status : role.status;
  if (own != 0 && outcome.ending != Ending::kUntil) return own;
  // A run in which anything crashed has not passed.
  const bool crash = board::is_crash(command.signal) || !unexpected_crashes(outcome).empty();
  return crash ? launch::kUnmet : 0;
}

}  // namespace fabric::supervisor
