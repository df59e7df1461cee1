#include "command/supervisor/supervisor.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "command/check/collect.h"
#include "command/launch/files.h"
#include "command/launch/linkage.h"
#include "command/launch/status.h"
#include "command/launch/steering.h"
#include "command/stacks/resolver.h"
#include "command/supervisor/board_bell.h"
#include "command/supervisor/causes.h"
#include "command/supervisor/equip.h"
#include "command/supervisor/exits.h"
#include "command/supervisor/grace.h"
#include "command/supervisor/hang.h"
#include "command/supervisor/node_faults.h"
#include "command/supervisor/processes.h"
#include "command/supervisor/roles.h"
#include "command/supervisor/run_files.h"
#include "command/supervisor/trace_monitor.h"
#include "command/supervisor/verify.h"
#include "shared/schedule/calls.h"

namespace fabric::supervisor {
namespace {

using namespace std::chrono_literals;

class Supervisor {
 public:
  Supervisor(const Plan& plan, const Post& post, const board::Run& run,
             std::span<const launch::Node> nodes, Outcome& outcome)
      : plan_(plan),
        post_(post),
        run_(run),
        outcome_(outcome),
        monitor_(run.trace_path(), plan.roles, outcome),
        bell_(run.board()),
        output_(plan.roles, post.streams.err),
        processes_(post.directory, plan.roles),
        roles_(plan.roles, {post, run, nodes, processes_, monitor_, output_, outcome},
               [this] { start_clock(); }),
        exits_(run, processes_, roles_, outcome),
        node_faults_(run, processes_, roles_, [this] { backend_due_ = update_backend(); }),
        pin_clock_(plan.pins, run),
        deadline_(plan.options.timeout ? Clock::now() + *plan.options.timeout : rules::kNever) {}

  void conduct() {
    backend_due_ = update_backend();
    run_roles();
    const bool stuck = outcome_.ending == Ending::kFinished && plan_.options.linger &&
                       outlast(*plan_.options.linger);
    if (plan_.options.exact) end_schedule(run_, outcome_.schedule);
    if (outcome_.ending == Ending::kTimeout) remark_on_overdue_role();
    if (outcome_.ending == Ending::kTimeout || stuck) record_hang(run_, processes_, outcome_);
    node_faults_.stop_clock();
    node_faults_.perform(now());
    exits_.stop_processes(cut_short_);
    if (const auto& stacks = processes_.roster().crash_stacks(); !stacks.empty()) {
      record_crashes(run_, stacks, plan_.backend->root(), outcome_);
    }
    monitor_.catch_up();
    if (plan_.options.check) collect_findings();
    // Whether the event or the end of CMD reached us first must make no difference.
    if (outcome_.ending == Ending::kFinished && monitor_.until_met())
      outcome_.ending = Ending::kUntil;
  }

  // After the back end has finished, which is when netem's last firings are traced.
  void find_causes() {
    monitor_.catch_up();
    record_causes(monitor_.joiner(), run_, outcome_);
  }

  void count_rules() {
    board::RuleTable& table = run_.board().rules();
    for (board::RuleId id = 1; id <= table.size(); ++id) {
      const board::RuleSlot* slot = table.find(id);
      if (slot == nullptr) continue;
      outcome_.rules.push_back({run_.describe(id), slot->matched,
                                node_faults_.struck_nobody(id) ? 0 : slot->fired.load(),
                                id > plan_.settings.given_rules});
    }
  }

 private:
  // In an exact run, this spares the stop that a reading of the clock takes.
  Instant now() const { return run_.board().now(); }

  void run_roles() {
    bool going = true;
    while (going && !roles_.finished() && !monitor_.until_met()) going = serve();
    if (!command_started_) return;
    outcome_.elapsed = now() - *command_started_;
    if (!going) return;
    // Ctrl-C reaches CMD directly, and we may hear of its end before we hear of the key.
    if (outcome_.command && outcome_.command->signal == SIGINT) return interrupt(SIGINT);
    settle();
  }

  // The times in rules count from the start of CMD.
  void start_clock() {
    command_started_ = now();
    run_.board().start_command(*command_started_);
    backend_due_ = update_backend();
  }

  void remark_on_overdue_role() {
    const RoleResult* const overdue = overdue_role(outcome_);
    if (overdue == nullptr) return;
    const std::string who = launch::role_in_words(overdue->role.name);
    outcome_.remarks.push_back(command_started_
                                   ? "the command had ended, and " + who + " had not"
                                   : fmt::format("{} never {}, so CMD was not started", who,
                                                 sign_in_words(overdue->role.ready, true)));
  }

  // The other nodes may have the last packets of CMD still to act on, and a crash or an expected
  // event may come of it. Lets them run until they are idle, or their grace is over.
  void settle() {
    using enum Grace::Activity;
    deadline_ = rules::kNever;
    node_faults_.stop_clock();
    roles_.start_no_more();
    monitor_.catch_up();
    const bool command_ended = roles_.finished();
    if (plan_.options.exact) return settle_exactly(command_ended);
    Grace grace(monitor_.listeners(), !plan_.options.image.empty());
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
      if (now() >= (sure ? grace.end() : grace.limit())) {
        cut_short_ = activity != kIdle;
        return;
      }
      // When all are idle, only a timer of theirs can bring the expected event.
      if (!serve(now() + (all_idle ? 50ms : activity == kSleeping ? 10ms : 2ms))) return;
    }
  }

