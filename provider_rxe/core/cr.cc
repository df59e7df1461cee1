// Answers a connection request.
#include "core/cr.h"

#include "core/ep.h"
#include "core/service_point.h"

namespace daplrxe::core {

Cr::Cr(Ia& ia, const Arrival& arrival, uint64_t qualifier)
    : Object(kKind, ia), arrival_(arrival), qualifier_(qualifier) {}

Cr::~Cr() {
  if (link_ != nullptr && !ia().has_failed()) link_->id().reject({});
  if (ep_ == nullptr) return;
  ep_->connection().set_state(EpState::kUnconnected);
  if (brought_its_ep_) ia().destroy(*ep_);
}

void Cr::take_link(LinkPtr link) {
  link_ = std::move(link);
  if (link_ != nullptr) link_->hand_to(*this);
}

void Cr::attach(Ep& reserved) {
  ep_ = &reserved;
  reserved.connection().set_state(EpState::kPassivePending);
  reserved.connection().peer() = arrival_.peer;
}

void Cr::make_ep() {
  EpConfig config{.attributes = EpAttributes::defaults(ia().limits())};
  config.attributes.reads_in = std::min<int>(arrival_.reads.in, ia().limits().reads_in);
  config.attributes.reads_out = std::min<int>(arrival_.reads.out, ia().limits().reads_out);
  attach(ia().create<Ep>(config, 0));
  ep_->connection().set_state(EpState::kTentativePending);
  brought_its_ep_ = true;
}

void Cr::accept(Ep* ep, verbs::Bytes data) {
  if (ep_ != nullptr) {
    if (ep != nullptr) throw bad_handle(Subtype::kEp);
    ep = ep_;
  } else if (ep == nullptr) {
    throw bad_handle(Subtype::kEp);
  } else if (ep->connection().state() != EpState::kUnconnected) {
    throw ep->connection().wrong_state();
  }
  if (!ep->config().can_connect()) throw bad_handle(Subtype::kEp);
  ep->transfers().prepare();

  ep_ = nullptr;
  ep->connection().accept(std::move(link_), arrival_.peer, qualifier_, arrival_.reads, data);
  ia().counters().count(IaCounter::kAccepted);
  ia().destroy(*this);
}

void Cr::reject(verbs::Bytes data) {
  if (link_ != nullptr) {
    link_->id().reject(private_data::encode_rejection(data, ia().carrier()).bytes());
  }
  link_.reset();
  ia().counters().count(IaCounter::kRejected);
  ia().destroy(*this);
}

void Cr::hand_off(uint64_t qualifier) {
  ServicePoint* target = ServicePoint::listening_on(ia(), qualifier);
  if (target == nullptr) throw bad_argument(2);
  Cr& successor = target->make_request(arrival_);
  successor.take_link(std::move(link_));
  ia().destroy(*this);
  target->announce(successor);
}

void Cr::on_link_event(verbs::CmEvent&) {
  // Before an answer, any event means that the peer has given up. The consumer learns it from
  // dat_cr_accept's event, since DAT has no way to withdraw a request.
  link_.reset();
}

}  // namespace daplrxe::core
