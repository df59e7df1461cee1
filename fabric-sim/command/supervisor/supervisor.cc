#include "command/supervisor/supervisor.h"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <map>
#include <utility>

#include "command/check/collect.h"
#include "command/launch/files.h"
#include "command/launch/linkage.h"
#include "command/launch/status.h"
#include "command/stacks/resolver.h"
#include "command/supervisor/board_bell.h"
#include "command/supervisor/equip.h"
#include "command/supervisor/grace.h"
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
    stop_processes();
    monitor_.catch_up();
    if (plan_.options.check) collect_findings();
    // Whether the event or the end of CMD reached us first must make no difference.
    if (outcome_.ending == Ending::kFinished && monitor_.until_met())
      outcome_.ending = Ending::kUntil;
  }

  void count_rules() {
    board::RuleTable& table = run_.board().rules();
    for (board::RuleId id = 1; id <= table.size(); ++id) {
      const board::RuleSlot* slot = table.find(id);
      if (slot == nullptr) continue;
      outcome_.rules.push_back({rules::format_rule(slot->rule), slot->matched,
                                node_faults_.struck_nobody(id) ? 0 : slot->fired.load(),
                                id > plan_.rules.size()});
    }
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
  // event may come of it. Lets them run until they are idle, or their grace is over.
  void settle() {
    using enum Grace::Activity;
    deadline_ = rules::kNever;
    node_faults_.stop_clock();
    monitor_.catch_up();
    const bool command_ended = processes_.command().exit.has_value();
    Grace grace(monitor_.server_listeners(), !plan_.options.image.empty());
    // A search of /proc is dear, so it is made only to confirm that the known ones are all.
    std::vector<launch::Member> known = processes_.children();
    bool was_idle = known.empty();
    while (processes_.may_have_any()) {
      monitor_.catch_up();
      if (!command_ended && monitor_.expectations_met()) return;
      Grace::Activity activity = grace.look_at(known);
      bool all_idle = false;
      if (std::exchange(was_idle, activity == kIdle) && activity == kIdle) {
        const std::vector<launch::Member> watched = std::exchange(known, processes_.members());
        if (known.empty()) return;
        activity = grace.look_at(known);  // the search took time
        was_idle = all_idle =
            activity == kIdle &&
            std::ranges::equal(watched, known, {}, &launch::Member::pid, &launch::Member::pid);
        if (all_idle && monitor_.expectations_met()) return;
      }
      const bool sure = all_idle || activity != kIdle;
      if (Clock::now() >= (sure ? grace.end() : grace.limit())) {
        cut_short_ = activity != kIdle;
        return;
      }
      // When all are idle, only a timer of theirs can bring the expected event.
      if (!serve(Clock::now() + (all_idle ? 50ms : activity == kSleeping ? 10ms : 2ms))) return;
    }
  }

  // A crash that follows our SIGTERM may well come of it, so it is mentioned and is no finding.
  void stop_processes() {
    node_faults_.stop_clock();
    node_faults_.perform(Clock::now());
    processes_.reap();
    note_exits();
    const bool command_ended = outcome_.ending == Ending::kFinished && outcome_.command;
    const std::vector<launch::Member> stopped = processes_.stop_all();
    if (command_ended) name_stopped(stopped);
    for (const Crash& crash : processes_.roster().take_crashes()) {
      if (processes_.had_ended(crash.pid)) {
        note_crash(crash);
      } else {
        note(crash_in_words(crash) + " while it was being stopped");
      }
    }
    note_exits();
  }

  void name_stopped(const std::vector<launch::Member>& stopped) {
    std::map<int, std::set<std::string>> names;
    for (const launch::Member& member : stopped) {
      if (member.node != 0) names[member.node].insert(processes_.roster().name_of(member));
    }
    for (const auto& [node, own] : names) {
      const std::string list = launch::join({own.begin(), own.end()}, ", ");
      if (node != launch::kServerNode || plan_.options.server.empty()) {
        note(fmt::format("stopped what was left running on node {}: {}", node, list));
      } else {
        note(fmt::format("stopped the server, which was {}: {}",
                         cut_short_ ? "still at work" : "idle", list));
      }
    }
  }

  // Waits for anything to happen, and deals with it. False if that ends the run.
  bool serve(Instant latest = rules::kNever) {
    const Instant node_due = node_faults_.perform(Clock::now());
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
    std::array<pollfd, 5> sources{{{post_.channel, POLLIN},
                                   {post_.signals.fd(), POLLIN},
                                   {monitor_.fd(), POLLIN},
                                   {bell_.fd(), POLLIN},
                                   {processes_.roster().fd(), POLLIN}}};
    launch::await_any(sources, when);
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

  void collect_findings() {
    stacks::Resolver resolver;
    const std::string root = monitor_.misuse().empty() ? "" : plan_.backend->root();
    check::Findings findings =
        check::collect(monitor_.misuse(), plan_.suppressions,
                       [&](const auto& place) { return resolver.resolve(place.stack, root); });
    outcome_.findings = std::move(findings.shown);
    outcome_.suppressed = findings.suppressed;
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

  void note(const std::string& text) {
    run_.trace().write({.kind = trace::Kind::kNote, .detail = text});
  }

  void note_crash(const Crash& crash) {
    outcome_.crashes.push_back(crash);
    run_.trace().write({.kind = trace::Kind::kExit,
                        .node = static_cast<std::uint32_t>(crash.node),
                        .pid = static_cast<std::uint32_t>(crash.pid),
                        .name = "process",
                        .status = signal_name(crash.signal),
                        .value = launch::kSignalled + crash.signal,
                        .detail = crash.name});
  }

  // A crash comes first, since CMD may have ended because of it.
  void note_exits() {
    for (const Crash& crash : processes_.roster().take_crashes()) note_crash(crash);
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
  bool cut_short_ = false;  // the grace ended while a process was at work
  bool behind_ = false;     // with the trace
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
  if (check::count_errors(outcome.findings) != 0) return launch::kMisused;
  if (outcome.ending == Ending::kTimeout) return launch::kTimedOut;
  const bool no_server = outcome.ending == Ending::kNoServer;
  const int own = (no_server ? outcome.server : outcome.command).value_or(Exit{}).status;
  if (own == launch::kCannotExecute || own == launch::kNotFound) return own;
  if (!shortfalls(outcome).empty()) return launch::kUnmet;
  if (own != 0 && outcome.ending != Ending::kUntil) return own;
  // A run in which anything crashed has not passed.
  const bool crash = board::is_crash(outcome.command.value_or(Exit{}).signal) ||
                     !unexpected_crashes(outcome).empty();
  return crash ? launch::kUnmet : 0;
}

}  // namespace

void supervise(const Plan& plan, const Post& post, Outcome& outcome) {
  std::vector<launch::Node> nodes = plan.backend->set_up(post.directory);
  check_programs(plan.options, nodes.at(0), outcome);
  const std::unique_ptr<board::Run> run = make_board(plan, nodes, post.directory);
  equip_nodes(nodes, plan.options, post.directory);

  Supervisor supervisor(plan, post, *run, outcome);
  supervisor.conduct(nodes);

  for (std::string& remark : plan.backend->finish(*run)) {
    outcome.remarks.push_back(std::move(remark));
  }
  supervisor.count_rules();
  outcome.status = exit_status(outcome);
  keep_files(plan.options, *run, outcome);
}

}  // namespace fabric::supervisor
