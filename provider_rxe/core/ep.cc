// Makes, modifies and frees an endpoint.
#include "core/ep.h"

#include "core/hints.h"
#include "core/srq.h"

namespace daplrxe::core {

Ep::Ep(Ia& ia, const EpConfig& config, int position) : Object(kKind, ia) {
  if (config.srq != nullptr) config.srq->check_operational();
  adopt(config, position, nullptr);
}

Ep::~Ep() { connection_.abandon(); }

void Ep::retire(Lock&) {
  const EpState state = connection_.state();
  if (state == EpState::kReserved || state == EpState::kPassivePending ||
      state == EpState::kTentativePending) {
    throw connection_.wrong_state();
  }
  // Destroying the QP may take its completions with it, and the SRQ must learn of its buffers.
  if (srq() != nullptr) {
    connection_.abandon();
    transfers_.stop();
    transfers_.await_shared_buffers();
  } else if (ia().device().is_iwarp()) {
    connection_.tell_peer();  // Or the QP's going would reset the connection.
  }
  transfers_.close();
}

void Ep::adopt(EpConfig config, int position, const EpConfig* replaced) {
  // Soft-RoCE checks a shared buffer against the QP's domain, not the SRQ's.
  if (config.srq != nullptr && config.pz != nullptr && config.pz != &config.srq->pz()) {
    throw bad_argument(replaced != nullptr ? position : 2);
  }
  config.check_and_complete(ia().limits(), position, replaced);
  transfers_.configure(config);

  const EpAttributes& attributes = config.attributes;
  if (attributes.soft_watermark != config_.attributes.soft_watermark) {
    soft_watermark_ = attributes.soft_watermark > 0 ? attributes.soft_watermark : kNoWatermark;
  }
  pz_ = config.pz;
  srq_ = config.srq;
  connect_evd_ = config.connect_evd;
  receive_feed_ = {config.receive_evd, attributes.receive_mode()};
  request_feed_ = {config.request_evd, attributes.request_mode()};
  config_ = config;
}

void Ep::modify(const EpConfig& config, Change change) {
  const EpState state = connection_.state();
  const bool unconnected = state == EpState::kUnconnected;
  const bool tentative = state == EpState::kTentativePending;
  const bool held = state == EpState::kReserved || state == EpState::kPassivePending;
  if (!(unconnected || (!change.specific_attributes && (tentative || (held && !change.pz))))) {
    throw connection_.wrong_state();
  }
  if (config.attributes.receive_flags != config_.attributes.receive_flags &&
      transfers_.has_ever_received()) {
    throw bad_state(Subtype::kEpReceivesPosted);
  }
  adopt(config, 3, &config_);
}

void Ep::set_watermarks(int soft, int hard) {
  if (soft < kNoWatermark) throw bad_argument(2);
  if (hard < kNoWatermark) throw bad_argument(3);
  ia().completions().reap();
  config_.attributes.soft_watermark = soft_watermark_ = soft;
  hard_watermark_ = hard;
  check_watermarks();
}

DAPLRXE_RARE void Ep::check_watermarks() {
  const auto is_passed = [&](int mark) {
    return mark != kNoWatermark && transfers_.buffers() > mark;
  };
  if (is_passed(soft_watermark_)) {
    soft_watermark_ = kNoWatermark;
    ia().raise(EventNumber::kAsyncEpBroken, *this, Reason::kWatermark);
  }
  const EpState state = connection_.state();
  const bool connected = state == EpState::kConnected || state == EpState::kDisconnectPending;
  if (connected && is_passed(hard_watermark_)) connection_.fail();
}

}  // namespace daplrxe::core
