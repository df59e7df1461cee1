// What the requester and the responder of one QP share: its setup, attributes and state.
#pragma once

#include "device/transport/host.h"

namespace fabric::transport {

class QpCore {
 public:
  explicit QpCore(const Setup& surroundings) : setup(surroundings) {}
  virtual ~QpCore() = default;

  // Puts the QP in the error state. Both of its queues are flushed a moment later.
  virtual void enter_error() = 0;
  // The same for SQE and the send queue alone.
  virtual void enter_send_error() = 0;

  ibv_qp_state state() const { return attributes.qp_state; }
  bool reliable() const { return setup.service == wire::Service::kRc; }
  std::uint32_t mtu() const { return 128U << attributes.path_mtu; }
  // "QP 0x10000 of node 2"
  std::string name() const;

  // A message of no bytes still takes one packet.
  std::uint32_t packets_for(std::uint32_t length) const {
    return length == 0 ? 1 : ((length - 1) >> (7 + attributes.path_mtu)) + 1;
  }

  wire::Header header(wire::Opcode opcode, wire::Psn psn) const {
    return {.service = setup.service,
            .opcode = opcode,
            .destination = wire::QpNumber{attributes.dest_qp_num},
            .psn = psn};
  }

  // Only these fields, and vendor_err, are defined in a completion that failed.
  ibv_wc completion(std::uint64_t id, ibv_wc_status status) const {
    ibv_wc wc{};
    if (setup.quirks.junk_in_undefined_fields) {
      constexpr std::uint16_t kJunk = 0xa5a5;
      wc.byte_len = wc.imm_data = wc.src_qp = kJunk * 0x10001U;
      wc.pkey_index = wc.slid = kJunk;
      if (status != IBV_WC_SUCCESS) wc.opcode = static_cast<ibv_wc_opcode>(kJunk & 0xff);
    }
    wc.wr_id = id;
    wc.status = status;
    wc.qp_num = wire::raw(setup.number);
    return wc;
  }

  const Setup setup;
  ibv_qp_attr attributes{.path_mtu = IBV_MTU_4096};
};

}  // namespace fabric::transport
