// An endpoint's connection: its DAT state, and the one event that ends each attempt.
//
//   active   idle -> resolving -> requested -+-> established -> draining -> closing -> idle
//   passive  idle ---------------> accepted -+
//
// Any phase may go straight to closing. There the QP is stopped, and the event is held back until
// the device has returned all posted work, so that it comes after the last completion.
//
// One timer runs the consumer's connect timeout until the connection is established, and bounds
// the closing phase.
#pragma once

#include <vector>

#include "core/event.h"
#include "core/links.h"
#include "core/private_data.h"
#include "core/progress.h"
#include "verbs/queues.h"

namespace daplrxe::core {

class Ep;

// DAT's numbers.
enum class EpState : uint8_t {
  kUnconnected = 0,
  kReserved = 2,
  kPassivePending = 4,
  kActivePending = 6,
  kTentativePending = 7,
  kConnected = 9,
  kDisconnectPending = 10,
  kDisconnected = 11,
  kCompletionPending = 12,
};

struct Peer {
  verbs::Address address;  // With its port.
  uint64_t qualifier;
};

// The OFA provider's rule, so that each finds the other's listeners.
uint16_t port_of(uint64_t qualifier);

class Connection final : public LinkClient {
 public:
  explicit Connection(Ep& ep);

  EpState state() const { return state_; }
  // The status for a call that the state does not allow.
  Status wrong_state() const;
  bool is_under_way() const { return phase_ != Phase::kIdle; }
  // For service points and requests, which hold an EP that has no connection yet.
  void set_state(EpState state) { state_ = state; }

  Peer& peer() { return peer_; }
  uint64_t local_qualifier() const { return local_qualifier_; }

  void connect(const Peer& peer, uint32_t timeout, verbs::Bytes data);
  // The EP's QP must be prepared. A null link is a request that the peer has given up.
  void accept(LinkPtr link, const Peer& peer, uint64_t qualifier, verbs::ReadDepths asked,
              verbs::Bytes data);
  void disconnect(bool graceful);
  void reset();
  // The EP is being freed: tells the peer, and raises no event.
  void abandon();
  // Asks the peer to disconnect, if it is connected.
  void tell_peer();

  // Ends the connection or the attempt, if there is one, with the event that suits its phase.
  void fail();
  // Moves on if the transfers that it was waiting for have ended.
  void advance() {
    if (phase_ > Phase::kEstablished) advance_closing();
  }

  void on_peer_heard() {
    if (phase_ == Phase::kAccepted) on_early_data();
  }
  void on_success() {
    if (phase_ == Phase::kClosing && !was_established_) establish_in_hindsight();
  }
  // On iWARP the QP is at work before the event that ends the setup has been read. What completes
  // meanwhile is kept until then, so that it comes after ESTABLISHED and cannot hide a rejection.
  bool defers(const ibv_wc& completion) {
    return (phase_ == Phase::kRequested ||
            (phase_ == Phase::kAccepted && completion.status == IBV_WC_WR_FLUSH_ERR &&
             is_iwarp())) &&
           defer(completion);
  }
  // It has begun to flush, and has not said why.
  void on_qp_stopped();
  void on_late_post();
  void on_qp_error();
  void on_last_shared_receive() { end_shared_receives(true); }
  void on_completions_lost();
  void on_link_event(verbs::CmEvent& event) override;

 private:
  enum class Phase : uint8_t {
    kIdle,
    kResolving,
    kRequested,
    kAccepted,
    kEstablished,
    kDraining,
    kClosing,
  };

  // In connection_setup.cc.
  void begin_request();
  void resolve_address();
  void on_setup_event(verbs::CmEvent& event);
  void on_resolution_error(int status, int attempts, void (Connection::*retry)());
  void resolve_route();
  void send_request();
  void on_reply(const verbs::CmEvent& event);
  void on_rejected(const verbs::CmEvent& event);
  void on_early_data();
  verbs::Offer offer(verbs::ReadDepths reads) const;
  void start_qp(verbs::ReadDepths reads);
  verbs::ReadDepths agree_on_reads(verbs::ReadDepths asked) const;
  void establish();
  bool defer(const ibv_wc& completion);
  void take_deferred();

  bool is_iwarp() const;
  void close(EventNumber outcome, bool awaits_answer = false);
  void establish_in_hindsight();
  void end_shared_receives(bool heard);
  void advance_closing();
  void finish_closing();
  void on_timer();
  void post_event(EventNumber number);
  void report_qp_dead();

  Ep& ep_;
  EpState state_ = EpState::kUnconnected;
  Phase phase_ = Phase::kIdle;
  EventNumber outcome_{};
  bool was_established_ = false;
  bool awaits_answer_ = false;
  bool reported_qp_dead_ = false;
  int attempts_ = 0;
  LinkPtr link_;
  Progress::Timer timer_;
  Deadline closing_deadline_;
  Peer peer_{};
  uint64_t local_qualifier_ = 0;
  private_data::Request request_;
  std::vector<ibv_wc> deferred_;
  verbs::PrivateData received_;  // Events point into it, until the EP is reset or freed.
};

}  // namespace daplrxe::core
