#include "command/supervisor/supervisor.h"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <poll.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <utility>

#include "command/launch/files.h"
#include "command/launch/linkage.h"
#include "command/launch/status.h"
#include "command/supervisor/board_bell.h"
#include "command/supervisor/equip.h"
#include "command/supervisor/hang.h"
#include "command/supervisor/node_faults.h"
#include "command/supervisor/processes.h"
#include "command/supervisor/trace_monitor.h"
#include "shared/rules/language.h"

namespace fabric::supervisor {
namespace {

using namespace std::chrono_literals;

class Supervisor {
 public:
  Supervisor(const Plan& plan, const Post& post, const board::Run& run, Outcome& outcome)
      : plan_(plan),
        post_(post),
        run_(run),
        outcome_(outcome),
        monitor_(run.trace_path(), outcome),
        bell_(run.board()),
        processes_(post.directory),
        node_faults_(run, processes_, [this] { backend_due_ = update_backend(); }),
        deadline_(plan.options.timeout ? Clock::now() + *plan.options.timeout : rules::kNever) {}

  void conduct(const std::vector<launch::Node>& nodes) {
    backend_due_ = update_backend();
    if (plan_.options.server.empty() || start_server(nodes.at(1))) run_command(nodes.at(0));
    if (outcome_.ending == Ending::kTimeout && processes_.command().pid == 0) {
      outcome_.remarks.emplace_back("the server never listened, so CMD was not started");
    }
    if (outcome_.ending == Ending::kTimeout) record_hang(run_);
    processes_.stop_all();
    note_exits();
    monitor_.catch_up();
    // Whether the event or the end of CMD reached us first must make no difference.
    if (outcome_.ending == Ending::kFinished && monitor_.until_met())
      outcome_.ending = Ending::kUntil;
  }

 private:
  // False if the run is over before the server listens.
  bool start_server(launch::Node node) {
    // ASan would turn a crash into exit status 1, which from a server counts for nothing.
    node.environment["ASAN_OPTIONS"] += ":abort_on_error=1";
    const std::string& script = plan_.options.server;
    launch::Launch launch = launch::launch_on(node, {"/bin/sh", "-c", script});
    launch.streams = {launch::Streams::kNull, post_.streams.err, post_.streams.err};
    launch.group = 0;  // out of reach of Ctrl-C, which may be meant for a debugger
    note_start("server", node, script);
    processes_.start_server(launch);

    for (Instant hint = Clock::now() + 10s; !monitor_.heard_listener() && !monitor_.until_met();) {
      if (!serve(hint)) return false;
      // One that put itself in the background is still to be waited for.
      const auto& exit = processes_.server().exit;
      if (exit && (exit->status != 0 || processes_.members().empty())) {
        monitor_.catch_up();
        if (monitor_.heard_listener()) break;
        outcome_.ending = Ending::kNoServer;
        return false;
      }
      if (Clock::now() < hint) continue;
      ::dprintf(post_.streams.err, "fabric-sim: still waiting for the server to listen\n");
      hint = rules::kNever;
    }
    return monitor_.heard_listener();
  }

  void run_command(const launch::Node& node) {
    launch::Launch launch = launch::launch_on(node, plan_.options.command);
    launch.streams = post_.streams;
    launch.group = post_.foreground;
    note_start("command", node, launch::shell_join(plan_.options.command));
    const Instant started = Clock::now();
    run_.board().start_command(started);
    backend_due_ = update_backend();
    processes_.start_command(launch);

    bool going = true;
    while (going && !processes_.command().exit && !monitor_.until_met()) going = serve();
    outcome_.elapsed = Clock::now() - started;
    if (!going) return;
    // Ctrl-C reaches CMD directly, and we may hear of its end before we hear of the key.
    const auto& exit = processes_.command().exit;
    if (exit && exit->signal == SIGINT) return interrupt(SIGINT);
    settle();
  }

