// Numbers a run's connections in order of creation, so that both ends and every layer agree.
#pragma once

#include <atomic>
#include <cstdint>

#include "shared/board/shared_map.h"
#include "shared/rules/site.h"

namespace fabric::board {

struct Endpoint {
  std::uint32_t node = 0;
  std::uint32_t qp = 0;
};

// The number is zero if the endpoint has no connection, or the table has no room.
struct Connection {
  std::uint32_t number = 0;
  rules::Side side = rules::Side::kNone;
  std::uint32_t peer_node = 0;  // known once joined
};

class Connections {
 public:
  // Once, before any other use. False if the disk is full.
  bool prepare() const { return reserve_on_disk(&count_, sizeof count_) && endpoints_.prepare(); }

  // At rdma_connect, and at RTR. Calling either again changes nothing.
  Connection open(Endpoint local);
  Connection join(Endpoint local, Endpoint remote);

  Connection find(Endpoint local);

  // When a QP is reset or destroyed; also when it is made, since a killed process forgets nothing.
  void forget(Endpoint local);

  std::uint32_t count() const { return count_.load(); }

 private:
  std::uint64_t number(std::atomic<std::uint64_t>& cell, std::uint32_t peer);

  std::atomic<std::uint32_t> count_;
  SharedMap<18> endpoints_;
};

}  // namespace fabric::board
