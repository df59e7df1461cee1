// An RC, UC or UD queue pair: its state, and which of its halves gets each event.
//
// An error stops both halves at once, but what they hold is flushed by a timer, as an adapter does
// it after the call has returned. A reset that comes first discards it without completions.
#pragma once

#include "device/transport/requester.h"
#include "device/transport/responder.h"

namespace fabric::transport {

class QueuePair final : public QpCore {
 public:
  // Not scaled: it is a lead that the program's next call must have.
  static constexpr Duration kFlushDelay = std::chrono::microseconds(200);

  explicit QueuePair(const Setup& surroundings) : QpCore(surroundings) {}

  // The caller has had the change checked by find_fault().
  void modify(const ibv_qp_attr& wanted, unsigned mask);
  ibv_qp_attr query() const;
  void enter_error() override;
  void enter_send_error() override;

  // The program posted sends. False, and they are discarded, in a state that takes none.
  bool ring_doorbell();
  // The program may have posted receives, which a QP in error flushes.
  void look_at_receives();
  // The link has room again.
  void resume();

  // False when the QP is in no state to take the packet.
  bool receive(const wire::Packet& packet, Round round);
  // The same for a request whose stores go to the sink.
  bool receive(const wire::Packet& request, Round round, Sink& sink);
  bool receive_datagram(const wire::Packet& packet, const Origin& origin);
  void note_loss(wire::Psn psn, Round round) { requester_.note_loss(psn, round); }
  void note_peer_gone() { requester_.note_peer_gone(); }
  wire::Psn expected_psn() const { return responder_.expected_psn(); }
  Round round() const { return requester_.round(); }

 private:
  bool can_receive(const wire::Header& header) const;
  void flush_soon();
  void flush();

  bool announce_ = false;      // In RTR, until the first request has raised COMM_EST.
  bool receives_due_ = false;  // For the next flush, which otherwise takes only sends.
  bool last_wqe_due_ = false;
  Timer flush_timer_{setup.timers, [this] { flush(); }};
  Requester requester_{*this};
  Responder responder_{*this};
};

}  // namespace fabric::transport
