// Opens and closes an IA.
#include "core/ia.h"

#include <algorithm>
#include <cassert>
#include <thread>

#include "core/cno.h"
#include "core/cr.h"
#include "core/evd.h"
#include "verbs/log.h"

namespace daplrxe::core {
namespace {

Limits limits_of(const verbs::Device& device) {
  constexpr int kLargestReadDepth = 254;  // rdma_cm has a byte for it, and 255 means "any".
  const ibv_device_attr& most = device.limits();
  const int segments = std::min(most.max_sge, Limits::kSegments);
  // Rebinding a type 2 window takes two work requests, and on iWARP there is the greeting.
  const int spare = device.is_iwarp() ? 2 : 1;
  const int longest = std::min(most.max_qp_wr, most.max_cqe / 2);  // One CQ takes both directions.
  return {
      .transfers = longest - spare,
      .sure_transfers = std::min(longest, device.sure_send_queue_length(segments)) - spare,
      .spare_requests = spare,
      .segments = segments,
      .read_segments = std::clamp(most.max_sge_rd, 1, segments),
      .reads_in = std::min(most.max_qp_rd_atom, kLargestReadDepth),
      .reads_out = std::min(most.max_qp_init_rd_atom, kLargestReadDepth),
      .shared_receives = std::min(most.max_srq_wr, most.max_cqe),
      .shared_segments = std::min(most.max_srq_sge, Limits::kSegments),
      .message_size = device.port_limits().max_msg_sz,
  };
}

}  // namespace

Object::Object(Kind kind, Ia& ia) : Object(kind, ia, ia.adapter()) {}

Ia::Ia(Adapter& adapter, const Settings& settings, const verbs::Location& location)
    : Object(kKind, *this, adapter),
      settings_(settings),
      location_(location),
      device_(location_.port),
      limits_(limits_of(device_)) {}

Ia::~Ia() { destroy_children(); }

Ia& Ia::open(Adapter& adapter, const Settings& settings, const verbs::Location& location,
             int async_length, Evd* shared) {
  // Listed only once nothing more can fail.
  std::list<std::unique_ptr<Ia>> opened;
  Ia& ia = *opened.emplace_back(std::make_unique<Ia>(adapter, settings, location));
  ia.made_async_evd_ = async_length != 0;
  if (ia.made_async_evd_) {
    shared = &ia.create<Evd>(async_length, stream::kAsync | stream::kSoftware, nullptr);
  }
  if (shared != nullptr) ia.async_evd_ = Weak<Evd>::to(*shared);
  ia.progress_.start();
  adapter.ias().splice(adapter.ias().end(), opened);
  log(Log::kAdapter, "opened port %u of %s, address %s", ia.location_.port.number,
      ia.device_.name(), ia.location_.address.text().data());
  return ia;
}

bool Ia::has_consumer_objects() {
  // Requests, the EPs that come with them, and our own async EVD are the provider's.
  size_t ours = made_async_evd_ ? 1 : 0;
  for_each<Cr>([&](const Cr& request) { ours += request.brought_its_ep() ? 2 : 1; });
  size_t all = 0;
  for (const Children& siblings : children_) all += siblings.size();
  return all > ours;
}

// Wakes the threads that wait in the provider, and lets those that pin or unpin memory finish.
void Ia::evict_callers(Lock& lock) {
  for (;;) {
    for_each<Evd>([](Evd& evd) { evd.abort_wait(); });
    for_each<Cno>([](Cno& cno) { cno.dismiss(bad_state(Subtype::kCnoDead)); });
    if (!in_use()) return;
    lock.without([] { std::this_thread::yield(); });
  }
}

void Ia::destroy_children() {
  for (Children& siblings : children_) {
    while (!siblings.empty()) siblings.pop_back();
  }
}

void Ia::close(Lock& lock, bool graceful) {
  // An agent runs on a thread that closing would have to wait for.
  if (Lock::inside_agent()) throw bad_state(Subtype::kIaInUse);
  if (graceful && has_consumer_objects()) throw bad_state(Subtype::kIaInUse);
  closing_ = true;
  progress_.stop(lock);
  evict_callers(lock);
  destroy_children();
  assert(indexes_.eps.empty() && indexes_.lmrs.empty() && indexes_.rmrs.empty() &&
         indexes_.srqs.empty());

  // Our destructor must not find itself, half gone, in the list.
  auto& ias = adapter().ias();
  std::list<std::unique_ptr<Ia>> closed;
  closed.splice(closed.end(), ias, std::ranges::find(ias, this, &std::unique_ptr<Ia>::get));
}

void Ia::free(Lock& lock, Object& object) {
  try {
    object.retire(lock);
  } catch (const verbs::Error&) {
    // Few programs look at what a free returns, and memory that stays registered is still open to
    // the peer.
    const Kind kind = object.kind();
    const bool memory = kind == Kind::kLmr || kind == Kind::kRmr || kind == Kind::kPz;
    if (!std::exchange(object.stuck_, true)) {
      raise(EventNumber::kAsyncInternalError, object,
            memory ? Reason::kMemoryOther : Reason::kOther);
    }
    throw Status{Type::kInternalError};  // Whatever the errno: DAT lists no shortage for a free.
  }
  destroy(object);
}

bool Ia::serves_as_async_evd(const Evd& evd) const {
  return std::ranges::any_of(adapter().ias(),
                             [&](const auto& ia) { return ia->async_evd() == &evd; });
}

// Soft-RoCE in Linux 6.1 never raises it, and no query says so. One long wait finds that out. The
// later ones are short, but leave a device that was only slow the chance to show it.
Clock::duration Ia::last_wqe_patience() const {
  using namespace std::chrono_literals;
  const Clock::duration most = settings_.disconnect_timeout;
  if (raises_last_wqe_ == true) return most;
  return std::min<Clock::duration>(most, raises_last_wqe_.has_value() ? 2ms : 250ms);
}

bool Ia::needs_prompt_completions() const {
  bool proxied = false;
  for_each<Cno>([&](const Cno& cno) { proxied |= cno.has_proxy(); });
  return proxied || completions_.has_solicited();
}

}  // namespace daplrxe::core