  // The other nodes may have the last packets of CMD still to act on, and a crash or an expected
  // event may come of it. Lets them run until they are idle, or for a short while if they spin.
  void settle() {
    deadline_ = rules::kNever;
    ending_ = true;
    const bool command_ended = processes_.command().exit.has_value();
    // A search of /proc is dear, so it is made only to confirm that the known ones are all.
    std::vector<launch::Member> known = processes_.children();
    bool was_idle = known.empty();
    for (const Instant end = Clock::now() + 1s; Clock::now() < end && processes_.may_have_any();) {
      monitor_.catch_up();
      if (!command_ended && monitor_.expectations_met()) return;
      const bool idle = std::ranges::none_of(known, launch::is_busy, &launch::Member::pid);
      Duration pause = 2ms;
      if (std::exchange(was_idle, idle) && idle) {
        const std::vector<launch::Member> watched = std::exchange(known, processes_.members());
        if (known.empty()) return;
        was_idle =
            std::ranges::includes(watched, known, {}, &launch::Member::pid, &launch::Member::pid);
        if (was_idle && monitor_.expectations_met()) return;
        if (was_idle) pause = 50ms;  // only a timer of theirs can bring the event now
      }
      if (!serve(Clock::now() + pause)) return;
    }
  }

  // Waits for anything to happen, and deals with it. False if that ends the run.
  bool serve(Instant latest = rules::kNever) {
    const Instant node_due = ending_ ? rules::kNever : node_faults_.perform(Clock::now());
    latest = std::min(latest, Clock::now() + 1s);  // nothing wakes us for may_wait_in_vain()
    sleep_until(behind_ ? Clock::now() : std::min({latest, deadline_, backend_due_, node_due}));

    if (!take_requests() || may_wait_in_vain()) return false;
    processes_.reap();
    note_exits();
    // A few at a time: a busy program writes records faster than we read them.
    constexpr std::size_t kRecordsAtOnce = 64;
    behind_ = monitor_.fd() >= 0 && !monitor_.catch_up(kRecordsAtOnce);
    if (bell_.take() || Clock::now() >= backend_due_) backend_due_ = update_backend();
    if (Clock::now() < deadline_ || processes_.command().exit || monitor_.until_met()) return true;
    outcome_.ending = Ending::kTimeout;
    return false;
  }

  // The event that we wait for may be one that the trace could not take. keep_files() tells why.
  bool may_wait_in_vain() const {
    const bool waiting = processes_.command().pid == 0 || !plan_.options.until.empty();
    return waiting && run_.board().trace_budget().error != 0;
  }

  void sleep_until(Instant when) {
    std::array<pollfd, 4> sources{{{post_.channel, POLLIN},
                                   {post_.signals.fd(), POLLIN},
                                   {monitor_.fd(), POLLIN},
                                   {bell_.fd(), POLLIN}}};
    const timespec limit = to_timespec(std::clamp<Duration>(when - Clock::now(), 0s, 1h));
    if (::ppoll(sources.data(), sources.size(), &limit, nullptr) < 0 && errno != EINTR) {
      throw_errno("cannot wait for the run");
    }
  }

  // False if one asks for the run to stop.
  bool take_requests() {
    while (const auto signal = post_.signals.take()) {
      if (signal->ssi_signo == SIGCHLD) continue;
      interrupt(static_cast<int>(signal->ssi_signo));
      return false;
    }
    while (const auto request = take_request(post_.channel)) {
      const bool keyboard = *request == kKeyboardRequest;
      const bool first = Clock::now() - 1s > last_keyboard_;
      if (!keyboard || !first || processes_.command().pid == 0) {
        interrupt(keyboard ? SIGINT : *request);
        return false;
      }
      last_keyboard_ = Clock::now();
    }
    return true;
  }

  void interrupt(int signal) {
    outcome_.ending = Ending::kInterrupted;
    outcome_.status = launch::kSignalled + signal;
  }

  Instant update_backend() {
    return plan_.backend->update(run_, Clock::now()).value_or(rules::kNever);
  }

  void note_start(std::string_view role, const launch::Node& node, const std::string& text) {
    run_.trace().write({.kind = trace::Kind::kStart,
                        .node = static_cast<std::uint32_t>(node.number),
                        .name = role,
                        .detail = text});
  }

  void note_exit(std::string_view role, const Child& child, std::optional<Exit>& noted) {
    if (noted || !child.exit) return;
    noted = child.exit;
    run_.trace().write({.kind = trace::Kind::kExit,
                        .node = static_cast<std::uint32_t>(child.node),
                        .name = role,
                        .value = child.exit->status});
  }

