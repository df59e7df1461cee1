// One end of a connection, as InfiniBand's connection manager keeps it:
//
//   active   REQ ->          <- REP   RTU ->        DREQ ->
//   passive         -> REQ   REP ->          -> RTU          <- DREP   then timewait
//
// A datagram service lookup (SIDR) is the first two steps alone.
//
// The timer runs while a REQ, REP, DREQ or SIDR_REQ awaits its answer, and during timewait. A retry
// is charged only when the message or its answer is known to be lost or ignored. Mere silence may
// be a stopped peer: it repeats the message, at the unscaled interval, for free. A peer
// that runs, but whose program has not answered, says so with an MRA. That is charged too, but from
// then on each retry takes 69 s in place of 4.3 s.
#pragma once

#include <optional>

#include "base/timer.h"
#include "device/cm/host.h"

namespace fabric::cm {

class Manager;

enum class State : std::uint8_t {
  kIdle,
  kReqSent,
  kReqReceived,
  kRepSent,
  kRepReceived,
  kEstablished,
  kDreqSent,
  kDreqReceived,
  kTimewait,
};

enum class Event : std::uint8_t {
  kReplied,  // With the REP, or the SIDR_REP.
  kEstablished,
  kRejected,  // With the REJ.
  kUnreachable,
  kDisconnected,
  kDisconnectTimedOut,
  kTimewaitOver,
};

class Owner {
 public:
  virtual ~Owner() = default;
  virtual void on_event(Event event, const wire::CmMessage* message) = 0;
};

class Connection {
 public:
  // The active end: sends a REQ or a SIDR_REQ.
  Connection(Manager& manager, const Route& route, const wire::CmMessage& request, Owner& owner);
  // The passive end, for one that arrived.
  Connection(Manager& manager, const Route& route, const wire::CmMessage& request);
  // Tells the peer, once and without waiting, whatever ends the present state.
  ~Connection();

  void set_owner(Owner& owner) { owner_ = &owner; }

  // What the program can ask for. Each is false in a state that does not allow it.
  bool reply(const wire::CmMessage& reply);
  bool confirm();
  bool reject(const wire::CmMessage& rejection);
  bool disconnect(wire::CmMessage request = {});
  // Data arrived, so the peer has the REP, whatever became of its RTU.
  bool assume_established();

  void receive(const wire::CmMessage& message);
  void note_loss();
  // What the peer's kernel would send if its process ended now.
  std::optional<wire::CmMessage> farewell() const;

  State state() const { return state_; }
  const Route& route() const { return route_; }
  wire::CommId local_id() const { return local_id_; }
  wire::CommId remote_id() const { return remote_id_; }
  wire::QpNumber remote_qp() const { return remote_qp_; }

 private:
  void on_duplicate_request(const wire::CmMessage& request);
  void on_mra();
  void on_rep(const wire::CmMessage& rep);
  void on_rej(const wire::CmMessage& rej);
  void on_dreq(const wire::CmMessage& dreq);
  void on_timer();

  wire::CmMessage addressed(wire::CmKind kind, wire::CmMessage body = {}) const;
  wire::CmMessage refusal(wire::RejectReason reason) const;
  void send(const wire::CmMessage& message, std::uint32_t attempt = 1);
  void ask(State state, const wire::CmMessage& question);
  void repeat_question();
  void enter(State state);
  void notify(Event event, const wire::CmMessage* message = nullptr);

  Manager& manager_;
  Owner* owner_ = nullptr;
  Route route_;
  const bool datagram_;
  const wire::CommId local_id_;
  wire::CommId remote_id_{};
  wire::QpNumber local_qp_{};
  wire::QpNumber remote_qp_{};
  std::uint8_t ack_timeout_;
  State state_ = State::kIdle;

  Timer timer_;
  std::unique_ptr<wire::CmMessage> question_;  // Sent, and not yet answered.
  std::uint32_t attempts_ = 0;
  std::uint32_t retries_ = 0;
  std::uint32_t rtus_ = 0;
  bool lost_ = false;
  bool extended_ = false;  // By an MRA
  bool rejected_ = false;
};

}  // namespace fabric::cm
