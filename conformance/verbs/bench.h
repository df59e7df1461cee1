// One open device and the objects made on it, for the suite and the random walk. Whatever is only
// preparation throws std::system_error when it fails, so that a test asserts just its subject.
#pragma once

#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>

#include <chrono>
#include <cstdint>
#include <functional>
#include <list>
#include <optional>
#include <span>
#include <utility>
#include <vector>

namespace verbs_suite {

using Milliseconds = std::chrono::milliseconds;

// Only a failing test waits this out.
inline constexpr Milliseconds kPatience{20'000};
// How long to look for what must not happen. A slow machine cannot make that fail.
inline constexpr Milliseconds kGlance{15};

inline constexpr unsigned kRemoteAccess =
    IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC;
inline constexpr unsigned kFullAccess = kRemoteAccess | IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND;
inline constexpr std::uint32_t kRegionSize = 16 << 10;
inline constexpr std::uint32_t kQkey = 0x11223344;
inline constexpr std::uint32_t kGrhSize = 40;
inline constexpr std::uint16_t kMulticastLid = 0xc000;

// For a call that returns an errno, or -1 and sets it.
void must(int result, const char* what);

template <typename T>
T* must(T* object, const char* what) {
  must(object == nullptr ? -1 : 0, what);
  return object;
}

bool comes_true(const std::function<bool()>& condition, Milliseconds limit = kPatience);
bool is_readable(int fd, Milliseconds limit);
std::optional<ibv_wc> try_completion(ibv_cq* cq, Milliseconds limit = kGlance);
ibv_wc next_completion(ibv_cq* cq);

// The next event, acknowledged, which must be of this type.
rdma_cm_event next_cm_event(rdma_event_channel* events, rdma_cm_event_type type);

struct Region {
  std::uint64_t address(std::uint32_t offset = 0) const;
  ibv_sge segment(std::uint32_t length, std::uint32_t offset = 0) const;
  std::vector<std::uint8_t> copy(std::uint32_t length, std::uint32_t offset = 0) const;
  std::uint64_t& word(std::uint32_t offset = 0) const;

  ibv_mr* mr = nullptr;
  std::span<std::uint8_t> bytes;
};

// A send request, to be altered before it is posted. It starts signalled.
struct Work {
  Work(ibv_wr_opcode opcode, std::vector<ibv_sge> local);
  // A bind of the window to part of the region, with the window's next key.
  Work(ibv_mw* window, const Region& region, std::uint32_t offset, std::uint32_t length,
       unsigned access);

  Work& at(std::uint64_t address, std::uint32_t key);
  Work& at(const Region& remote, std::uint32_t offset = 0);
  Work& to(ibv_ah* address, std::uint32_t qp_number, std::uint32_t qkey = kQkey);
  Work& id(std::uint64_t wr_id);
  Work& flags(unsigned send_flags);
  Work& invalidating(std::uint32_t key);

  ibv_send_wr wr{};
  std::vector<ibv_sge> segments;
};

struct Shape {
  ibv_qp_type type = IBV_QPT_RC;
  std::uint32_t depth = 16;
  int cq_size = 64;
  ibv_srq* srq = nullptr;
  ibv_comp_channel* channel = nullptr;  // For the receive CQ
  ibv_cq* receive_cq = nullptr;
  std::uint64_t extended_operations = 0;
};

struct Terms {
  unsigned access = kRemoteAccess;
  std::uint8_t timeout = 19;  // 2 s
  std::uint8_t retry_count = 6;
  std::uint8_t rnr_retry = 7;
  ibv_mtu mtu = IBV_MTU_1024;
};

// A QP, its two CQs and a region.
struct End : Region {
  Work work(ibv_wr_opcode opcode = IBV_WR_SEND, std::uint32_t length = 64) const;
  int try_post(Work work) const;
  void post(const Work& work) const { must(try_post(work), "ibv_post_send"); }
  // Posts it, and waits for its completion.
  ibv_wc_status run(const Work& work) const;
  int try_receive(std::vector<ibv_sge> segments, std::uint64_t id = 0) const;
  void receive(std::uint64_t id = 0, std::uint32_t length = kRegionSize) const;

  ibv_wc sent() const { return next_completion(send_cq); }
  ibv_wc received() const { return next_completion(receive_cq); }

  ibv_qp_attr query() const;
  ibv_qp_state state() const { return query().qp_state; }
  bool reaches(ibv_qp_state wanted) const;
  void move_to(ibv_qp_state wanted) const;

  ibv_qp* qp = nullptr;
  ibv_cq* send_cq = nullptr;
  ibv_cq* receive_cq = nullptr;
  ibv_qp_cap capacities{};
};

// The attributes that a QP needs on its way to INIT, RTR or RTS.
unsigned required_mask(ibv_qp_type type, ibv_qp_state to);

struct PortAddress {
  ibv_gid gid;
  std::uint16_t lid;
};

class Bench {
 public:
  // $FABRIC_DEVICE, unless another is named.
  explicit Bench(const char* device_name = nullptr);
  Bench(const Bench&) = delete;
  ~Bench();

  // Destroys the object with the bench, newest first, unless destroy() has.
  template <typename T, typename Result>
  T* own(T* object, Result (*destructor)(T*)) {
    owned_.emplace_front(must(object, "making an object"), [=] {
      if constexpr (std::is_void_v<Result>) return destructor(object), 0;
      if constexpr (!std::is_void_v<Result>) return destructor(object);
    });
    return object;
  }
  // What the object's destructor returned.
  int destroy(void* object);

  // Filled with a pattern that no other region has.
  Region region(unsigned access = kFullAccess, ibv_pd* domain = nullptr,
                std::uint32_t size = kRegionSize);
  ibv_cq* cq(int size = 64, ibv_comp_channel* channel = nullptr);
  ibv_comp_channel* completion_channel();
  ibv_pd* other_pd();
  ibv_mw* window(ibv_mw_type type);
  ibv_srq* srq(std::uint32_t depth);
  ibv_ah* address_handle(const ibv_gid& destination);

  End end(const Shape& shape = {});
  ibv_ah_attr address_of(const ibv_gid& destination) const;
  ibv_qp_attr attributes(ibv_qp_state to, std::uint32_t peer, const Terms& terms = {}) const;
  // From RESET, to a peer on this device unless `remote` is another.
  void connect(const End& end, std::uint32_t peer, const Terms& terms = {},
               ibv_qp_state last = IBV_QPS_RTS, std::optional<PortAddress> remote = {}) const;
  // The only way on iWARP. Gives the two ids, whose events up to ESTABLISHED have been read.
  std::pair<rdma_cm_id*, rdma_cm_id*> connect_by_cm(const End& active, const End& passive);
  // On iWARP the terms are the device's, and either end is then free to send.
  std::pair<End, End> pair(const Shape& first = {}, const Terms& terms = {},
                           std::optional<Shape> second = {});

  // The next async event, acknowledged. COMM_EST, which depends on timing, is passed over.
  std::optional<ibv_async_event> event(Milliseconds limit = kPatience) const;

  ibv_context* context = nullptr;
  ibv_pd* pd = nullptr;
  ibv_device_attr limits{};
  ibv_port_attr own_port{};
  ibv_gid gid{};  // On RoCE, the IPv4 one of version 2

  PortAddress port_address() const { return {gid, own_port.lid}; }
  bool is_iwarp() const { return context->device->transport_type == IBV_TRANSPORT_IWARP; }
  bool is_infiniband() const { return own_port.link_layer == IBV_LINK_LAYER_INFINIBAND; }
  bool is_mlx5() const { return limits.vendor_id == 0x02c9; }

 private:
  std::list<std::vector<std::uint64_t>> buffers_;
  std::list<std::pair<void*, std::function<int()>>> owned_;
  std::uint8_t gid_index_ = 0;
};

}  // namespace verbs_suite
