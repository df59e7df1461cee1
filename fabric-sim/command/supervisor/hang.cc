#include "command/supervisor/hang.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <utility>

#include "base/task_stat.h"
#include "command/launch/files.h"
#include "command/stacks/live.h"
#include "command/stacks/resolver.h"
#include "command/stacks/system_call.h"
#include "shared/schedule/calls.h"
#include "shared/snapshot/survey.h"

namespace fabric::supervisor {
namespace {

using stacks::ThreadStack;

template <typename Record>
void note_about(const board::Run& run, const Record& record, const std::string& text) {
  run.trace().write(
      {.kind = trace::Kind::kNote,
       .detail = fmt::format("node {}, process {}: {}", record.node, record.pid, text)});
}

std::string outstanding_on(const fabric_sim_stat_qp& qp) {
  const std::string which = qp.conn != 0 ? fmt::format("the QP of connection {}", qp.conn)
                                         : fmt::format("QP {}", qp.qp_num);
  if (qp.sends == 0 && qp.receives == 0) {
    return fmt::format("{} is in {}, with nothing outstanding", which, qp.state);
  }
  return fmt::format("{} is in {}, with {} send{} and {} receive{} outstanding", which, qp.state,
                     qp.sends, qp.sends == 1 ? "" : "s", qp.receives, qp.receives == 1 ? "" : "s");
}

void note_outstanding(const board::Run& run, const snapshot::Survey& survey) {
  for (const std::string& gap : survey.gaps) {
    run.trace().write({.kind = trace::Kind::kNote, .detail = gap});
  }
  for (const auto& cq : survey.find("cqs")->records<fabric_sim_stat_cq>()) {
    if (cq.held == 0) continue;
    note_about(run, cq, fmt::format("rules keep back {} of a CQ's completions", cq.held));
  }
  // The summary has room for only so many, and the busy ones matter most.
  auto qps = survey.find("qps")->records<fabric_sim_stat_qp>();
  std::ranges::stable_sort(qps, std::greater(), &fabric_sim_stat_qp::sends);
  for (const auto& qp : qps) note_about(run, qp, outstanding_on(qp));
}

// The ID by which a process or thread knows itself, which in a container is not ours for it.
pid_t own_id_of(pid_t id) {
  const std::string status = launch::try_read_file(fmt::format("/proc/{}/status", id)).value_or("");
  const std::size_t line = status.find("\nNSpid:");
  if (line == std::string::npos) return id;
  return std::atoi(&status[status.rfind('\t', status.find('\n', line + 1))]);
}

struct Sighting {
  ThreadStack thread;
  std::uint64_t object = 0;  // that it waits on
};

// By our IDs for them. An RDMA call says more than the system call beneath it.
void look_at_threads(const launch::Member& process, const std::string& program,
                     std::span<const fabric_sim_stat_wait> waits, std::map<pid_t, Sighting>& seen) {
  const pid_t own_pid = own_id_of(process.pid);
  for (const std::string& name :
       launch::list_directory(fmt::format("/proc/{}/task", process.pid))) {
    const pid_t id = std::stoi(name);
    const stacks::SystemCall call = stacks::system_call_of(id);
    const TaskStat stat(TaskStat::open(process.pid, id));
    if (stat.name().starts_with("fabric-") && id != process.pid) continue;
    Sighting& sighting = seen[id] = {{process.node, own_pid, own_id_of(id), program}};
    ThreadStack& thread = sighting.thread;
    // In an exact run, a thread that could go on stands waiting for its turn.
    const bool runs = stat.state() == 'R' || (stat.is_stopped() && schedule::is_scheduled());
    thread.state = runs ? "running" : stat.is_stopped() ? "stopped" : "waiting";
    if (thread.state == "waiting") {
      thread.call = call.name;
      thread.awaited = call.awaited;
    }
    const auto wait = std::ranges::find_if(waits, [&](const fabric_sim_stat_wait& one) {
      return std::cmp_equal(one.node, thread.node) && std::cmp_equal(one.thread, thread.thread);
    });
    // A wait may wake now and then to look around. A destroy that runs is just at its work.
    if (wait == waits.end() ||
        (thread.state != "waiting" && std::strstr(wait->call, "_destroy_") != nullptr))
      continue;
    thread.state = "waiting";
    thread.call = wait->call;
    thread.awaited = wait->what;
    sighting.object = wait->object;
  }
}

// We know the call better than a stack does that has only an address, or libc's part in it.
void name_the_call(ThreadStack& thread) {
  stacks::Frames& frames = thread.frames;
  if (frames.empty() || is_users(frames.front())) return;
  if (thread.is_in_rdma_call() &&
      (frames.front().function.empty() || stacks::is_runtime(frames.front().module))) {
    frames.front().function = thread.call;
  }
  if (frames.front().function.empty()) frames.erase(frames.begin());
}

void trace_thread(const board::Run& run, const Sighting& sighting, const std::string& stack) {
  const ThreadStack& thread = sighting.thread;
  run.trace().write({.kind = thread.crashed() ? trace::Kind::kState : trace::Kind::kWait,
                     .node = static_cast<std::uint32_t>(thread.node),
                     .pid = static_cast<std::uint32_t>(thread.pid),
                     .name = thread.crashed() ? std::string_view("thread") : thread.call,
                     .status = thread.state,
                     .object = sighting.object,
                     .detail = thread.awaited,
                     .stack = stack,
                     .thread = static_cast<std::uint32_t>(thread.thread)});
}

}  // namespace

void record_hang(const board::Run& run, Processes& processes, Outcome& outcome) {
  const snapshot::Survey survey = snapshot::survey(run, std::chrono::seconds(2));
  const auto waits = survey.find("waits")->records<fabric_sim_stat_wait>();
  std::vector<pid_t> pids;
  std::map<pid_t, Sighting> seen;
  for (const launch::Member& member : processes.members()) {
    // Those outside the containers are the engine's.
    if (!outcome.options.image.empty() && own_id_of(member.pid) == member.pid) continue;
    pids.push_back(member.pid);
    look_at_threads(member, processes.roster().name_of(member), waits, seen);
  }

  stacks::Resolver resolver;
  for (const stacks::LiveThread& live : stacks::stacks_of(pids)) {
    const auto sighting = seen.find(live.id);
    if (sighting == seen.end()) continue;
    ThreadStack& thread = sighting->second.thread;
    const stacks::Frames frames =
        resolver.resolve(live.stack, fmt::format("/proc/{}/root", live.id));
    if (stacks::is_our_thread(frames)) continue;
    thread.frames = stacks::essential_frames(frames);
    name_the_call(thread);
    thread.refusal = live.refusal;
    trace_thread(run, sighting->second, live.stack);
    outcome.stacks.push_back(std::move(thread));
  }
  note_outstanding(run, survey);
}

void record_crashes(const board::Run& run, std::span<const CrashStack> crashes,
                    const std::string& root, Outcome& outcome) {
  stacks::Resolver resolver;
  for (const auto& [notice, stack] : crashes) {
    ThreadStack thread{notice.node, notice.pid, notice.thread, notice.name.data(),
                       signal_name(notice.signal)};
    thread.frames = stacks::essential_frames(resolver.resolve(stack, root));
    trace_thread(run, {thread}, stack);
    if (std::ranges::count(outcome.options.expect, thread.state) != 0) continue;
    outcome.stacks.push_back(std::move(thread));
  }
}

}  // namespace fabric::supervisor
