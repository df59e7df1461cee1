#include "bench.h"

#include <arpa/inet.h>
#include <poll.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <system_error>
#include <thread>

namespace verbs_suite {
namespace {

// Two before the end, so that every connection sees its PSNs wrap.
constexpr std::uint32_t kFirstPsn = 0xfffffe;
constexpr std::uint32_t kMaxSegments = 4;

ibv_context* open_device(const char* name) {
  if (name == nullptr) name = std::getenv("FABRIC_DEVICE");
  if (name == nullptr) must(ENODEV, "this program must be started by fabric-sim run");
  ibv_device** list = must(ibv_get_device_list(nullptr), "ibv_get_device_list");
  ibv_context* context = nullptr;
  errno = ENODEV;
  for (ibv_device** device = list; *device != nullptr; ++device) {
    if (std::strcmp((*device)->name, name) == 0) context = ibv_open_device(*device);
  }
  ibv_free_device_list(list);
  return must(context, name);
}

}  // namespace

void must(int result, const char* what) {
  if (result != 0)
    throw std::system_error(result > 0 ? result : errno, std::generic_category(), what);
}

bool comes_true(const std::function<bool()>& condition, Milliseconds limit) {
  const auto deadline = std::chrono::steady_clock::now() + limit;
  for (int tries = 0; !condition(); ++tries) {
    if (std::chrono::steady_clock::now() > deadline) return condition();
    if (tries > 100) std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
  return true;
}

bool is_readable(int fd, Milliseconds limit) {
  pollfd source{fd, POLLIN};
  return poll(&source, 1, static_cast<int>(limit.count())) == 1;
}

std::optional<ibv_wc> try_completion(ibv_cq* cq, Milliseconds limit) {
  ibv_wc wc{};
  if (!comes_true([&] { return ibv_poll_cq(cq, 1, &wc) == 1; }, limit)) return std::nullopt;
  return wc;
}

ibv_wc next_completion(ibv_cq* cq) {
  const std::optional<ibv_wc> wc = try_completion(cq, kPatience);
  must(wc ? 0 : ETIMEDOUT, "waiting for a completion");
  return wc.value_or(ibv_wc{});
}

rdma_cm_event next_cm_event(rdma_event_channel* events, rdma_cm_event_type type) {
  must(is_readable(events->fd, kPatience) ? 0 : ETIMEDOUT, rdma_event_str(type));
  rdma_cm_event* next = nullptr;
  must(rdma_get_cm_event(events, &next), "rdma_get_cm_event");
  const rdma_cm_event copy = *next;
  rdma_ack_cm_event(next);
  must(copy.event == type ? 0 : EPROTO, rdma_event_str(copy.event));
  return copy;
}

std::uint64_t Region::address(std::uint32_t offset) const {
  return reinterpret_cast<std::uintptr_t>(bytes.data()) + offset;
}

ibv_sge Region::segment(std::uint32_t length, std::uint32_t offset) const {
  return {address(offset), length, mr->lkey};
}

std::vector<std::uint8_t> Region::copy(std::uint32_t length, std::uint32_t offset) const {
  return {bytes.begin() + offset, bytes.begin() + offset + length};
}

std::uint64_t& Region::word(std::uint32_t offset) const {
  return *reinterpret_cast<std::uint64_t*>(address(offset));
}

Work::Work(ibv_wr_opcode opcode, std::vector<ibv_sge> local)
    : wr{.opcode = opcode, .send_flags = IBV_SEND_SIGNALED}, segments(std::move(local)) {}

Work::Work(ibv_mw* window, const Region& region, std::uint32_t offset, std::uint32_t length,
           unsigned access)
    : Work(IBV_WR_BIND_MW, {}) {
  wr.bind_mw = {
      window, ibv_inc_rkey(window->rkey), {region.mr, region.address(offset), length, access}};
}

Work& Work::at(std::uint64_t address, std::uint32_t key) {
  if (wr.opcode == IBV_WR_ATOMIC_CMP_AND_SWP || wr.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
    wr.wr.atomic = {.remote_addr = address, .compare_add = 1, .rkey = key};
  } else {
    wr.wr.rdma = {address, key};
  }
  return *this;
}

Work& Work::at(const Region& remote, std::uint32_t offset) {
  return at(remote.address(offset), remote.mr->rkey);
}

Work& Work::to(ibv_ah* address, std::uint32_t qp_number, std::uint32_t qkey) {
  wr.wr.ud = {address, qp_number, qkey};
  return *this;
}

Work& Work::id(std::uint64_t wr_id) {
  wr.wr_id = wr_id;
  return *this;
}

Work& Work::flags(unsigned send_flags) {
  wr.send_flags = send_flags;
  return *this;
}

Work& Work::invalidating(std::uint32_t key) {
  wr.invalidate_rkey = key;
  return *this;
}

Work End::work(ibv_wr_opcode opcode, std::uint32_t length) const {
  return {opcode, {segment(length)}};
}

int End::try_post(Work work) const {
  work.wr.sg_list = work.segments.data();
  work.wr.num_sge = static_cast<int>(work.segments.size());
  ibv_send_wr* refused = nullptr;
  return ibv_post_send(qp, &work.wr, &refused);
}

ibv_wc_status End::run(const Work& work) const {
  post(work);
  return sent().status;
}

int End::try_receive(std::vector<ibv_sge> segments, std::uint64_t id) const {
  ibv_recv_wr wr{id, nullptr, segments.data(), static_cast<int>(segments.size())};
  ibv_recv_wr* refused = nullptr;
  return qp->srq != nullptr ? ibv_post_srq_recv(qp->srq, &wr, &refused)
                            : ibv_post_recv(qp, &wr, &refused);
}

void End::receive(std::uint64_t id, std::uint32_t length) const {
  must(try_receive({segment(length)}, id), "ibv_post_recv");
}

ibv_qp_attr End::query() const {
  ibv_qp_attr now{};
  ibv_qp_init_attr initial{};
  must(ibv_query_qp(qp, &now, IBV_QP_STATE, &initial), "ibv_query_qp");
  return now;
}

bool End::reaches(ibv_qp_state wanted) const {
  return comes_true([&] { return state() == wanted; });
}

void End::move_to(ibv_qp_state wanted) const {
  ibv_qp_attr change{.qp_state = wanted};
  must(ibv_modify_qp(qp, &change, IBV_QP_STATE), "ibv_modify_qp");
}

unsigned required_mask(ibv_qp_type type, ibv_qp_state to) {
  const auto on = [](bool condition, unsigned bits) { return condition ? bits : 0; };
  const bool reliable = type == IBV_QPT_RC;
  const bool datagram = type == IBV_QPT_UD;
  switch (to) {
    case IBV_QPS_INIT:
      return IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT |
             (datagram ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS);
    case IBV_QPS_RTR:
      return IBV_QP_STATE |
             on(!datagram, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN) |
             on(reliable, IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
    case IBV_QPS_RTS:
      return IBV_QP_STATE | IBV_QP_SQ_PSN |
             on(reliable,
                IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC);
    default: return IBV_QP_STATE;
  }
}

Bench::Bench(const char* device_name) {
  context = own(open_device(device_name), ibv_close_device);
  pd = other_pd();
  must(ibv_query_device(context, &limits), "ibv_query_device");
  must(ibv_query_port(context, 1, &own_port), "ibv_query_port");
  for (;; ++gid_index_) {
    ibv_gid_entry entry{};
    must(ibv_query_gid_ex(context, 1, gid_index_, &entry, 0), "looking for an IPv4 GID");
    gid = entry.gid;
    const bool ipv4 = IN6_IS_ADDR_V4MAPPED(reinterpret_cast<in6_addr*>(gid.raw));
    if (is_iwarp() || is_infiniband() || (ipv4 && entry.gid_type == IBV_GID_TYPE_ROCE_V2)) break;
  }
}

Bench::~Bench() {
  for (const auto& [object, destructor] : owned_) destructor();
}

int Bench::destroy(void* object) {
  const auto found =
      std::ranges::find_if(owned_, [&](auto& entry) { return entry.first == object; });
  const int result = found->second();
  if (result == 0) owned_.erase(found);
  return result;
}

Region Bench::region(unsigned access, ibv_pd* domain, std::uint32_t size) {
  auto& words = buffers_.emplace_back(size / 8);
  std::uint64_t value = buffers_.size();
  for (std::uint64_t& word : words) word = value = value * 6364136223846793005 + 1;
  return {
      own(ibv_reg_mr(domain != nullptr ? domain : pd, words.data(), size, access), ibv_dereg_mr),
      {reinterpret_cast<std::uint8_t*>(words.data()), size}};
}

ibv_cq* Bench::cq(int size, ibv_comp_channel* channel) {
  return own(ibv_create_cq(context, size, this, channel, 0), ibv_destroy_cq);
}

ibv_comp_channel* Bench::completion_channel() {
  return own(ibv_create_comp_channel(context), ibv_destroy_comp_channel);
}

ibv_pd* Bench::other_pd() { return own(ibv_alloc_pd(context), ibv_dealloc_pd); }

ibv_mw* Bench::window(ibv_mw_type type) { return own(ibv_alloc_mw(pd, type), ibv_dealloc_mw); }

ibv_srq* Bench::srq(std::uint32_t depth) {
  ibv_srq_init_attr wanted{.attr = {depth, 1}};
  return own(ibv_create_srq(pd, &wanted), ibv_destroy_srq);
}

ibv_ah* Bench::address_handle(const ibv_gid& destination) {
  ibv_ah_attr address = address_of(destination);
  return own(ibv_create_ah(pd, &address), ibv_destroy_ah);
}

End Bench::end(const Shape& shape) {
  End made{region()};
  made.send_cq = cq(shape.cq_size);
  made.receive_cq =
      shape.receive_cq != nullptr ? shape.receive_cq : cq(shape.cq_size, shape.channel);
  ibv_qp_init_attr_ex wanted{.send_cq = made.send_cq,
                             .recv_cq = made.receive_cq,
                             .srq = shape.srq,
                             .cap = {shape.depth, shape.depth, kMaxSegments, kMaxSegments, 64},
                             .qp_type = shape.type,
                             .comp_mask = IBV_QP_INIT_ATTR_PD,
                             .pd = pd,
                             .send_ops_flags = shape.extended_operations};
  if (shape.extended_operations != 0) wanted.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
  made.qp = own(ibv_create_qp_ex(context, &wanted), ibv_destroy_qp);
  made.capacities = wanted.cap;
  return made;
}

ibv_ah_attr Bench::address_of(const ibv_gid& destination) const {
  const bool group = destination.raw[0] == 0xff;
  return {.grh = {.dgid = destination, .sgid_index = gid_index_, .hop_limit = 64},
          .dlid = is_infiniband() && group ? kMulticastLid : own_port.lid,
          .is_global = !is_infiniband() || group,
          .port_num = 1};
}

ibv_qp_attr Bench::attributes(ibv_qp_state to, std::uint32_t peer, const Terms& terms) const {
  return {.qp_state = to,
          .path_mtu = terms.mtu,
          .qkey = kQkey,
          .rq_psn = kFirstPsn,
          .sq_psn = kFirstPsn,
          .dest_qp_num = peer,
          .qp_access_flags = terms.access,
          .ah_attr = address_of(gid),
          .max_rd_atomic = 4,
          .max_dest_rd_atomic = 4,
          .min_rnr_timer = 12,  // 0.64 ms
          .port_num = 1,
          .timeout = terms.timeout,
          .retry_cnt = terms.retry_count,
          .rnr_retry = terms.rnr_retry};
}

void Bench::connect(const End& end, std::uint32_t peer, const Terms& terms, ibv_qp_state last,
                    std::optional<PortAddress> remote) const {
  for (const ibv_qp_state to : {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS}) {
    if (to > last) break;
    ibv_qp_attr change = attributes(to, peer, terms);
    if (remote) {
      change.ah_attr.grh.dgid = remote->gid;
      change.ah_attr.dlid = remote->lid;
    }
    must(ibv_modify_qp(end.qp, &change, static_cast<int>(required_mask(end.qp->qp_type, to))),
         "connecting a QP");
  }
}

std::pair<rdma_cm_id*, rdma_cm_id*> Bench::connect_by_cm(const End& active, const End& passive) {
  const auto new_id = [&] {
    rdma_event_channel* events = own(rdma_create_event_channel(), rdma_destroy_event_channel);
    rdma_cm_id* made = nullptr;
    must(rdma_create_id(events, &made, nullptr, RDMA_PS_TCP), "rdma_create_id");
    return own(made, rdma_destroy_id);
  };
  const auto terms_for = [](const End& end) {
    end.move_to(IBV_QPS_INIT);
    return rdma_conn_param{
        .responder_resources = 4, .initiator_depth = 4, .qp_num = end.qp->qp_num};
  };
  sockaddr_in address{AF_INET, 0, {inet_addr(must(std::getenv("FABRIC_ADDR"), "FABRIC_ADDR"))}};
  rdma_cm_id* listener = new_id();
  must(rdma_bind_addr(listener, reinterpret_cast<sockaddr*>(&address)), "rdma_bind_addr");
  must(rdma_listen(listener, 1), "rdma_listen");

  rdma_cm_id* client = new_id();
  must(rdma_resolve_addr(client, nullptr, rdma_get_local_addr(listener), 2000), "resolving");
  next_cm_event(client->channel, RDMA_CM_EVENT_ADDR_RESOLVED);
  must(rdma_resolve_route(client, 2000), "rdma_resolve_route");
  next_cm_event(client->channel, RDMA_CM_EVENT_ROUTE_RESOLVED);
  rdma_conn_param terms = terms_for(active);
  must(rdma_connect(client, &terms), "rdma_connect");

  rdma_cm_id* server =
      own(next_cm_event(listener->channel, RDMA_CM_EVENT_CONNECT_REQUEST).id, rdma_destroy_id);
  terms = terms_for(passive);
  must(rdma_accept(server, &terms), "rdma_accept");
  for (rdma_cm_id* id : {client, server}) next_cm_event(id->channel, RDMA_CM_EVENT_ESTABLISHED);
  return {client, server};
}

std::pair<End, End> Bench::pair(const Shape& first, const Terms& terms,
                                std::optional<Shape> second) {
  const End a = end(first);
  const End b = end(second.value_or(first));
  if (is_iwarp()) {
    connect_by_cm(a, b);
    must(a.run(Work(IBV_WR_RDMA_WRITE, {})) == IBV_WC_SUCCESS ? 0 : EPROTO, "the first message");
  } else {
    connect(a, b.qp->qp_num, terms);
    connect(b, a.qp->qp_num, terms);
  }
  return {a, b};
}

std::optional<ibv_async_event> Bench::event(Milliseconds limit) const {
  while (is_readable(context->async_fd, limit)) {
    ibv_async_event next{};
    must(ibv_get_async_event(context, &next), "ibv_get_async_event");
    ibv_ack_async_event(&next);
    if (next.event_type != IBV_EVENT_COMM_EST) return next;
  }
  return std::nullopt;
}

}  // namespace verbs_suite
