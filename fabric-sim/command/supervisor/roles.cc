#include "command/supervisor/roles.h"

#include <algorithm>
#include <cstdio>
#include <utility>

#include "command/launch/threads.h"
#include "shared/board/role_variables.h"

namespace fabric::supervisor {

using namespace std::chrono_literals;
using launch::Role;
using Sign = launch::Readiness::Sign;

// How long we wait for a role before we say so.
constexpr Duration kSilentWait = 10s;

Roles::Roles(std::span<const Role> roles, const Parts& parts, std::function<void()> before_command)
    : roles_(roles),
      parts_(parts),
      before_command_(std::move(before_command)),
      states_(roles.size()) {
  for (const Role& role : roles.first(roles.size() - 1)) parts_.outcome.roles.push_back({role});
}

void Roles::advance() {
  for (std::size_t i = 0; i < roles_.size() && !closed_; ++i) {
    if (states_[i].stage == Stage::kDue && Clock::now() >= states_[i].due && is_its_turn(i) &&
        parts_.processes.child(i).pid == 0 && !is_dying(roles_[i].node)) {
      start(i);
    }
    if (states_[i].stage == Stage::kStarting) check_readiness(i);
    if (!closed_ && Clock::now() >= states_[i].hint) say_what_is_awaited(i);
  }
}

Instant Roles::next_due() const {
  Instant next = rules::kNever;
  for (std::size_t i = 0; i < roles_.size() && !closed_; ++i) {
    const State& state = states_[i];
    next = std::min(next, state.hint);
    // Nothing tells us when the dying have gone.
    if (state.stage == Stage::kDue && is_its_turn(i)) {
      next = std::min(next, std::max(state.due, Clock::now() + 2ms));
    }
  }
  return next;
}

// At first it follows all the roles before it. A node that comes back waits for no other node.
bool Roles::is_its_turn(std::size_t index) const {
  for (std::size_t i = 0; i < index; ++i) {
    const bool follows = states_[index].starts == 0 || roles_[i].node == roles_[index].node;
    if (follows && states_[i].stage != Stage::kReady) return false;
  }
  return true;
}

// Until they have gone, they hold the node's ports.
bool Roles::is_dying(int node) {
  std::erase_if(dying_[node], [](pid_t pid) { return launch::threads_of(pid).empty(); });
  return !dying_[node].empty();
}

void Roles::start(std::size_t index) {
  const Role& role = roles_[index];
  State& state = states_[index];
  const bool is_command = role.name == launch::kCommandRole;
  const launch::Launch launch = launch_of(role);
  parts_.run.trace().write(
      {.kind = trace::Kind::kStart,
       .node = static_cast<std::uint32_t>(role.node),
       .name = role.name,
       .detail = is_command ? launch::shell_join(role.command) : role.command.back()});
  if (is_command) {
    before_command_();
  } else {
    parts_.outcome.roles[index] = {.role = role, .restarts = state.starts};
  }
  parts_.processes.start(index, launch);
  state = {
      .stage = Stage::kStarting, .starts = state.starts + 1, .hint = Clock::now() + kSilentWait};
}

launch::Launch Roles::launch_of(const Role& role) {
  const Post& post = parts_.post;
  const Role placed = launch::with_addresses(role, roles_, parts_.nodes);
  launch::Node node = parts_.nodes[role.node - 1];
  node.environment[board::kRoleVariable] = role.name;
  launch::Streams streams = post.streams;
  std::optional<pid_t> group = post.foreground;
  if (role.output != Role::Output::kTerminal) {
    // ASan would turn a crash into exit status 1, which from a server counts for nothing.
    node.environment["ASAN_OPTIONS"] += ":abort_on_error=1";
    streams = {launch::Streams::kNull, post.streams.err, post.streams.err};
    group = 0;  // out of reach of Ctrl-C, which may be meant for a debugger
  }
  if (role.output == Role::Output::kLabelled) {
    node.environment.insert({{board::kLabelledVariable, "1"}, {"PYTHONUNBUFFERED", "1"}});
    streams.out = streams.err = parts_.output.begin(role.name);
  }
  launch::Launch launch = launch::launch_on(node, placed.command, placed.environment);
  launch.streams = streams;
  launch.group = group;
  return launch;
}

void Roles::check_readiness(std::size_t index) {
  const Role& role = roles_[index];
  const bool hopeless = !has_given_sign(index) && !may_yet_give_sign(index);
  if (hopeless) parts_.monitor.catch_up();
  if (parts_.processes.child(index).exit) parts_.output.catch_up(role.name);
  if (has_given_sign(index)) {
    states_[index].stage = Stage::kReady;
    if (role.name != launch::kCommandRole) parts_.outcome.roles[index].ready = true;
    states_[index].hint = rules::kNever;
  } else if (hopeless) {
    parts_.outcome.ending = Ending::kNoServer;
    start_no_more();
  }
}

void Roles::say_what_is_awaited(std::size_t index) {
  const Role& role = roles_[index];
  states_[index].hint = rules::kNever;
  const bool starting = states_[index].stage == Stage::kStarting;
  if (!starting && parts_.processes.child(index).pid == 0) return;
  ::dprintf(parts_.post.streams.err, "fabric-sim: still waiting for %s to %s\n",
            launch::role_in_words(role.name).c_str(),
            starting ? sign_in_words(role.ready, false).c_str() : "end");
}

bool Roles::has_given_sign(std::size_t index) const {
  const Role& role = roles_[index];
  const std::optional<Exit>& exit = parts_.processes.child(index).exit;
  switch (role.ready.sign) {
    case Sign::kListens:
      return parts_.monitor.has_listened(role.name, states_[index].starts, role.ready.port);
    case Sign::kPrints: return parts_.output.has_printed_sign(role.name);
    case Sign::kExits: return exit && exit->status == 0;
    case Sign::kNone: break;
  }
  return true;
}

// One that put itself in the background is still to be waited for. It may have gone to any node
// that no earlier role has.
bool Roles::may_yet_give_sign(std::size_t index) const {
  const std::optional<Exit>& exit = parts_.processes.child(index).exit;
  if (!exit || exit->status != 0) return !exit;
  return std::ranges::any_of(parts_.processes.members(), [&](const launch::Member& member) {
    return member.node == roles_[index].node ||
           std::ranges::count(roles_.first(index), member.node, &Role::node) == 0;
  });
}

void Roles::node_killed(int node, const std::set<pid_t>& processes) {
  bool comes_back = false;
  for (std::size_t i = 0; i < roles_.size(); ++i) {
    const Role& role = roles_[i];
    if (role.node != node || !role.restart || states_[i].starts == 0) continue;
    // A restart must not hide a crash, nor repeat work that is done.
    const std::optional<Exit>& exit = parts_.processes.child(i).exit;
    if (crashed(exit) || (role.wait && exit && !exit->injected)) continue;
    states_[i].stage = Stage::kDue;
    states_[i].due = Clock::now() + *role.restart;
    comes_back = true;
  }
  if (!comes_back) return;
  dying_[node].insert(processes.begin(), processes.end());
  dying_[node].merge(launch::find_standbys(parts_.post.directory, node));
}

void Roles::note_exits() {
  const bool command_had_ended = parts_.outcome.command.has_value();
  // CMD first.
  for (std::size_t i = roles_.size(); i-- != 0;) {
    const std::optional<Exit>& exit = parts_.processes.child(i).exit;
    if (!exit || std::exchange(states_[i].exit_noted, true)) continue;
    Outcome& outcome = parts_.outcome;
    (i < outcome.roles.size() ? outcome.roles[i].exit : outcome.command) = exit;
    // It may have crashed by itself just before a rule struck its node.
    if (crashed(exit) && states_[i].stage == Stage::kDue) states_[i].stage = Stage::kStarting;
    parts_.run.trace().write({.kind = trace::Kind::kExit,
                              .node = static_cast<std::uint32_t>(roles_[i].node),
                              .name = roles_[i].name,
                              .value = exit->status});
  }
  if (command_had_ended || !parts_.outcome.command) return;
  for (std::size_t i = 0; i < roles_.size(); ++i) {
    if (roles_[i].wait) states_[i].hint = Clock::now() + kSilentWait;
  }
}

bool Roles::finished() const {
  const std::optional<Exit>& command = parts_.outcome.command;
  if (!command || command->status != 0) return command.has_value();
  for (std::size_t i = 0; i < roles_.size(); ++i) {
    const bool comes_back = states_[i].stage == Stage::kDue;
    if (roles_[i].wait && (comes_back || !parts_.processes.child(i).exit)) return false;
  }
  return true;
}

}  // namespace fabric::supervisor
