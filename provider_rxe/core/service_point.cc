// Listens, and turns each request into a CR and its event.
#include "core/service_point.h"

#include <cassert>
#include <new>

#include "core/ep.h"
#include "verbs/log.h"

namespace daplrxe::core {
namespace {

// Linux has one error for an address that is not ours, and for a port that is taken when either
// bind is to the wildcard address. In the second case, the address is good with another port.
bool clashes_with_wildcard(const verbs::Error& error, verbs::CmId& id,
                           const verbs::Address& address) try {
  if (error.code != EADDRNOTAVAIL || address.port() == 0) return false;
  id.bind(address.with_port(0));
  return true;
} catch (const verbs::Error&) {
  return false;
}

Status status_of_listen(const verbs::Error& error, Kind kind, uint16_t port) {
  const bool common = kind == Kind::kCsp;
  switch (error.code) {
    case EADDRINUSE:
      if (common) return {Type::kPortInUse};
      return {port == 0 ? Type::kQualifierUnavailable : Type::kQualifierInUse};
    case EADDRNOTAVAIL:
    case ENODEV:
      if (common) return bad_address(Subtype::kAddressUnreachable);
      return port == 0 ? Status{Type::kQualifierUnavailable} : out_of(Subtype::kDevice);
    case EACCES: return bad_argument(common ? 3 : 2);  // A privileged port.
    default: return status_of(error);
  }
}

}  // namespace

ServicePoint::ServicePoint(Ia& ia, const Terms& terms)
    : Object(terms.kind, ia), evd_(terms.evd), makes_eps_(terms.makes_eps) {
  Ep* ep = terms.reserved;
  if (ep != nullptr && ep->connection().state() != EpState::kUnconnected) {
    throw ep->connection().wrong_state();
  }
  listen(terms.address);
  address_ = link_->id().local_address();
  qualifier_ = terms.qualifier != 0 ? terms.qualifier : address_.port();
  if (ep == nullptr) return;
  reserved_ = Weak<Ep>::to(*ep);
  ep->connection().set_state(EpState::kReserved);
}

ServicePoint::~ServicePoint() {
  Ep* ep = reserved_.get();
  if (ep != nullptr && !spent_) ep->connection().set_state(EpState::kUnconnected);
}

void ServicePoint::listen(const verbs::Address& address) {
  link_ = ia().links().open(*this);
  try {
    link_->id().bind(address);
    if (!address.is_wildcard() && link_->id().port() != ia().location().port) {
      throw bad_address(Subtype::kAddressUnreachable);
    }
    link_->id().listen();
  } catch (verbs::Error& error) {
    if (clashes_with_wildcard(error, link_->id(), address)) error.code = EADDRINUSE;
    throw status_of_listen(error, kind(), address.port());
  }
}

ServicePoint* ServicePoint::listening_on(Ia& ia, uint64_t qualifier) {
  ServicePoint* found = nullptr;
  for (const Kind kind : {Kind::kPsp, Kind::kRsp, Kind::kCsp}) {
    ia.for_each<ServicePoint>(
        [&](ServicePoint& point) {
          if (point.qualifier_ == qualifier && !point.spent_) found = &point;
        },
        kind);
  }
  return found;
}

Cr& ServicePoint::make_request(const Arrival& arrival) {
  Cr& request = ia().create<Cr>(arrival, qualifier_);
  try {
    if (makes_eps_) request.make_ep();
  } catch (...) {
    ia().destroy(request);
    throw;
  }
  return request;
}

void ServicePoint::announce(Cr& request) {
  assert(!spent_);  // An RSP has one EP to give.
  const bool queued = evd_->post({.number = EventNumber::kRequest,
                                  .subject = Weak<Object>::to(request),
                                  .value = qualifier_,
                                  .pointer = handle()});
  if (!queued) return ia().destroy(request);
  ia().counters().count(IaCounter::kRequests);
  spent_ = kind() == Kind::kRsp;
  if (Ep* ep = reserved_.get()) request.attach(*ep);
}

void ServicePoint::on_link_event(verbs::CmEvent& event) {
  if (!event.arrived) return;
  try {
    on_request(event);
  } catch (const std::bad_alloc&) {
    // The new id is destroyed with the event, which rejects the peer.
    log(Log::kError, "no memory for a connection request");
    ia().raise(EventNumber::kAsyncInternalError, ia(), Reason::kOther);
  }
}

void ServicePoint::on_request(verbs::CmEvent& event) {
  verbs::CmId& id = event.arrived;
  private_data::Assembler::Outcome outcome;
  // A listener on the wildcard address also hears requests for other ports.
  if (!spent_ && !ia().has_failed() && id.port() == ia().location().port) {
    outcome = assembler_.add(event.data.bytes(), ia().carrier());
  }
  if (!outcome.data) {
    id.reject(outcome.rejection);
    return;
  }
  const verbs::Address remote = id.remote_address();
  LinkPtr link = ia().links().adopt(std::move(id), *this);
  Cr& request = make_request({{remote, remote.port()}, event.reads, *outcome.data});
  request.take_link(std::move(link));
  announce(request);
}

}  // namespace daplrxe::core
