// The life of an endpoint's QP: made, started, stopped, destroyed.
#include "core/transfers.h"

#include <algorithm>
#include <cassert>

#include "core/ep.h"
#include "core/srq.h"

namespace daplrxe::core {
namespace {

int send_queue_length(const Ia& ia, const EpConfig& config) {
  return config.attributes.requests + ia.limits().spare_requests;
}

std::shared_ptr<Completions::Reservation> reserve_receives(Ia& ia, const EpConfig& config) {
  const bool solicited = config.attributes.receive_mode() == Notification::kSolicited;
  const Evd* const solicited_for = solicited ? config.receive_evd : nullptr;
  if (config.srq != nullptr) return config.srq->share_cq(solicited_for);
  return std::make_shared<Completions::Reservation>(
      ia.completions().reserve(config.attributes.receives, solicited_for));
}

ibv_qp_cap queue_sizes(const Ia& ia, const EpConfig& config) {
  const EpAttributes& a = config.attributes;
  const auto size = [](std::initializer_list<int> needs) {
    return static_cast<uint32_t>(std::max(std::max(needs), 1));
  };
  return {.max_send_wr = size({send_queue_length(ia, config)}),
          .max_recv_wr = config.srq != nullptr ? 0 : size({a.receives}),
          .max_send_sge = size({a.request_segments, a.read_segments, a.write_segments}),
          .max_recv_sge = config.srq != nullptr ? 0 : size({a.receive_segments}),
          .max_inline_data = ia.settings().max_inline};
}

}  // namespace

Transfers::Hardware::Hardware(Ep& ep, const EpConfig& config) try
    : request_entries(ep.ia().completions().reserve(send_queue_length(ep.ia(), config))),
      receive_entries(reserve_receives(ep.ia(), config)),
      qp(config.pz->domain(), request_entries.cq(), receive_entries->cq(),
         config.srq != nullptr ? &config.srq->queue() : nullptr, queue_sizes(ep.ia(), config)),
      indexed(ep.ia().indexes().eps, qp.number(), ep) {
} catch (const verbs::Error& error) {
  // More than was promised may be tried for, and the device says only that it is invalid.
  if (error.code == EINVAL && config.attributes.requests > ep.ia().limits().sure_transfers) {
    throw out_of(Subtype::kTransportEndpoint);
  }
  throw;
}

std::span<ibv_sge> Transfers::segments_of(size_t receive) {
  return std::span(receive_segments_)
      .subspan(receives_.position(receive) * segments_per_receive_, receives_[receive].segments);
}

void Transfers::configure(const EpConfig& config) {
  assert(!started_ && is_quiet() && requests_.empty());
  const EpAttributes& a = config.attributes;
  const size_t per_receive = a.receive_segments;
  Ring<PostedRequest> requests(a.requests + 1);  // The last is for rebinding.
  Ring<PostedReceive> receives(config.srq != nullptr ? 0 : a.receives);
  std::vector<ibv_sge> segments(receives.capacity() * per_receive);
  for (size_t i = 0; i < receives_.size(); ++i) {
    if (receives.full() || receives_[i].segments > per_receive) throw bad_argument(3);
    receives.push(receives_[i]);
    receives[i].from_another_pz |= config.pz != ep_.config().pz;
    std::ranges::copy(segments_of(i), segments.data() + i * per_receive);
  }
  auto hardware = config.pz != nullptr ? std::make_unique<Hardware>(ep_, config) : nullptr;
  close();
  hardware_ = std::move(hardware);
  requests_ = std::move(requests);
  receives_ = std::move(receives);
  receive_segments_ = std::move(segments);
  segments_per_receive_ = per_receive;
}

verbs::Qp& Transfers::prepare() {
  if (ep_.ia().has_failed()) throw out_of(Subtype::kDevice);
  if (hardware_ != nullptr && hardware_->used) hardware_.reset();
  if (hardware_ == nullptr) hardware_ = std::make_unique<Hardware>(ep_, ep_.config());
  return hardware_->qp;
}

void Transfers::start() {
  assert(!hardware_->used && is_quiet());  // A QP serves one connection.
  hardware_->used = started_ = true;
  may_hold_shared_buffers_ = ep_.srq() != nullptr;
  for (size_t& next = receives_with_device_; next < receives_.size(); ++next) {
    verbs::check("ibv_post_recv", qp().post_receive(receives_[next].id.value, segments_of(next)));
  }
}

void Transfers::stop(bool by_itself) {
  if (hardware_ != nullptr) hardware_->used = true;
  if (!std::exchange(started_, false) || ep_.ia().has_failed() || by_itself) return;
  // A QP that will not stop must go, or it could still write to buffers that we have given back.
  if (!qp().enter_error_state()) write_off();
}

void Transfers::await_shared_buffers() {
  assert(!started_);
  const Deadline deadline = Clock::now() + ep_.ia().last_wqe_patience();
  while (may_hold_shared_buffers_ && Clock::now() < deadline) {
    ep_.ia().progress().await_device_events(deadline);
  }
  end_shared_receives(false);
  ep_.ia().completions().reap();
}

void Transfers::end_shared_receives(bool heard) {
  if (std::exchange(may_hold_shared_buffers_, false) || heard) ep_.ia().note_last_wqe(heard);
}

bool Transfers::has_lost_a_cq() const {
  return hardware_ != nullptr &&
         !(hardware_->request_entries.usable() && hardware_->receive_entries->usable());
}

void Transfers::release_windows() {
  if (!std::exchange(bound_windows_, false)) return;
  ep_.ia().for_each<Rmr>([&](Rmr& rmr) { rmr.on_qp_gone(ep_); });
}

void Transfers::write_off() {
  release_windows();
  // No ledger has a shared buffer, or iWARP's greeting.
  if (!is_quiet() || ep_.srq() != nullptr || ep_.ia().device().is_iwarp()) {
    ep_.ia().completions().note_leftovers();
  }
  hardware_.reset();
  requests_with_device_ = receives_with_device_ = 0;
  started_ = may_hold_shared_buffers_ = false;
}

void Transfers::close() {
  if (hardware_ == nullptr || ep_.ia().has_failed()) return;
  release_windows();
  qp().close();
  write_off();
}

void Transfers::discard() {
  while (!requests_.empty()) {
    requests_[0].report = PostedRequest::Report::kNot;
    end_request(TransferStatus::kFlushed);
  }
  while (!receives_.empty()) receives_.pop();
  receive_was_posted_ = false;
  write_off();
}

}  // namespace daplrxe::core