  // Whether any process is still there after that time.
  bool outlast(Duration length) {
    const Instant end = now() + length;
    while (processes_.may_have_any() && !monitor_.until_met()) {
      if (now() >= end) return true;
      if (!serve(end)) break;
    }
    return false;
  }

  // The scheduler knows when they are idle.
  void settle_exactly(bool command_ended) {
    for (const Instant end = now() + 2s; !schedule::ask(schedule::Request::kIdle);) {
      monitor_.catch_up();
      cut_short_ = now() >= end;
      if (cut_short_ || (!command_ended && monitor_.expectations_met()) || !serve(end)) return;
    }
  }

  // With nothing of ours to come either. News that we have not read may yet start a role.
  bool is_deadlocked() {
    using enum schedule::Request;
    return plan_.options.exact && !behind_ && schedule::ask(kIdle) && !sleep_until(now()) &&
           schedule::ask(kStuck);
  }

  // Waits for anything to happen, and deals with it. False if that ends the run.
  bool serve(Instant latest = rules::kNever) {
    roles_.advance();
    if (outcome_.ending == Ending::kNoServer) return false;
    const Instant node_due = node_faults_.perform(now());
    latest = std::min({latest, roles_.next_due(), pin_clock_.perform(now())});
    latest = std::min({latest, backend_due_, node_due});
    if (latest == rules::kNever && is_deadlocked()) {
      outcome_.ending = Ending::kTimeout;
      outcome_.schedule.deadlock = true;
      return false;
    }
    // Nothing wakes us for may_wait_in_vain(). A virtual clock passes many seconds in one.
    latest = std::min({latest, deadline_, now() + (plan_.options.exact ? 60s : 1s)});
    sleep_until(behind_ ? now() : latest);
    output_.clear();

    if (!take_requests() || may_wait_in_vain()) return false;
    exits_.collect();
    // A few at a time: a busy program writes records faster than we read them.
    constexpr std::size_t kRecordsAtOnce = 64;
    behind_ = monitor_.fd() >= 0 && !monitor_.catch_up(kRecordsAtOnce);
    if (bell_.take() || now() >= backend_due_) backend_due_ = update_backend();
    if (now() < deadline_ || roles_.finished() || monitor_.until_met()) return true;
    outcome_.ending = Ending::kTimeout;
    return false;
  }

  // The event that we wait for may be one that the trace could not take. keep_files() tells why.
  bool may_wait_in_vain() const {
    const bool waiting = !roles_.command_runs() || !plan_.options.until.empty();
    return waiting && run_.board().trace_budget().error != 0;
  }

  // True if there is news.
  bool sleep_until(Instant when) {
    std::array<pollfd, 6> sources{{{post_.channel, POLLIN},
                                   {post_.signals.fd(), POLLIN},
                                   {monitor_.fd(), POLLIN},
                                   {bell_.fd(), POLLIN},
                                   {output_.fd(), POLLIN},
                                   {processes_.roster().fd(), POLLIN}}};
    launch::await_any(sources, when);
    return std::ranges::any_of(sources, &pollfd::revents);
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
      const bool first = now() - 1s > last_keyboard_;
      if (!keyboard || !first || !roles_.command_runs()) {
        interrupt(keyboard ? SIGINT : *request);
        return false;
      }
      last_keyboard_ = now();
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

  Instant update_backend() { return plan_.backend->update(run_, now()).value_or(rules::kNever); }

  const Plan& plan_;
  const Post& post_;
  const board::Run& run_;
  Outcome& outcome_;
  TraceMonitor monitor_;
  BoardBell bell_;
  RoleOutput output_;  // outlives the processes
  Processes processes_;
  Roles roles_;
  Exits exits_;
  NodeFaults node_faults_;
  PinClock pin_clock_;
  Instant deadline_;
  std::optional<Instant> command_started_;
  Instant backend_due_ = rules::kNever;
  Instant last_keyboard_ = Instant::min();
  bool cut_short_ = false;  // the grace ended while a process was at work
  bool behind_ = false;     // with the trace
};

void check_programs(const Plan& plan, const launch::Node& node, Outcome& outcome) {
  for (const launch::Role& role : plan.roles) {
    // Of a script, the first word is the one that we can be sure is a program.
    const std::string& script = role.command.back();
    const std::string program =
        role.name == launch::kCommandRole ? role.command[0] : script.substr(0, script.find(' '));
    if (auto warning = launch::check_linkage(node, program)) outcome.remarks.push_back(*warning);
  }
}

}  // namespace

void supervise(const Plan& plan, const Post& post, Outcome& outcome) {
  std::vector<launch::Node> nodes = plan.backend->set_up(post.directory);
  check_programs(plan, nodes.at(0), outcome);
  const std::unique_ptr<board::Run> run = make_board(plan, nodes, post.directory);
  equip_nodes(nodes, plan.options, post.directory);
  if (post.scheduler != nullptr) {
    post.scheduler->join();
    run->allow_unseen_calls();
  }

  Supervisor supervisor(plan, post, *run, nodes, outcome);
  supervisor.conduct();

  for (std::string& remark : plan.backend->finish(*run)) {
    outcome.remarks.push_back(std::move(remark));
  }
  supervisor.count_rules();
  supervisor.find_causes();
  // A container gets none of our environment.
  if (plan.options.image.empty()) outcome.environment = launch::steering_variables();
  verify(post, outcome);
  outcome.status = exit_status(outcome);
  keep_files(plan.options, *run, outcome);
}

}  // namespace fabric::supervisor
