// An rdma_cm identifier of an iWARP adapter, which behaves as Linux's iwcm and siw do.
//
// The connection is a TCP stream. The identifier itself takes its QP to RTS, and from then on each
// ends with the other: a QP that fails or is destroyed closes the connection, and a connection that
// closes fails the QP, at both ends and whatever their programs do.
//
// Underneath are the messages of any other connection, so that the same rules act on them. A REQ
// stands for TCP's handshake and MPA's request, a REP or REJ for its reply, and a DREQ for FIN or
// RST.
#pragma once

#include "device/engine/cm_id.h"
#include "device/engine/qp.h"

namespace fabric::engine {

class IwarpId final : public CmId, Qp::Stream {
 public:
  IwarpId(Engine& engine, std::uint16_t port_space, wire::Service service);
  ~IwarpId() override;

  void connect(wire::CmMessage offer, wire::Bytes private_data) override;
  void accept(wire::CmMessage offer, wire::Bytes private_data) override;
  void confirm() override;
  void give_up() override;
  void reject(wire::RejectReason reason, wire::Bytes private_data) override;
  void disconnect() override;
  void assume_established() override;
  unsigned qp_attributes(ibv_qp_state state, ibv_qp_attr& attributes) const override;

 private:
  enum class Phase : std::uint8_t { kOpening, kOpen, kClosed };

  void store_private_data(wire::CmMessage& message, wire::Bytes data) const override;
  wire::Bytes private_data_of(const wire::CmMessage& message) const override;
  void on_event(cm::Event event, const wire::CmMessage* message) override;
  void on_qp_stopped(bool orderly) override;
  void on_send_held() override;

  Qp& idle_qp(wire::QpNumber number) const;
  void open(bool passive);
  void on_reply(const wire::CmMessage& reply);
  void fail_attempt(const CmEvent& event);
  void close(bool orderly);
  void explain_reset(std::string_view deed) const;
  void tell_peer();
  void stop_qp();

  Qp* qp_ = nullptr;
  Phase phase_ = Phase::kOpening;
  bool orderly_ = true;  // Of the close
  Timer held_send_timer_;
};

// Checks a change to a QP of such an adapter, and carries out what little of it counts.
void modify_iwarp_qp(Qp& qp, const ibv_qp_attr& wanted, unsigned mask);

}  // namespace fabric::engine
