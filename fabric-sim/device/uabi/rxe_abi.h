// The ABI of rdma-core's rxe driver. Linux's header for it grew until 5.16, and the driver that
// runs may be newer than the header that we are built with, so the later parts are stated here.
#pragma once

#include <netinet/in.h>
// After it, since the two headers define the same structures.
#include <rdma/rdma_user_rxe.h>

#include <cstdint>
#include <cstring>

namespace fabric::uabi {

// rxe_queue_buf, which the elements follow.
struct RxeRingHeader {
  std::uint32_t log2_elem_size;
  std::uint32_t index_mask;
  alignas(128) std::uint32_t producer_index;
  alignas(128) std::uint32_t consumer_index;
};
static_assert(sizeof(RxeRingHeader) == 384);

// rxe_create_ah_resp
struct RxeCreateAhResponse {
  std::uint32_t ah_num;
  std::uint32_t reserved;
};

// rxe_send_wr::wr.ud
struct RxeDatagram {
  std::uint32_t remote_qpn;
  std::uint32_t remote_qkey;
  std::uint16_t pkey_index;
  std::uint32_t ah_num;
};

// rxe_send_wr::wr.mw
struct RxeBind {
  std::uint64_t addr;
  std::uint64_t length;
  std::uint32_t mr_lkey;
  std::uint32_t mw_rkey;
  std::uint32_t rkey;
  std::uint32_t access;
};

template <typename Part>
Part part_of(const rxe_send_wr& request) {
  static_assert(sizeof(Part) <= sizeof request.wr);
  Part part;
  std::memcpy(&part, &request.wr, sizeof part);
  return part;
}

}  // namespace fabric::uabi
