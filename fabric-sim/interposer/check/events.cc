#include "interposer/check/events.h"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include <thread>

#include "base/clock.h"
#include "base/fd.h"
#include "interposer/check/checking.h"
#include "interposer/check/state.h"

namespace fabric::interposer::check {
namespace {

using namespace std::chrono_literals;

// Before a wait for another thread is called a risk.
constexpr auto kTimeToAcknowledge = 2s;

void owe(const void* object, EventSource source, int type = 0, void* event = nullptr) {
  const CallStack* stack = current_stack();
  const Session session;
  if (!session) return;
  Debt& debt = session->debts[{object, source}];
  ++debt.count;
  debt.stack = stack;
  debt.type = type;
  if (event == nullptr) return;
  debt.events.push_back(event);
  session->cm_events[event] = object;
}

Debt* pay(const Session& session, const void* object, EventSource source, unsigned count) {
  const auto found = session->debts.find({object, source});
  if (found == session->debts.end()) return nullptr;
  found->second.count -= std::min(count, found->second.count);
  found->second.ever_paid = true;
  return &found->second;
}

std::string debt_in_words(EventSource source, const Debt& debt) {
  return std::to_string(debt.count) +
         (source == EventSource::kCompletion ? " completion event"
          : source == EventSource::kAsync    ? " async event"
                                             : " rdma_cm event") +
         (debt.count == 1 ? " was" : "s were") + " got and not acknowledged";
}

// Its count is zero if there is none, and then the object's record is dropped.
Debt debt_of(const void* object, EventSource source) {
  const Session session;
  if (!session) return {};
  const auto found = session->debts.find({object, source});
  if (found == session->debts.end()) return {};
  if (found->second.count != 0) return found->second;
  session->debts.erase(found);
  return {};
}

void acknowledge_all(const void* object, EventSource source, const Debt& debt) {
  auto* cq = static_cast<ibv_cq*>(const_cast<void*>(object));
  if (source == EventSource::kCompletion) ibv_ack_cq_events(cq, debt.count);
  for (unsigned i = 0; source == EventSource::kAsync && i < debt.count; ++i) {
    ibv_async_event event{{.cq = cq}, static_cast<ibv_event_type>(debt.type)};
    ibv_ack_async_event(&event);
  }
  for (void* event : debt.events) rdma_ack_cm_event(static_cast<rdma_cm_event*>(event));
  debt_of(object, source);
}

// Whether the program has a thread besides this one. Ours have names that start with "fabric-", and
// so may a program, whose threads inherit its name.
bool has_other_threads() {
  const auto name_in = [](const std::string& task) {
    const Fd file(::open((task + "/comm").c_str(), O_RDONLY | O_CLOEXEC));
    std::array<char, 32> name{};
    return std::string(name.data(),
                       std::max<ssize_t>(::read(file.get(), name.data(), name.size()), 0));
  };
  const std::string program = name_in("/proc/self");
  const auto close = [](DIR* folder) { ::closedir(folder); };
  const std::unique_ptr<DIR, decltype(close)> tasks(::opendir("/proc/self/task"), close);
  if (!tasks) return true;
  while (const dirent* task = ::readdir(tasks.get())) {
    if (task->d_name[0] == '.' || task->d_name == std::to_string(gettid())) continue;
    const std::string name = name_in(std::string("/proc/self/task/") + task->d_name);
    if (name == program || !name.starts_with("fabric-")) return true;
  }
  return false;
}

// Any other thread may have been handed the event, and may only be slow. Then the call is right to
// wait for it.
void settle(const void* object, EventSource source) {
  Debt debt = debt_of(object, source);
  bool certain = false;
  for (const Instant end = Clock::now() + kTimeToAcknowledge;
       debt.count != 0 && !certain && Clock::now() < end;) {
    certain = !has_other_threads();
    if (!certain) std::this_thread::sleep_for(1ms);
    debt = debt_of(object, source);
  }
  if (debt.count == 0) return;
  const CallStack* stack = current_stack();
  if (Session session; session) {
    session.report(
        {Misuse::kUnacknowledgedEvent, certain, {{{"got", debt.stack}, {"destroyed", stack}}}},
        [&] {
          return debt_in_words(source, debt) + ", so destroying the object waits " +
                 (certain ? "for ever" : "for another thread, perhaps for ever");
        });
  }
  if (certain) acknowledge_all(object, source, debt);
}

// To destroy a CQ or an SRQ that a QP still uses fails at once, with EBUSY.
bool is_in_use(const void* object) {
  const Session session;
  if (!session) return false;
  const auto debt = session->debts.lower_bound({object, EventSource{}});
  if (debt == session->debts.end() || debt->first.first != object) return false;
  const Collector* cq = record_in(session->collectors, object);
  const SharedQueue* srq = record_in(session->shared_queues, object);
  if (cq == nullptr && srq == nullptr) return false;
  return std::ranges::any_of(session->endpoints, [&](const auto& entry) {
    const Endpoint& user = *entry.second;
    return cq != nullptr ? user.sends.collector.get() == cq || user.receives.collector.get() == cq
                         : user.srq.get() == srq;
  });
}

// Events may be acknowledged in batches, and the last may be in hand. But some should have been.
[[gnu::destructor]] void report_unpaid_debts() {
  if (!has_state()) return;
  Session session;
  for (const auto& entry : session->debts) {
    const Debt& debt = entry.second;
    if (debt.ever_paid || debt.count < 2) continue;
    session.report({Misuse::kUnacknowledgedEvent, false, {{{"got", debt.stack}}}}, [&] {
      return debt_in_words(entry.first.second, debt) +
             " when the program ended; had it destroyed the object, that would have waited for "
             "ever";
    });
  }
}

}  // namespace

void got_event(ibv_cq* cq) { owe(cq, EventSource::kCompletion); }

void got_event(const void* object, const ibv_async_event& event) {
  if (object == nullptr) return;
  owe(object, EventSource::kAsync, event.event_type);
  if (event.event_type != IBV_EVENT_QP_LAST_WQE_REACHED) return;
  if (const Session session; session) {
    if (Endpoint* endpoint = record_in(session->endpoints, object)) endpoint->saw_last_wqe = true;
  }
}

// librdmacm charges a request to its listener.
void got_event(rdma_cm_event* event) {
  const bool request = event->event == RDMA_CM_EVENT_CONNECT_REQUEST;
  owe(request ? event->listen_id : event->id, EventSource::kCm, 0, event);
}

void acknowledged(ibv_cq* cq, unsigned count) {
  if (const Session session; session) pay(session, cq, EventSource::kCompletion, count);
}

void acknowledged(const void* object, const ibv_async_event& /*event*/) {
  if (const Session session; session) pay(session, object, EventSource::kAsync, 1);
}

void acknowledged(rdma_cm_event* event) {
  const Session session;
  if (!session) return;
  const auto owed = session->cm_events.extract(event);
  if (owed.empty()) return;
  if (Debt* debt = pay(session, owed.mapped(), EventSource::kCm, 1))
    std::erase(debt->events, event);
}

void settle_events(const void* object) {
  if (is_in_use(object)) return;
  for (const EventSource source :
       {EventSource::kCompletion, EventSource::kAsync, EventSource::kCm}) {
    settle(object, source);
  }
}

}  // namespace fabric::interposer::check
