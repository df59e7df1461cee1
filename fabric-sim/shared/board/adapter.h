// What the sim device is: its kind, its limits, its GID table and the network behind its port.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace fabric::board {

// All that one kind of adapter does differently from another.
struct AdapterKind {
  std::string_view name;
  std::string_view node_type;  // as sysfs has it
  // An address is a LID, with a GID only if the program likes. There are P_Keys, and no ARP.
  bool has_lids = false;
  // Only rdma_cm can connect a QP, which then lives and dies with its connection. A request that
  // the target cannot carry out gets no NAK and no second try: it ends the connection.
  bool over_tcp = false;
  bool has_unreliable_qps = true;  // UC, UD, address handles and multicast
  bool has_immediate_data = true;
  bool read_sink_needs_remote_write = false;
};

inline constexpr std::array<AdapterKind, 3> kAdapterKinds = {{
    {.name = "roce", .node_type = "1: CA"},
    {.name = "infiniband", .node_type = "1: CA", .has_lids = true},
    {.name = "iwarp",
     .node_type = "4: RNIC",
     .over_tcp = true,
     .has_unreliable_qps = false,
     .has_immediate_data = false,
     .read_sink_needs_remote_write = true},
}};

// The addresses that every device has.
enum GidFamily : std::uint8_t { kLinkLocal, kIpv4, kIpv6, kGidFamilies };

struct GidEntry {
  GidFamily family = kGidFamilies;
  bool v1 = false;  // RoCE v1

  bool is_empty() const { return family == kGidFamilies; }
};

// The defaults are those of `--adapter roce`, whose limits are like a current Mellanox adapter's.
struct Adapter {
  enum Kind : std::uint8_t { kRoce, kInfiniband, kIwarp };
  static constexpr std::uint32_t kMaxGids = 256;

  Kind kind_index = kRoce;

  // As ibv_devinfo names them. Counts of objects are for each open device.
  std::uint32_t vendor_id = 0xffffff;  // Soft-RoCE's
  std::uint32_t vendor_part_id = 0;
  std::uint32_t device_cap_flags = 0x1223c80;
  std::uint64_t max_mr_size = ~std::uint64_t{0};
  std::uint32_t max_qp = 1U << 16;
  std::uint32_t max_qp_wr = 32'767;
  std::uint32_t max_sge = 30;
  std::uint32_t max_sge_rd = 30;
  std::uint32_t max_cq = 1U << 20;
  std::uint32_t max_cqe = 4'194'303;
  std::uint32_t max_mr = 1U << 20;
  std::uint32_t max_pd = 1U << 20;
  std::uint32_t max_qp_rd_atom = 16;
  std::uint32_t max_qp_init_rd_atom = 16;
  std::uint32_t atomic_cap = 1;
  std::uint32_t max_mw = 1U << 20;
  std::uint32_t max_mcast_grp = 8192;
  std::uint32_t max_mcast_qp_attach = 240;
  std::uint32_t max_ah = 1U << 20;
  std::uint32_t max_srq = 1U << 20;
  std::uint32_t max_srq_wr = 32'767;
  std::uint32_t max_srq_sge = 30;
  std::uint32_t num_comp_vectors = 1;
  std::uint32_t max_mtu = 4096;
  std::uint32_t active_mtu = 4096;
  std::uint32_t max_msg_sz = 1U << 30;
  std::uint32_t pkey_tbl_len = 1;
  // With room to spare, as on hardware: programs that scan the table must cope with empty entries.
  std::uint32_t gid_tbl_len = 8;
  std::array<GidEntry, kMaxGids> gids{{{kLinkLocal}, {kIpv4}, {kIpv6}}};

  // What no query tells.
  std::uint32_t max_inline = 828;
  bool send_blocks = false;   // max_qp_wr counts a send queue's 64-byte blocks, as on mlx5
  bool alloc_mw = true;       // bnxt_re has flags for windows, and no call that makes one
  bool peer_to_peer = false;  // iWARP: the end that accepted may send first
  bool routed = false;        // RoCE: each node is in an IP subnet of its own

  const AdapterKind& kind() const { return kAdapterKinds[kind_index]; }

  // The first entry for such an address. As in Linux, RoCE v2 is preferred.
  std::optional<std::uint8_t> gid_index(GidFamily family) const {
    for (const bool v1 : {false, true}) {
      for (std::uint32_t index = 0; index < gid_tbl_len; ++index) {
        if (gids[index].family == family && gids[index].v1 == v1) return index;
      }
    }
    return std::nullopt;
  }

  // A subnet manager has made each port a full member of the default partition and of partition 1,
  // and a limited member of partition 2.
  std::uint16_t pkey(std::uint32_t index) const {
    constexpr std::array<std::uint16_t, 3> kPkeys = {0xffff, 0x8001, 0x0002};
    return index < (kind().has_lids ? kPkeys.size() : 1) ? kPkeys[index] : 0;
  }

  // That of the port's network interface. Linux makes an active_mtu of 1024 from Ethernet's usual.
  std::uint32_t interface_mtu() const {
    if (kind().has_lids) return active_mtu - 4;  // IPoIB's header
    return active_mtu == 1024 ? 1500 : active_mtu + 104;
  }
};

}  // namespace fabric::board