  void note_exits() {
    note_exit("command", processes_.command(), outcome_.command);
    note_exit("server", processes_.server(), outcome_.server);
  }

  const Plan& plan_;
  const Post& post_;
  const board::Run& run_;
  Outcome& outcome_;
  TraceMonitor monitor_;
  BoardBell bell_;
  Processes processes_;
  NodeFaults node_faults_;
  Instant deadline_;
  Instant backend_due_ = rules::kNever;
  Instant last_keyboard_ = Instant::min();
  bool ending_ = false;
  bool behind_ = false;  // with the trace
};

void check_programs(const launch::Options& options, const launch::Node& node, Outcome& outcome) {
  // Of the server's script, the first word is the one that we can be sure is a program.
  for (const std::string& program :
       {options.command[0], options.server.substr(0, options.server.find(' '))}) {
    if (auto warning = launch::check_linkage(node, program)) outcome.remarks.push_back(*warning);
  }
}

std::unique_ptr<board::Run> make_board(const Plan& plan, const std::vector<launch::Node>& nodes,
                                       const std::string& directory) {
  board::Settings settings = plan.settings;
  for (const launch::Node& node : nodes) {
    settings.addresses.at(node.number) = ntohl(::inet_addr(node.address.c_str()));
  }
  auto run = board::Run::create(directory, settings);
  run->trace().write({.kind = trace::Kind::kRun,
                      .name = plan.options.backend,
                      .value = static_cast<std::int64_t>(settings.seed)});
  for (const rules::Rule& rule : plan.rules) run->add_rule(rule);
  return run;
}

void count_rules(const Plan& plan, board::RuleTable& table, Outcome& outcome) {
  for (board::RuleId id = 1; id <= table.size(); ++id) {
    const board::RuleSlot* slot = table.find(id);
    if (slot == nullptr) continue;
    outcome.rules.push_back(
        {rules::format_rule(slot->rule), slot->matched, slot->fired, id > plan.rules.size()});
  }
}

void keep_files(const launch::Options& options, const board::Run& run, Outcome& outcome) {
  if (!options.out.empty()) {
    launch::copy_file(run.trace_path(), fmt::format("{}/{}", options.out, trace::kFileName));
  }
  if (!options.pcap.empty()) {
    // The first process to use the link makes the file.
    const std::string capture = run.directory() + "/capture.pcap";
    if (launch::exists(capture)) {
      launch::copy_file(capture, options.pcap);
    } else {
      outcome.remarks.push_back("no program used the fabric, so " + options.pcap + " is empty");
    }
  }
  if (const int error = run.board().trace_budget().error) {
    throw_errno("events were lost: cannot write " + run.trace_path(), error);
  }
}

int exit_status(const Outcome& outcome) {
  if (outcome.ending == Ending::kInterrupted) return outcome.status;
  if (outcome.ending == Ending::kTimeout) return launch::kTimedOut;
  const bool no_server = outcome.ending == Ending::kNoServer;
  const int own = (no_server ? outcome.server : outcome.command).value_or(Exit{}).status;
  if (own == launch::kCannotExecute || own == launch::kNotFound) return own;
  if (!shortfalls(outcome).empty()) return launch::kUnmet;
  return outcome.ending == Ending::kUntil ? 0 : own;
}

}  // namespace

void supervise(const Plan& plan, const Post& post, Outcome& outcome) {
  std::vector<launch::Node> nodes = plan.backend->set_up(post.directory);
  check_programs(plan.options, nodes.at(0), outcome);
  const std::unique_ptr<board::Run> run = make_board(plan, nodes, post.directory);
  equip_nodes(nodes, plan.options, post.directory);

  Supervisor(plan, post, *run, outcome).conduct(nodes);

  for (std::string& remark : plan.backend->finish(*run)) {
    outcome.remarks.push_back(std::move(remark));
  }
  count_rules(plan, run->board().rules(), outcome);
  outcome.status = exit_status(outcome);
  keep_files(plan.options, *run, outcome);
}

}  // namespace fabric::supervisor
