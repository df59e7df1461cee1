// The C API's watches, which follow the run's trace.
#include <fabric-sim/api.h>

#include <algorithm>
#include <vector>

#include "api/boundary.h"
#include "shared/rules/names.h"
#include "shared/trace/reader.h"

using fabric::api::Failure;
using fabric::api::in_run;
using fabric::board::Run;

namespace {

// An event that a caller asks about.
class Wanted {
 public:
  Wanted(const Run& run, const char* event, int node)
      : names_(fabric::rules::event_names(fabric::api::text_argument(event, "the event"))),
        node_(node) {
    if (node_ > run.settings().nodes)
      throw Failure(EINVAL, "the run has no node " + std::to_string(node));
    if (!run.trace().detailed() && std::ranges::any_of(names_, fabric::rules::is_routine)) {
      throw Failure(EOPNOTSUPP, "successful completions are recorded only in a run with --out");
    }
  }

  bool is(const fabric::trace::Entry& entry) const {
    return (node_ == 0 || entry.node == node_) && reports(entry, names_);
  }

 private:
  std::vector<std::string_view> names_;
  std::uint32_t node_;
};

}  // namespace

struct fabric_sim_watch {
 public:
  explicit fabric_sim_watch(const Run& run) : trace_(run.trace_path()) { trace_.skip(); }

  bool take(const Wanted& wanted, fabric::Instant deadline) {
    for (std::size_t i = 0; i < collected_.size() || collect(deadline); ++i) {
      if (!collected_[i].taken && wanted.is(collected_[i].entry)) return collected_[i].taken = true;
    }
    return false;
  }

  int count(const Wanted& wanted) {
    while (collect({})) {
    }
    return static_cast<int>(
        std::ranges::count_if(collected_, [&](const Item& item) { return wanted.is(item.entry); }));
  }

 private:
  struct Item {
    fabric::trace::Entry entry;
    bool taken = false;
  };

  // Under --out most entries are of other kinds, and there may be millions.
  bool collect(fabric::Instant deadline) {
    using enum fabric::trace::Kind;
    while (auto entry = trace_.next(deadline)) {
      if (entry->kind != kEvent && entry->kind != kCompletion && entry->kind != kCall) continue;
      collected_.push_back({std::move(*entry)});
      return true;
    }
    return false;
  }

  fabric::trace::Follower trace_;
  std::vector<Item> collected_;
};

int fabric_sim_watch_open(fabric_sim_watch** watch) {
  return in_run([&](const Run& run) {
    if (watch == nullptr) throw Failure(EINVAL, "the place for the watch is NULL");
    *watch = new fabric_sim_watch(run);
    return 0;
  });
}

void fabric_sim_watch_close(fabric_sim_watch* watch) { delete watch; }

int fabric_sim_wait_event(fabric_sim_watch* watch, const char* event, int node, int timeout_ms) {
  return in_run([&](const Run& run) {
    if (watch == nullptr) throw Failure(EINVAL, "the watch is NULL");
    if (watch->take(Wanted(run, event, node), fabric::api::deadline_after(timeout_ms))) return 0;
    throw Failure(ETIMEDOUT,
                  std::string("no ") + event + " within " + std::to_string(timeout_ms) + " ms");
  });
}

int fabric_sim_count_events(fabric_sim_watch* watch, const char* event, int node) {
  return in_run([&](const Run& run) {
    if (watch == nullptr) throw Failure(EINVAL, "the watch is NULL");
    return watch->count(Wanted(run, event, node));
  });
}
