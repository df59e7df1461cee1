// Carries forged events to the program: queued, then carried, then delivered.
#include "interposer/cm/forgery.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <list>
#include <mutex>
#include <string>
#include <vector>

#include "interposer/addresses.h"
#include "interposer/agent.h"
#include "interposer/calls.h"
#include "interposer/loader/next.h"

namespace fabric::interposer {
namespace {

struct Forged {
  rdma_cm_event event{};
  rdma_cm_id* carrier = nullptr;
};

struct Forgeries {
  std::list<Forged> queued, carried, delivered;
  // librdmacm still writes to a carrier after its event is out, so destroying one waits for this.
  std::mutex starting;
};

// A carrier's context, by which it is known.
constinit char carrier_mark = 0;
constinit std::atomic<int> forged_in_hand{0};

// A REJ always brings its whole private data field. DAT providers put a version first, without
// which they take it that no consumer had a say.
constexpr std::array<char, 148> kRejectData{2};

rdma_cm_id* make_carrier(rdma_event_channel* channel) {
  rdma_cm_id* carrier = nullptr;
  FABRIC_NEXT(rdma_create_id)(channel, &carrier, &carrier_mark, RDMA_PS_TCP);
  return carrier;
}

bool start_carrier(rdma_cm_id* carrier) {
  constexpr int kTimeoutMs = 100;  // a failure carries our event just as well
  sockaddr_in own = own_address();
  auto* address = reinterpret_cast<sockaddr*>(&own);
  const std::lock_guard starting(per_process<Forgeries>().starting);
  return FABRIC_NEXT(rdma_resolve_addr)(carrier, address, address, kTimeoutMs) == 0;
}

void release_id(Lock& lock, const rdma_cm_id* raw) {
  if (CmId* id = cm_ids.find(raw)) --id->unacknowledged;
  lock.announce();
}

// False when there is nothing left to send.
bool send_one() {
  std::list<Forged> sending;
  {
    const Lock lock;
    std::list<Forged>& queued = per_process<Forgeries>().queued;
    if (queued.empty()) return false;
    sending.splice(sending.end(), queued, queued.begin());
    ++cm_ids.find(sending.front().event.id)->unacknowledged;  // so that it and its channel stay
  }
  rdma_cm_id* target = sending.front().event.id;
  rdma_cm_id* carrier = sending.front().carrier = make_carrier(target->channel);
  if (carrier != nullptr) {
    const Lock lock;
    std::list<Forged>& carried = per_process<Forgeries>().carried;
    carried.splice(carried.end(), sending);
  }
  if (carrier == nullptr || !start_carrier(carrier)) {
    note(std::string("an rdma_cm event could not be injected: ") + std::strerror(errno));
  }
  Lock lock;
  release_id(lock, target);
  return true;
}

template <typename Visit>
void for_each_established(const rules::Selectors& where, Visit visit) {
  cm_ids.for_each([&](CmId& id) {
    if (id.established && !id.synchronous && selects_link(where, id.link)) visit(id);
  });
}

}  // namespace

int usual_status(rdma_cm_event_type type) {
  constexpr int kConsumerReject = 28;
  switch (type) {
    case RDMA_CM_EVENT_ADDR_ERROR:
    case RDMA_CM_EVENT_ROUTE_ERROR:
    case RDMA_CM_EVENT_UNREACHABLE: return -ETIMEDOUT;
    case RDMA_CM_EVENT_CONNECT_ERROR: return -EINVAL;
    case RDMA_CM_EVENT_MULTICAST_ERROR: return -ENETRESET;
    case RDMA_CM_EVENT_REJECTED: return kConsumerReject;
    default: return 0;
  }
}

void queue_cm_event(const Lock& /*lock*/, CmId& id, rdma_cm_event_type type, int status) {
  rdma_cm_event event{.id = id.raw, .event = type, .status = status};
  if (type == RDMA_CM_EVENT_REJECTED && status != -ECONNREFUSED) {
    event.param.conn.private_data = kRejectData.data();
    event.param.conn.private_data_len = kRejectData.size();
  }
  per_process<Forgeries>().queued.push_back({event});
}

void send_queued_cm_events() {
  const Unobserved unobserved;
  const InsideCm inside;
  while (send_one()) {
  }
}

void queue_device_removal(const Lock& lock, rules::Set<rules::Device> devices) {
  cm_ids.for_each([&](CmId& id) {
    if (id.raw->verbs == nullptr || id.synchronous) return;
    if (!devices.has(device_of(id.raw->verbs->device))) return;
    queue_cm_event(lock, id, RDMA_CM_EVENT_DEVICE_REMOVAL, 0);
  });
  wake_agent();
}

void queue_on_established(const Lock& lock, const rules::Rule& rule) {
  const auto type = static_cast<rdma_cm_event_type>(rule.code);
  for_each_established(rule.where,
                       [&](CmId& id) { queue_cm_event(lock, id, type, usual_status(type)); });
  wake_agent();
}

bool any_established(const Lock& /*lock*/, const rules::Selectors& where) {
  bool found = false;
  for_each_established(where, [&](const CmId&) { found = true; });
  return found;
}

bool is_carrier(const rdma_cm_event& event) { return event.id->context == &carrier_mark; }

rdma_cm_event* exchange_carrier(rdma_cm_event* carried) {
  rdma_cm_id* carrier = carried->id;
  rdma_cm_event* forged = nullptr;
  {
    const Lock lock;
    Forgeries& all = per_process<Forgeries>();
    const auto own = std::ranges::find(all.carried, carrier, &Forged::carrier);
    if (own != all.carried.end()) {
      // The events of one id keep their order, whichever carrier comes first.
      const auto oldest = std::ranges::find_if(
          all.carried, [&](const Forged& other) { return other.event.id == own->event.id; });
      std::swap(own->carrier, oldest->carrier);
      forged = &oldest->event;
      ++cm_ids.find(forged->id)->unacknowledged;
      ++forged_in_hand;
      all.delivered.splice(all.delivered.end(), all.carried, oldest);
    }
  }
  const Unobserved unobserved;
  FABRIC_NEXT(rdma_ack_cm_event)(carried);
  const std::lock_guard started(per_process<Forgeries>().starting);
  if (forged != nullptr) FABRIC_NEXT(rdma_destroy_id)(carrier);  // else its withdrawer does
  return forged;
}

bool acknowledge_forged(rdma_cm_event* event) {
  if (forged_in_hand == 0) return false;
  Lock lock;
  std::list<Forged>& delivered = per_process<Forgeries>().delivered;
  const auto found =
      std::ranges::find_if(delivered, [&](const Forged& forged) { return &forged.event == event; });
  if (found == delivered.end()) return false;
  release_id(lock, event->id);
  delivered.erase(found);
  --forged_in_hand;
  return true;
}

void withdraw_cm_events(rdma_cm_id* raw) {
  std::vector<rdma_cm_id*> carriers;
  {
    Lock lock;
    CmId* id = cm_ids.find(raw);
    if (id == nullptr) return;
    id->synchronous = true;  // so that no more are queued
    Forgeries& all = per_process<Forgeries>();
    const auto belongs = [&](const Forged& forged) { return forged.event.id == raw; };
    all.queued.remove_if(belongs);
    lock.wait_for_zero(id->unacknowledged);
    for (const Forged& forged : all.carried) {
      if (belongs(forged)) carriers.push_back(forged.carrier);
    }
    all.carried.remove_if(belongs);
  }
  const Unobserved unobserved;
  for (rdma_cm_id* carrier : carriers) FABRIC_NEXT(rdma_destroy_id)(carrier);
}

}  // namespace fabric::interposer
