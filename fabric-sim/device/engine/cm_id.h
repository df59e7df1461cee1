// An rdma_cm identifier: from an address, by way of a route, to a listener or a connection.
// Its calls refuse, by throwing Refusal, what the kernel's refuse.
#pragma once

#include <infiniband/verbs.h>

#include "device/engine/connector.h"

namespace fabric::engine {

// The values are those of rdma_cm_event_type.
enum class CmEventType : std::uint32_t {
  kAddressResolved = 0,
  kAddressError,
  kRouteResolved,
  kConnectRequest = 4,
  kConnectResponse,
  kConnectError,
  kUnreachable,
  kRejected,
  kEstablished,
  kDisconnected,
  kMulticastJoin = 12,
  kTimewaitExit = 15,
};

struct CmEvent {
  CmEventType type;
  int status = 0;
  const wire::CmMessage* message = nullptr;  // The peer's, if the event has its parameters.
  wire::Bytes private_data;
};

class CmId : cm::Owner {
 public:
  class Observer {
   public:
    virtual ~Observer() = default;
    virtual void on_event(const CmEvent& event) = 0;
    // Of a listener: how many requests the program has not yet fetched, and a new one.
    virtual std::uint32_t unread_requests() const = 0;
    virtual void on_request(std::unique_ptr<CmId> id, const CmEvent& event) = 0;
  };

  struct Options {
    bool reuse_address = false;
    bool one_family = false;
    std::uint8_t type_of_service = 0;
    std::optional<std::uint8_t> ack_timeout;
  };

  static constexpr std::uint32_t kDatagramQkey = 0x01234567;
  // 0.54 s, which is what Linux works out for a RoCE path.
  static constexpr std::uint8_t kAckTimeout = 17;

  static link::PortSpace space_of(std::uint16_t port_space);

  // Of the class that suits the adapter.
  static std::unique_ptr<CmId> make(Engine& engine, std::uint16_t port_space,
                                    wire::Service service);
  CmId(Engine& engine, std::uint16_t port_space, wire::Service service);
  ~CmId() override;
  void set_observer(Observer& observer) { observer_ = &observer; }

  void bind(const SocketAddress& address);
  void resolve_address(const std::optional<SocketAddress>& source, SocketAddress destination,
                       Duration timeout);
  void resolve_route();
  void listen(std::uint32_t backlog);

  // `offer` has the QP, the read limits and the retry counts.
  virtual void connect(wire::CmMessage offer, wire::Bytes private_data);
  virtual void accept(wire::CmMessage offer, wire::Bytes private_data);
  virtual void confirm();
  // After either of those two has failed: rejects the connection, if it is not too late for that.
  virtual void give_up();
  virtual void reject(wire::RejectReason reason, wire::Bytes private_data);
  virtual void disconnect();
  virtual void assume_established();

  // What to give a QP on its way to `state`, and the mask for it.
  virtual unsigned qp_attributes(ibv_qp_state state, ibv_qp_attr& attributes) const;
  ibv_ah_attr address_of(const wire::Gid& destination) const;

  Options& options() { return options_; }
  const Options& options() const { return options_; }
  std::uint16_t port_space() const { return port_space_; }
  link::PortSpace space() const { return space_of(port_space_); }
  const board::Settings& settings() const;
  bool is_datagram() const { return service_ == wire::Service::kUd; }
  bool is_bound() const { return stage_ != Stage::kIdle; }
  bool has_route() const { return stage_ >= Stage::kRouteResolved; }
  bool listening() const { return stage_ == Stage::kListening; }
  const SocketAddress& source() const { return source_; }
  const std::optional<SocketAddress>& destination() const { return destination_; }
  // Empty while the id has no device.
  const std::optional<link::Port>& local_port() const { return local_; }
  ibv_mtu path_mtu() const;
  wire::Gid local_gid() const;
  const wire::Gid& remote_gid() const { return remote_gid_; }

  // For the Connector.
  bool covers(const wire::Gid& bound, const wire::Gid& ip) const;
  std::uint32_t backlog() const { return backlog_; }
  bool has_backlog_room() const { return observer_->unread_requests() < backlog_; }
  void take_request(std::unique_ptr<cm::Connection> connection, const wire::CmMessage& request);

 protected:
  enum class Stage : std::uint8_t {
    kIdle,
    kBound,
    kListening,
    kResolving,
    kAddressResolved,
    kRouteResolved,
    kConnecting,  // And whatever follows: the connection has its own states.
  };

  // The terms of the connection, as this end's QP needs them.
  struct Terms {
    wire::QpNumber remote_qp{};
    wire::Psn receive_psn;
    wire::Psn send_psn;
    std::uint8_t responder_resources = 0;
    std::uint8_t initiator_depth = 0;
    std::uint8_t retry_count = 0;
    std::uint8_t rnr_retry_count = 0;
  };

  // A request that waits for its listener.
  struct EarlyRequest {
    wire::CmMessage message;
    link::HeadStart head_start;
  };

  virtual void store_private_data(wire::CmMessage& message, wire::Bytes data) const;
  virtual wire::Bytes private_data_of(const wire::CmMessage& message) const;
  void on_timer();
  void on_event(cm::Event event, const wire::CmMessage* message) override;
  bool finds_listener();
  void send_request(wire::CmMessage request);
  void report(const CmEvent& event);
  void adopt_terms(const wire::CmMessage& message);
  cm::Connection& connection() const;

  // cm_causes.cc
  void explain_no_listener(CmEventType event) const;
  // Before this end does something that the other gets REJECTED for.
  void explain_rejection(std::string_view deed) const;
  void require_stage(Stage wanted, std::string_view needs) const;
  [[noreturn]] void refuse_step(std::string_view needs) const;

  Engine& engine_;
  Observer* observer_ = nullptr;
  const std::uint16_t port_space_;
  const wire::Service service_;
  Options options_;
  Stage stage_ = Stage::kIdle;
  std::uint32_t backlog_ = 0;

  SocketAddress source_;
  std::optional<SocketAddress> destination_;
  std::optional<link::Port> local_;
  wire::Gid remote_gid_;
  Timer timer_;
  std::unique_ptr<EarlyRequest> early_;
  Terms terms_;
  std::unique_ptr<cm::Connection> connection_;
};

}  // namespace fabric::engine
