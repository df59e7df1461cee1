#include "command/supervisor/exits.h"

#include <fmt/core.h>
#include <sys/wait.h>

#include <map>
#include <set>

#include "command/launch/status.h"

namespace fabric::supervisor {

void Exits::collect() {
  processes_.reap();
  note_exits();
}

// A crash that follows our SIGTERM may well come of it, so it is mentioned and is no finding.
void Exits::stop_processes(bool at_work) {
  collect();
  const bool command_ended = outcome_.ending == Ending::kFinished && outcome_.command;
  const std::vector<launch::Member> stopped = processes_.stop_all();
  if (command_ended) name_stopped(stopped, at_work);
  for (const Crash& crash : processes_.roster().take_crashes()) {
    if (processes_.had_ended(crash.pid)) {
      note_crash(crash);
    } else {
      note(crash_in_words(crash) + " while it was being stopped");
    }
  }
  processes_.roster().take_ends();  // which are our own doing
  note_exits();
}

void Exits::name_stopped(const std::vector<launch::Member>& stopped, bool at_work) {
  std::map<int, std::set<std::string>> names;
  for (const launch::Member& member : stopped) {
    if (member.node != 0) names[member.node].insert(processes_.roster().name_of(member));
  }
  for (const auto& [node, own] : names) {
    const std::string list = launch::join({own.begin(), own.end()}, ", ");
    launch::Words roles;
    for (const RoleResult& result : outcome_.roles) {
      if (result.role.node == node && result.role.ready.sign != launch::Readiness::Sign::kExits) {
        roles.push_back(launch::role_in_words(result.role.name));
      }
    }
    if (roles.size() != 1 || node == launch::kCommandNode) {
      note(fmt::format("stopped what was left running on node {}: {}", node, list));
    } else {
      note(fmt::format("stopped {}, which was {}: {}", roles[0], at_work ? "still at work" : "idle",
                       list));
    }
  }
}

void Exits::note(const std::string& text) {
  run_.trace().write({.kind = trace::Kind::kNote, .detail = text});
}

void Exits::note_crash(const Crash& crash) {
  outcome_.crashes.push_back(crash);
  run_.trace().write({.kind = trace::Kind::kExit,
                      .node = static_cast<std::uint32_t>(crash.node),
                      .pid = static_cast<std::uint32_t>(crash.pid),
                      .name = "process",
                      .status = signal_name(crash.signal),
                      .value = launch::kSignalled + crash.signal,
                      .detail = crash.name});
}

void Exits::note_end(const ProgramEnd& end) {
  const bool exited = WIFEXITED(end.wait_status);
  run_.trace().write_detail({.kind = trace::Kind::kProgram,
                             .node = static_cast<std::uint32_t>(end.node),
                             .pid = static_cast<std::uint32_t>(end.pid),
                             .name = "ends",
                             .status = exited ? "" : signal_name(WTERMSIG(end.wait_status)),
                             .value = exited ? WEXITSTATUS(end.wait_status) : 0});
}

// A crash comes first, since CMD may have ended because of it.
void Exits::note_exits() {
  for (const Crash& crash : processes_.roster().take_crashes()) note_crash(crash);
  for (const ProgramEnd& end : processes_.roster().take_ends()) note_end(end);
  roles_.note_exits();
}

}  // namespace fabric::supervisor
