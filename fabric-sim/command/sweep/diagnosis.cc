#include "command/sweep/diagnosis.h"

#include <fmt/core.h>

#include <algorithm>

namespace fabric::sweep {
namespace {

using stacks::ThreadStack;
using trace::Entry;
using trace::Kind;

bool is_server(const launch::Role& role) {
  return !role.wait && role.ready.sign != launch::Readiness::Sign::kExits;
}

Leaks leaks_in(const Recording& recording, LeaksOf which) {
  Leaks leaks;
  for (const Entry& entry : recording.entries) {
    if (entry.kind != Kind::kLeak || (entry.status == "failing" && which != LeaksOf::kAll))
      continue;
    leaks[{entry.node, entry.name}] += entry.value;
  }
  return leaks;
}

// What a rule kept the program from freeing is not the program's leak.
bool a_release_was_failed(const Recording& recording) {
  return std::ranges::any_of(recording.entries, [](const Entry& entry) {
    return entry.kind == Kind::kFault && entry.name == "fail" &&
           mentions(entry.op, {"_free", "_destroy", "_dealloc", "_dereg", "_close", "_detach"});
  });
}

// Only the first node that leaks is named, so that one bug is not split by what its peer does.
std::optional<Symptom> leak_in(const Recording& recording, const Leaks& usual, LeaksOf which) {
  std::uint32_t node = 0;
  launch::Words kinds;
  for (const auto& [key, count] : leaks_in(recording, which)) {
    const auto known = usual.find(key);
    if (known != usual.end() && count <= known->second) continue;
    if (node == 0) node = key.first;
    if (node == key.first) kinds.push_back(key.second);
  }
  if (kinds.empty() || a_release_was_failed(recording)) return std::nullopt;
  return Symptom{Verdict::kLeak,
                 fmt::format("node {} never frees {}", node, launch::join(kinds, ", "))};
}

std::optional<Symptom> misuse_in(const Recording& recording, const std::set<std::string>& usual) {
  for (const check::Finding& finding : recording.outcome.findings) {
    if (!finding.certain || usual.contains(headline(finding))) continue;
    Symptom symptom{Verdict::kMisuse, headline(finding), last_trouble(recording, finding.node)};
    if (finding.places.empty() || finding.places.front().stack.empty()) return symptom;
    symptom.stacks = {on_one_line(finding.places.front().stack)};
    symptom.by_stack = true;
    return symptom;
  }
  return std::nullopt;
}

// A loop that polls may be seen anywhere within itself.
std::string idle_place_of(const ThreadStack& thread) {
  if (thread.is_polling()) return thread.program + ": polls";
  return thread.program + ": " + (thread.frames.empty() ? thread.call : on_one_line(thread.frames));
}

// Then nothing tells a server that only receives that its client has gone, on an adapter either.
bool may_hide_departure(const Entry& entry) {
  return entry.kind == Kind::kFault && ((loses(entry) && entry.packet == 0) ||
                                        mentions(entry.name, {"partition", "crash", "port-down"}));
}

std::optional<Symptom> stuck_server_in(const Recording& recording,
                                       const std::set<std::string>& idle) {
  const bool hidden = std::ranges::any_of(recording.entries, may_hide_departure);
  for (const supervisor::RoleResult& server : recording.outcome.roles) {
    if (!is_server(server.role)) continue;
    std::vector<ThreadStack> odd = own_threads(recording, server.role.node);
    std::erase_if(odd, [&](const ThreadStack& thread) {
      return thread.state == "stopped" || idle.contains(idle_place_of(thread));
    });
    const std::string after = last_trouble(recording, server.role.node);
    if (odd.empty() || (hidden && after.empty())) continue;
    std::set<std::string> calls;
    for (const ThreadStack& thread : odd) {
      if (thread.is_in_rdma_call()) calls.insert(thread.call);
    }
    Symptom symptom{Verdict::kStuck,
                    launch::role_in_words(server.role.name) + " has lost its client, and " +
                        waits_in_words(calls),
                    after};
    add_stacks(odd, symptom);
    return symptom;
  }
  return std::nullopt;
}

}  // namespace

Usual usual_in(const Recording& clean) {
  Usual usual{leaks_in(clean, LeaksOf::kAll)};
  for (const check::Finding& finding : clean.outcome.findings) {
    if (finding.certain) usual.misuses.insert(headline(finding));
  }
  return usual;
}

bool has_servers(const launch::Options& options) {
  return std::ranges::any_of(launch::roles_of(options), is_server);
}

void learn_idle_places(const Recording& recording, Usual& usual) {
  std::set<std::string>& idle = usual.idle ? *usual.idle : usual.idle.emplace();
  for (const ThreadStack& thread : recording.outcome.stacks) idle.insert(idle_place_of(thread));
}

Symptom diagnose(const Recording& recording, const Usual& usual, LeaksOf leaks) {
  Symptom ending = ending_of(recording);
  if (is_finding(ending.verdict)) return ending;
  std::optional<Symptom> found = misuse_in(recording, usual.misuses);
  if (!found && usual.idle) found = stuck_server_in(recording, *usual.idle);
  if (!found) found = leak_in(recording, usual.leaks, leaks);
  return found.value_or(ending);
}

}  // namespace fabric::sweep
