// rdma_cm for one process: its addresses, ports and listeners, and its messages' way over the link.
//
// No kernel answers for a port that nobody has, or for a process that has died. The asking process
// plays that kernel itself: it sends to its own ring in the other node's name, through the same
// fault rules as any message.
#pragma once

#include <netinet/in.h>

#include <map>

#include "device/cm/manager.h"
#include "device/link/head_start.h"
#include "device/link/link.h"
#include "shared/trace/clue.h"

namespace fabric::engine {

class CmId;
enum class CmEventType : std::uint32_t;
class Engine;

struct SocketAddress {
  wire::Gid ip;
  std::uint16_t port = 0;
};

// Empty for a family other than IPv4 and IPv6.
std::optional<SocketAddress> from_sockaddr(const sockaddr& address);
// A sockaddr_in if the address is IPv4.
sockaddr_in6 to_sockaddr(const SocketAddress& address);
bool is_localhost(const wire::Gid& ip);

class Connector final : cm::Host {
 public:
  explicit Connector(Engine& engine);

  cm::Manager& manager() { return manager_; }

  // A node has its fabric addresses and, as aliases, those of its network namespace.
  std::optional<link::Port> find_local(const wire::Gid& ip);
  // Of the nodes that share an alias, the one where something is bound to the port.
  std::optional<link::Port> find_remote(const SocketAddress& address, link::PortSpace space);

  // Gives the port, which it chooses if asked for 0. Throws Refusal.
  std::uint16_t bind(CmId& id, const SocketAddress& address);
  void unbind(CmId& id);
  // Whether another id shares this one's address and port, which keeps it from listening.
  bool has_rival(const CmId& id) const;
  // For the processes that could be about to listen at the address.
  link::HeadStart head_start_for(const wire::Gid& ip);

  void deliver(const link::Arrival& arrival);
  void on_death(link::ProcessId process, bool crashed);

  // Gives the cause, should either end of the connection get that event.
  void explain(std::uint32_t connection, CmEventType event, const trace::Clue& clue);

 private:
  using PortKey = std::pair<link::PortSpace, std::uint16_t>;

  bool send(cm::Route& route, const wire::CmMessage& message, std::uint32_t attempt) override;
  void report_loss(const cm::Route& route, const wire::CmMessage& unanswered) override;
  cm::Admission admit(const cm::Route& route, const wire::CmMessage& request) override;
  void adopt(std::unique_ptr<cm::Connection> connection, const wire::CmMessage& request) override;

  link::Envelope envelope_for(const cm::Route& route) const;
  link::Verdict judge(const cm::Route& route, const link::Envelope& envelope,
                      const wire::CmMessage& message, std::uint32_t attempt);
  void explain_message(const cm::Route& route, const link::Envelope& envelope,
                       const wire::CmMessage& message, const link::Verdict& verdict);
  // `other` is the id in the way, if this process has it.
  [[noreturn]] void refuse_bind(const SocketAddress& address, link::PortSpace space, int error,
                                const CmId* other) const;
  CmId* find_listener(const wire::CmMessage& request) const;
  bool has_alias(std::uint8_t node, const wire::Gid& ip);
  void publish_aliases();
  std::uint16_t choose_port(link::PortSpace space);

  Engine& engine_;
  cm::Manager manager_;
  std::multimap<PortKey, CmId*> bindings_;
  link::Activities activities_;
  std::uint32_t next_port_;
  bool aliases_published_ = false;
};

}  // namespace fabric::engine
