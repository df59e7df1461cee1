// A QP's place in the device: it gives the transport a route, the fault rules and two CQs.
#pragma once

#include "device/engine/cq.h"
#include "device/engine/losses.h"
#include "device/engine/timing.h"
#include "device/engine/watch.h"
#include "device/transport/queue_pair.h"

namespace fabric::engine {

class Qp final : transport::Host, link::Sender {
 public:
  struct Parts {
    std::uint32_t device;
    wire::Service service;
    transport::Domain domain;
    transport::Domain receive_domain;
    transport::SendQueue& sends;
    transport::ReceiveQueue& receives;
    Cq& send_cq;
    Cq& receive_cq;
    bool shared_receives;
    bool signal_all;
    std::function<void(ibv_event_type)> raise;
  };

  // The iWARP connection that a QP belongs to.
  class Stream {
   public:
    virtual ~Stream() = default;
    // It has failed, been closed or gone, and belongs to the stream no more.
    virtual void on_qp_stopped(bool orderly) = 0;
    virtual void on_send_held() = 0;
  };

  // These two throw Refusal.
  Qp(Engine& engine, Parts parts);
  void modify(const ibv_qp_attr& wanted, unsigned mask);
  ~Qp() override;
  // A change that is known to be good. With a path, the QP gets a new peer.
  void apply(const ibv_qp_attr& wanted, unsigned mask, const Path* path = nullptr);

  void set_stream(Stream* stream) { stream_ = stream; }
  bool has_stream() const { return stream_ != nullptr; }
  // Ends its connection, if it has one, and fails it.
  void end_stream(bool orderly);
  // Its connection has ended, or could not be made.
  void leave_stream(bool orderly);
  // From the next apply(), it sends nothing until it has received something.
  void await_first_message() { awaits_first_message_ = true; }
  bool awaits_first_message() const { return awaits_first_message_; }

  // False if the QP takes no requests yet.
  bool ring_doorbell() {
    if (peer_ != nullptr) link::Link::prepare(*peer_);
    return transport_.ring_doorbell();
  }

  transport::QueuePair& transport() { return transport_; }
  wire::QpNumber number() const { return transport_.setup.number; }
  wire::Service service() const { return transport_.setup.service; }

  // False if the packet is not for this QP, as it now is.
  bool deliver(const link::Arrival& arrival);
  // straight.cc
  bool takes_straight(const link::Arrival& arrival) const;
  bool may_coalesce_acks() { return watch_.is_unwatched(route_); }

  trace::Clue why_not_taken(const link::Arrival& arrival) const;
  void on_death(link::ProcessId process);
  void fail_if_cq_is_dead();

 private:
  transport::Fate transmit(const transport::Outgoing& packet) override;
  bool transmit_ack(wire::Psn psn, transport::Round round, std::uint32_t message) override;
  void report_loss(wire::Psn psn, transport::Round round) override;
  FABRIC_HOT void complete_send(const ibv_wc& completion) override {
    send_cq_.post(completion, false);
  }
  FABRIC_HOT void complete_receive(const ibv_wc& completion, bool solicited) override {
    receive_cq_.post(completion, solicited);
  }
  void raise(ibv_event_type event) override { raise_(event); }
  FABRIC_RARE void explain(transport::Mishap mishap) override;
  void on_error() override;
  void on_room() override;

  void stop_placing();
  void forget_peer();
  bool send_straight(const wire::Header& header, const wire::Pieces& payload,
                     transport::Round round);
  transport::Fate transmit_any(const transport::Outgoing& packet);
  transport::Fate transmit_to_peer(const transport::Outgoing& packet);
  bool is_from_peer(const link::Arrival& arrival) const;
  bool deliver_from_peer(const link::Arrival& arrival);
  bool has_room(link::Peer& peer, const transport::Outgoing& packet);
  transport::Fate send(link::Peer& peer, const link::Envelope& route, const wire::Gid* group,
                       const transport::Outgoing& packet);
  transport::Fate send_through_rules(link::Peer& peer, const link::Parcel& parcel,
                                     const transport::Outgoing& packet);
  Timing& timing();
  bool deliver_timed(const link::Arrival& arrival);
  void note_loss(wire::Psn psn, transport::Round round);
  // causes.cc
  void note_verdict(const link::Verdict& verdict, const transport::Outgoing& packet);
  void note_own_loss(const transport::Outgoing& packet, const trace::Clue& why);
  trace::Clue why_unanswered();
  board::Endpoint endpoint() const { return {engine_.link().self().node, wire::raw(number())}; }

  // qp_network.cc
  void choose_way();
  transport::Fate transmit_checked(const transport::Outgoing& original);
  transport::Fate transmit_datagram(const transport::Outgoing& packet);
  transport::Fate lose(link::Peer& peer, const link::Envelope& route,
                       const transport::Outgoing& packet, const trace::Clue& why);
  trace::Clue reason_to_discard(const link::Arrival& arrival) const;
  bool deliver_checked(const link::Arrival& arrival);
  bool deliver_datagram(const link::Arrival& arrival);

  Engine& engine_;
  const std::uint32_t device_;
  Cq& send_cq_;
  Cq& receive_cq_;
  std::function<void(ibv_event_type)> raise_;

  link::Envelope route_;
  link::Peer* peer_ = nullptr;
  link::Peer* awaited_ = nullptr;  // Where we stand in line for room.
  bool checks_packets_ = false;
  bool goes_straight_ = false;
  bool awaits_first_message_ = false;
  std::uint16_t pkey_ = 0;
  Stream* stream_ = nullptr;
  Losses losses_;
  bool closed_ = false;  // It is in error because it was told to be.

  transport::QueuePair transport_;
  Watch watch_{engine_.run(), transport_};
  std::unique_ptr<Timing> timing_;
  trace::Clue dead_end_;  // That of its path
};

}  // namespace fabric::engine
