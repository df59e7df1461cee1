// What we keep beside each rdma_cm_id. Its members need Lock.
#pragma once

#include <rdma/rdma_cma.h>

#include "interposer/stable_map.h"

namespace fabric::interposer {

struct CmId {
  rdma_cm_id* raw = nullptr;
  bool synchronous = false;  // its calls wait for their own events, and the program reads none
  bool established = false;
  std::uint32_t qp_number = 0;
  board::Connection link;
  // Our events that the program has not acknowledged, or that are being set up. rdma_destroy_id
  // waits for them as it does for the kernel's.
  int unacknowledged = 0;
};

inline constinit StableMap<CmId> cm_ids;

}  // namespace fabric::interposer
