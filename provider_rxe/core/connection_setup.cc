// From dat_ep_connect or dat_cr_accept until the connection is established.
//
// The active side resolves the address and the route, and sends its request. On the reply it brings
// its QP to RTS, and confirms. Private data that is too long for one request takes two, of which
// the listener rejects the first. The passive side brings its QP to RTS before it replies, and is
// established by the confirmation or by the peer's first message, whichever comes first.
//
// On iWARP the kernel brings each QP to RTS, so the active side's must be ready before it asks. The
// passive side may not send until it has received, which DAT's consumers do not know. So the active
// side greets it with an empty write.
#include <cassert>
#include <new>

#include <sys/random.h>

#include "core/connection.h"
#include "core/ep.h"
#include "core/hints.h"

namespace daplrxe::core {
namespace {

constexpr int kRejectedByConsumer = 28;  // The InfiniBand CM's reason code.

uint64_t random_token() {
  auto token = static_cast<uint64_t>(Clock::now().time_since_epoch().count());
  std::ignore = getrandom(&token, sizeof token, GRND_NONBLOCK);  // The time will do, otherwise.
  return token;
}

bool means_no_route(int code) {
  return code == ENETUNREACH || code == EHOSTUNREACH || code == EADDRNOTAVAIL || code == ENODEV;
}

}  // namespace

uint16_t port_of(uint64_t qualifier) {
  return static_cast<uint16_t>(qualifier <= UINT16_MAX ? qualifier : qualifier % 32001 + 33534);
}

void Connection::connect(const Peer& peer, uint32_t timeout, verbs::Bytes data) {
  if (state_ != EpState::kUnconnected) throw wrong_state();
  if (ep_.config().pz == nullptr) throw bad_state(Subtype::kEpNotReady);
  if (ep_.config().connect_evd == nullptr) throw bad_state(Subtype::kEpConnectEvd);
  assert(phase_ == Phase::kIdle && !was_established_);
  ep_.transfers().prepare();
  peer_ = peer;
  request_ = {data, random_token(), ep_.ia().carrier()};
  try {
    begin_request();
  } catch (const verbs::Error& error) {
    link_.reset();
    if (means_no_route(error.code)) throw bad_address(Subtype::kAddressUnreachable);
    throw;
  }
  state_ = EpState::kActivePending;
  ep_.counters().count(EpCounter::kConnect);
  if (timeout != kInfiniteTimeout) timer_.start(deadline_after(timeout));
}

void Connection::begin_request() {
  link_ = ep_.ia().links().open(*this);
  attempts_ = 0;
  resolve_address();
  phase_ = Phase::kResolving;
}

void Connection::resolve_address() {
  // Naming the source keeps the connection on our port when the host has several.
  std::optional<verbs::Address> source = ep_.ia().location().address;
  if (source->family() != peer_.address.family()) source.reset();
  link_->id().resolve_address(source, peer_.address, ep_.ia().settings().address.timeout_ms);
}

void Connection::resolve_route() {
  link_->id().resolve_route(ep_.ia().settings().route.timeout_ms);
}

void Connection::on_resolution_error(int status, int attempts, void (Connection::*retry)()) {
  if (status != -ETIMEDOUT || ++attempts_ >= attempts) return close(EventNumber::kUnreachable);
  (this->*retry)();
}

void Connection::on_setup_event(verbs::CmEvent& event) {
  const Settings& settings = ep_.ia().settings();
  switch (event.type) {
    case RDMA_CM_EVENT_ADDR_RESOLVED:
      if (link_->id().port() != ep_.ia().location().port) return close(EventNumber::kUnreachable);
      local_qualifier_ = link_->id().local_address().port();
      attempts_ = 0;
      return resolve_route();
    case RDMA_CM_EVENT_ADDR_ERROR:
      return on_resolution_error(event.status, settings.address.attempts,
                                 &Connection::resolve_address);
    case RDMA_CM_EVENT_ROUTE_RESOLVED: return send_request();
    case RDMA_CM_EVENT_ROUTE_ERROR:
      return on_resolution_error(event.status, settings.route.attempts, &Connection::resolve_route);
    case RDMA_CM_EVENT_CONNECT_RESPONSE: return on_reply(event);
    case RDMA_CM_EVENT_ESTABLISHED:
      return is_iwarp() && phase_ == Phase::kRequested ? on_reply(event) : fail();
    case RDMA_CM_EVENT_REJECTED: return on_rejected(event);
    case RDMA_CM_EVENT_UNREACHABLE:
    case RDMA_CM_EVENT_CONNECT_ERROR: return close(EventNumber::kUnreachable);
    default: return fail();
  }
}

void Connection::send_request() {
  const verbs::ReadDepths reads = agree_on_reads({UINT8_MAX, UINT8_MAX});
  phase_ = Phase::kRequested;
  if (is_iwarp()) start_qp(reads);
  link_->id().connect(offer(reads), request_.message().bytes());
}

void Connection::on_reply(const verbs::CmEvent& event) {
  // Another provider has taken half of our private data for the whole.
  if (!request_.is_last()) return fail();
  bool usable = true;
  if (is_iwarp()) {
    usable = ep_.transfers().qp().post_greeting(WorkId::of(WorkId::Queue::kRequests, 0).value);
  } else {
    start_qp(agree_on_reads(event.reads));
    link_->id().establish();
  }
  received_ = private_data::decode_reply(event.data.bytes(), ep_.ia().carrier());
  establish();
  if (!usable) fail();
}

void Connection::on_rejected(const verbs::CmEvent& event) {
  // iWARP's drivers differ in the status, so there only the data tells who rejected.
  if (event.status != kRejectedByConsumer && !is_iwarp()) return fail();
  if (!request_.is_last() && private_data::asks_for_the_rest(event.data.bytes())) {
    request_.advance();
    return begin_request();
  }
  const auto data = private_data::decode_rejection(event.data.bytes(), ep_.ia().carrier());
  if (!data) return fail();
  received_ = *data;
  close(EventNumber::kPeerRejected);
}

void Connection::accept(LinkPtr link, const Peer& peer, uint64_t qualifier, verbs::ReadDepths asked,
                        verbs::Bytes data) {
  assert(phase_ == Phase::kIdle && !was_established_ && ep_.config().can_connect());
  state_ = EpState::kCompletionPending;
  phase_ = Phase::kAccepted;
  peer_ = peer;
  local_qualifier_ = qualifier;
  link_ = std::move(link);
  if (link_ == nullptr) return fail();
  link_->hand_to(*this);
  try {
    const verbs::ReadDepths reads = agree_on_reads(asked);
    start_qp(reads);
    link_->id().accept(offer(reads), private_data::encode_reply(data, ep_.ia().carrier()).bytes());
  } catch (const verbs::Error&) {
    // We cannot tell a local failure from a peer that gave up a moment ago.
    fail();
  }
}

// The peer sends only once it has our reply, so its data stands in for a late confirmation.
DAPLRXE_RARE void Connection::on_early_data() {
  link_->id().notify_established();
  establish();
}

verbs::ReadDepths Connection::agree_on_reads(verbs::ReadDepths asked) const {
  const EpAttributes& attributes = ep_.config().attributes;
  return {static_cast<uint8_t>(std::min<int>(attributes.reads_in, asked.in)),
          static_cast<uint8_t>(std::min<int>(attributes.reads_out, asked.out))};
}

verbs::Offer Connection::offer(verbs::ReadDepths reads) const {
  const Settings& settings = ep_.ia().settings();
  return {ep_.transfers().qp().number(), ep_.srq() != nullptr, reads, settings.ack_retries,
          settings.rnr_retries};
}

void Connection::start_qp(verbs::ReadDepths reads) {
  const Settings& settings = ep_.ia().settings();
  const verbs::QpTuning tuning{.reads = reads,
                               .atomics = ep_.ia().device().has_atomics(),
                               .ack_timer = settings.ack_timer,
                               .retries = settings.ack_retries,
                               .rnr_timer = settings.rnr_timer,
                               .rnr_retries = settings.rnr_retries};
  Transfers& transfers = ep_.transfers();
  transfers.qp().initialise(link_->id(), tuning);
  transfers.start();
  if (!is_iwarp()) transfers.qp().activate(link_->id(), tuning);
}

void Connection::establish() {
  assert((phase_ == Phase::kRequested || phase_ == Phase::kAccepted) && !was_established_);
  timer_.cancel();
  state_ = EpState::kConnected;
  phase_ = Phase::kEstablished;
  was_established_ = true;
  post_event(EventNumber::kEstablished);
  ep_.on_buffer_added();  // A hard watermark that is already passed can only bite now.
  take_deferred();
}

DAPLRXE_RARE bool Connection::defer(const ibv_wc& completion) try {
  deferred_.push_back(completion);
  return true;
} catch (const std::bad_alloc&) {
  fail();
  return false;
}

void Connection::take_deferred() {
  assert(phase_ != Phase::kRequested);
  for (const ibv_wc& completion : std::exchange(deferred_, {})) ep_.ia().on_completion(completion);
}

}  // namespace daplrxe::core
