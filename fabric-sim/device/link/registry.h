// What a node's kernel would know for all of its processes: who lives, who has which rdma_cm port,
// who listens to multicast. It is one small shared file per node. A slot belongs to whoever holds a
// lock on its byte of that file, so death gives everything back.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/fd.h"
#include "base/mapping.h"
#include "device/link/addresses.h"
#include "shared/board/run.h"

namespace fabric::link {

enum class PortSpace : std::uint8_t { kConnected, kDatagram };

class Registry {
 public:
  // Claims a slot on the run's own node. Throws std::system_error.
  explicit Registry(const board::Run& run);

  ProcessId self() const { return self_; }
  // Counts the processes that have had this slot.
  std::uint8_t life() const { return static_cast<std::uint8_t>(token_ >> 8); }
  std::string socket_name(ProcessId process) const;
  int directory() const { return directory_.get(); }

  // True from a crash of the node until a process starts on it again.
  bool is_dark(std::uint8_t node);

  bool claim_port(PortSpace space, std::uint16_t port);
  void release_port(PortSpace space, std::uint16_t port);
  // Zero if no living process has it.
  Slot port_owner(std::uint8_t node, PortSpace space, std::uint16_t port);
  // Whether the port's owner, on this node, last bound it to the wildcard address.
  void set_wildcard(PortSpace space, std::uint16_t port, bool wildcard);
  bool is_wildcard(PortSpace space, std::uint16_t port);
  void set_listening(PortSpace space, std::uint16_t port, bool listening);
  bool is_listening(std::uint8_t node, PortSpace space, std::uint16_t port);
  std::vector<std::uint16_t> listening_ports(std::uint8_t node, PortSpace space);

  // Nothing if it is not alive; zero if it is in a PID namespace that we cannot see into.
  std::optional<pid_t> holder(ProcessId process);
  bool has_existed(ProcessId process);
  // The node's living processes, each as holder() gives it.
  std::vector<pid_t> processes(std::uint8_t node);

  void set_multicast(bool listening);
  std::vector<ProcessId> multicast_listeners();

  // The real addresses of the network namespace that a node's processes run in.
  void publish_aliases(std::span<const wire::Gid> addresses);
  bool has_alias(std::uint8_t node, const wire::Gid& address);

  // In the child of a fork: lets go of the descriptors, and of nothing that they stand for.
  void abandon();

 private:
  struct Table;
  struct Node {
    Fd file;
    Mapping mapping;
  };

  Node& open_node(std::uint8_t node);
  Table& table(std::uint8_t node);
  void claim_slot();
  bool is_alive(std::uint8_t node, std::uint16_t token);

  const board::Run& run_;
  Fd directory_;
  std::map<std::uint8_t, Node> nodes_;
  ProcessId self_;
  const pid_t pid_ = ::getpid();
  std::uint16_t token_ = 0;  // Our life and slot.
};

}  // namespace fabric::link
