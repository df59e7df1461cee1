// The wiring of one run on kernel Soft-RoCE.
//
//   rxe_fs0_1 - fs0n1 ==|== port1 -+             Left: our network namespace, since rxe sends
//                       |          +- switch     nothing from any other. Right: a nameless one
//   rxe_fs0_2 - fs0n2 ==|== port2 -+             that only this object keeps alive.
//
// When that namespace goes, the kernel removes the veth pairs, and with them the addresses, qdiscs
// and rxe devices. So there is nothing to restore, however the run ends. The host's firewall does
// not see the switch's traffic either, which Docker's rules would drop.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/fd.h"
#include "command/backends/rxe/netlink.h"

namespace fabric::backends::rxe {

// Each node has a neighbour entry for every other.
inline constexpr int kMostNodes = 64;

class Network {
 public:
  Network() = default;
  Network(const Network&) = delete;
  Network& operator=(const Network&) = delete;
  ~Network();  // waits a while for the kernel to remove everything

  void build(int nodes);

  // Nodes count from 1, which is the last byte of the address.
  std::string address(int node) const;
  std::string device(int node) const;
  const std::vector<int>& interfaces() const { return interfaces_; }  // their indexes, in order

 private:
  std::string interface(int node) const;
  bool traces_remain() const;
  void make_switch();
  void claim_slot();
  void plug(int node);
  void configure(int node) const;
  void await_carrier(int node) const;

  Netlink host_{NETLINK_ROUTE};
  Fd host_namespace_;
  std::optional<Netlink> switch_;
  int slot_ = 0;  // tells our names and addresses from those of other runs
  std::vector<int> interfaces_;
};

}  // namespace fabric::backends::rxe
