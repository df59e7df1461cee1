// Sequences of uverbs and ucma commands and of work requests, well formed or not.
//
// Two scripts, which set up, use and destroy each kind of object, lead deep into the device. The
// input says how far to follow each, what to alter on the way, and what to make up in between.
// Addresses that the device writes to or reads from are replaced by good ones: as a library, it has
// to trust them.
#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <rdma/rdma_user_cm.h>

#include <cstdlib>

#include "base/fuzz_choices.h"
#include "base/scratch_directory.h"
#include "device/engine/cm_id.h"
#include "device/uabi/context.h"
#include "device/uabi/kernel.h"
#include "device/uabi/rxe_queue.h"
#include "device/uabi/uverbs.h"

namespace fabric::uabi {
namespace {

constexpr std::uint32_t kOwnAddress = 0x7f000101;
constexpr std::uint16_t kReplyRoom = 1024;
constexpr std::uint32_t kRegionSize = 8192;

// In a command, such a word stands for the newest thing of its kind.
enum Name : std::uint32_t {
  kPd = 0xab000000,
  kChannel,
  kCq,
  kSrq,
  kMr,
  kKey,
  kMw,
  kAh,
  kQp,
  kQpNumber,
  kId,
  kOlderId,
  kCmFile,
  kEndOfNames
};

enum class Form : std::uint8_t { kClassic, kExtended, kCm, kSendRequest, kReceiveRequest, kCount };

struct Command {
  Form form;
  std::uint32_t number;
  std::vector<std::byte> body;
};

template <typename Body>
Command command(Form form, std::uint32_t number, const Body& body) {
  const wire::Bytes bytes = std::as_bytes(std::span(&body, 1));
  return {form, number, {bytes.begin(), bytes.end()}};
}

template <typename Body>
Command verb(std::uint32_t number, const Body& body) {
  return command(Form::kClassic, number, body);
}

template <typename Body>
Command cm(std::uint32_t number, const Body& body) {
  return command(Form::kCm, number, body);
}

// With one segment, which follows the request.
template <typename Request>
Command work(Form form, Request request) {
  request.dma.num_sge = 1;
  Command made = command(form, 0, request);
  const ibv_sge segment{0, 600, kKey};
  const std::size_t at = offsetof(Request, dma) + offsetof(rxe_dma_info, reserved) + sizeof(__u32);
  made.body.resize(at + sizeof segment);
  std::memcpy(&made.body[at], &segment, sizeof segment);
  return made;
}

std::vector<Command> verbs_script() {
  constexpr unsigned kAccess = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE |
                               IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC;
  const wire::Gid own = wire::Gid::ipv4(kOwnAddress);
  ib_uverbs_modify_qp change{
      .dest = {.sgid_index = link::kIpv4, .hop_limit = 1, .is_global = 1, .port_num = 1},
      .qp_handle = kQp,
      .dest_qp_num = kQpNumber,
      .qp_access_flags = kAccess,
      .path_mtu = IBV_MTU_256,
      .max_rd_atomic = 1,
      .max_dest_rd_atomic = 1,
      .port_num = 1};
  std::ranges::copy(own.bytes, change.dest.dgid);
  const auto to_state = [&](ibv_qp_state state, unsigned mask) {
    change.qp_state = state;
    change.attr_mask = mask | IBV_QP_STATE;
    return verb(IB_USER_VERBS_CMD_MODIFY_QP, change);
  };
  const auto create_qp = [](ibv_qp_type type, bool shared) {
    return verb(IB_USER_VERBS_CMD_CREATE_QP,
                ib_uverbs_create_qp{0, 1, kPd, kCq, kCq, kSrq, 4, 4, 2, 2, 64, 1,
                                    static_cast<__u8>(type), shared});
  };
  const auto send = [](ibv_wr_opcode opcode) {
    rxe_send_wqe request{.wr = {.opcode = opcode}};
    request.wr.wr.rdma = {.remote_addr = 1024, .rkey = kKey};
    return work(Form::kSendRequest, request);
  };
  const Command doorbell = verb(IB_USER_VERBS_CMD_POST_SEND, ib_uverbs_post_send{.qp_handle = kQp});
  ib_uverbs_create_ah address{
      .pd_handle = kPd,
      .attr = {.grh = {.sgid_index = link::kIpv4}, .is_global = 1, .port_num = 1}};
  std::ranges::copy(own.bytes, address.attr.grh.dgid);
  const ib_uverbs_attach_mcast group{.gid = {0xff, 0x0e}, .qp_handle = kQp};
  return {
      verb(IB_USER_VERBS_CMD_ALLOC_PD, ib_uverbs_alloc_pd{}),
      verb(IB_USER_VERBS_CMD_CREATE_COMP_CHANNEL, ib_uverbs_create_comp_channel{}),
      verb(IB_USER_VERBS_CMD_CREATE_CQ,
           ib_uverbs_create_cq{.cqe = 4, .comp_channel = static_cast<__s32>(kChannel)}),
      verb(IB_USER_VERBS_CMD_CREATE_SRQ,
           ib_uverbs_create_srq{.pd_handle = kPd, .max_wr = 4, .max_sge = 1}),
      verb(IB_USER_VERBS_CMD_REG_MR,
           ib_uverbs_reg_mr{.length = kRegionSize,
                            .pd_handle = kPd,
                            .access_flags = kAccess | IBV_ACCESS_MW_BIND}),
      verb(IB_USER_VERBS_CMD_ALLOC_MW,
           ib_uverbs_alloc_mw{.pd_handle = kPd, .mw_type = IBV_MW_TYPE_2}),
      verb(IB_USER_VERBS_CMD_CREATE_AH, address),
      create_qp(IBV_QPT_RC, false),
      to_state(IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS),
      to_state(IBV_QPS_RTR, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                                IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER),
      to_state(IBV_QPS_RTS, IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                                IBV_QP_MAX_QP_RD_ATOMIC),
      verb(IB_USER_VERBS_CMD_REQ_NOTIFY_CQ, ib_uverbs_req_notify_cq{.cq_handle = kCq}),
      work(Form::kReceiveRequest, rxe_recv_wqe{}),
      send(IBV_WR_SEND),
      send(IBV_WR_RDMA_READ),
      doorbell,
      verb(IB_USER_VERBS_CMD_RESIZE_CQ, ib_uverbs_resize_cq{.cq_handle = kCq, .cqe = 16}),
      verb(IB_USER_VERBS_CMD_QUERY_QP, ib_uverbs_query_qp{.qp_handle = kQp}),
      verb(IB_USER_VERBS_CMD_DESTROY_QP, ib_uverbs_destroy_qp{.qp_handle = kQp}),
      create_qp(IBV_QPT_UD, true),
      to_state(IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY),
      to_state(IBV_QPS_RTR, 0),
      to_state(IBV_QPS_RTS, IBV_QP_SQ_PSN),
      verb(IB_USER_VERBS_CMD_ATTACH_MCAST, group),
      send(IBV_WR_SEND),
      doorbell,
      verb(IB_USER_VERBS_CMD_DETACH_MCAST, group),
      verb(IB_USER_VERBS_CMD_MODIFY_SRQ, ModifySrq{kSrq, IBV_SRQ_MAX_WR | IBV_SRQ_LIMIT, 8, 2}),
      verb(IB_USER_VERBS_CMD_DESTROY_QP, ib_uverbs_destroy_qp{.qp_handle = kQp}),
      verb(IB_USER_VERBS_CMD_DESTROY_AH, ib_uverbs_destroy_ah{kAh}),
      verb(IB_USER_VERBS_CMD_DEALLOC_MW, ib_uverbs_dealloc_mw{kMw}),
      verb(IB_USER_VERBS_CMD_DEREG_MR, ib_uverbs_dereg_mr{kMr}),
      verb(IB_USER_VERBS_CMD_DESTROY_SRQ, ib_uverbs_destroy_srq{.srq_handle = kSrq}),
      verb(IB_USER_VERBS_CMD_DESTROY_CQ, ib_uverbs_destroy_cq{.cq_handle = kCq}),
      verb(IB_USER_VERBS_CMD_DEALLOC_PD, ib_uverbs_dealloc_pd{kPd}),
  };
}

std::vector<Command> cm_script(std::uint16_t port_space) {
  const auto socket_address = [](std::uint32_t ip) {
    const sockaddr_in ipv4{AF_INET, htons(7000), {htonl(ip)}};
    sockaddr_in6 storage{};
    std::memcpy(&storage, &ipv4, sizeof ipv4);
    return storage;
  };
  const sockaddr_in6 own = socket_address(kOwnAddress);
  const Command create =
      cm(RDMA_USER_CM_CMD_CREATE_ID, rdma_ucm_create_id{.uid = 1, .ps = port_space});
  const Command event = cm(RDMA_USER_CM_CMD_GET_EVENT, rdma_ucm_get_event{});
  const auto attributes = [](Name id, ibv_qp_state state) {
    return cm(RDMA_USER_CM_CMD_INIT_QP_ATTR, rdma_ucm_init_qp_attr{.id = id, .qp_state = state});
  };
  const rdma_ucm_conn_param offer{.qp_num = kQpNumber, .private_data_len = 8, .valid = 1};
  return {
      create,
      cm(RDMA_USER_CM_CMD_SET_OPTION,
         rdma_ucm_set_option{
             .id = kId, .optname = RDMA_OPTION_ID_REUSEADDR, .optlen = sizeof(int)}),
      cm(RDMA_USER_CM_CMD_BIND_IP, rdma_ucm_bind_ip{.addr = own, .id = kId}),
      cm(RDMA_USER_CM_CMD_LISTEN, rdma_ucm_listen{kId, 1}),
      create,
      cm(RDMA_USER_CM_CMD_RESOLVE_IP, rdma_ucm_resolve_ip{.dst_addr = own, .id = kId}),
      event,
      cm(RDMA_USER_CM_CMD_RESOLVE_ROUTE, rdma_ucm_resolve_route{kId, 1}),
      event,
      cm(RDMA_USER_CM_CMD_CONNECT, rdma_ucm_connect{.conn_param = offer, .id = kId}),
      event,
      cm(RDMA_USER_CM_CMD_QUERY_ROUTE, rdma_ucm_query{.id = kId}),
      attributes(kId, IBV_QPS_RTR),
      cm(RDMA_USER_CM_CMD_ACCEPT, rdma_ucm_accept{.uid = 1, .conn_param = offer, .id = kId}),
      event,
      attributes(kOlderId, IBV_QPS_RTS),
      cm(RDMA_USER_CM_CMD_ACCEPT, rdma_ucm_accept{.id = kOlderId}),
      cm(RDMA_USER_CM_CMD_JOIN_IP_MCAST,
         rdma_ucm_join_ip_mcast{.uid = 1, .addr = socket_address(0xef000001), .id = kOlderId}),
      event,
      cm(RDMA_USER_CM_CMD_MIGRATE_ID, rdma_ucm_migrate_id{.id = kId, .fd = kCmFile}),
      cm(RDMA_USER_CM_CMD_DISCONNECT, rdma_ucm_disconnect{kOlderId}),
      cm(RDMA_USER_CM_CMD_DESTROY_ID, rdma_ucm_destroy_id{.id = kId}),
  };
}

// Where in the body the address lies, if the command has one.
std::optional<std::size_t> address_offset(Form form, std::uint32_t number) {
  if (form == Form::kCm) {
    switch (number) {
      case RDMA_USER_CM_CMD_CREATE_ID: return offsetof(rdma_ucm_create_id, response);
      case RDMA_USER_CM_CMD_DESTROY_ID:
      case RDMA_USER_CM_CMD_QUERY_ROUTE:
      case RDMA_USER_CM_CMD_INIT_QP_ATTR:
      case RDMA_USER_CM_CMD_GET_EVENT:
      case RDMA_USER_CM_CMD_SET_OPTION:
      case RDMA_USER_CM_CMD_JOIN_IP_MCAST:
      case RDMA_USER_CM_CMD_LEAVE_MCAST:
      case RDMA_USER_CM_CMD_MIGRATE_ID: return 0;
      default: return std::nullopt;
    }
  }
  if (form != Form::kClassic) return form == Form::kExtended ? std::optional(0) : std::nullopt;
  switch (number) {
    case IB_USER_VERBS_CMD_MODIFY_SRQ: return sizeof(ib_uverbs_modify_srq);
    case IB_USER_VERBS_CMD_DEALLOC_PD:
    case IB_USER_VERBS_CMD_DESTROY_AH:
    case IB_USER_VERBS_CMD_DEREG_MR:
    case IB_USER_VERBS_CMD_DEALLOC_MW:
    case IB_USER_VERBS_CMD_REQ_NOTIFY_CQ:
    case IB_USER_VERBS_CMD_MODIFY_QP:
    case IB_USER_VERBS_CMD_ATTACH_MCAST:
    case IB_USER_VERBS_CMD_DETACH_MCAST: return std::nullopt;
    default: return 0;
  }
}

// The device, as one input sees it.
class Session {
 public:
  Session() {
    if (verbs_ < 0 || cm_ < 0) std::abort();
    value(kCmFile) = cm_;
    submit(verb(IB_USER_VERBS_CMD_GET_CONTEXT, ib_uverbs_get_context{}));
  }
  Session(const Session&) = delete;
  ~Session() {
    for (int fd = 0; (fd = Descriptors::next(0)) >= 0; ::close(fd)) Kernel::note_close(fd);
  }

  void submit(const Command& command) {
    std::vector<std::uint32_t> body((command.body.size() + 3) / 4);
    std::ranges::copy(command.body, reinterpret_cast<std::byte*>(body.data()));
    for (std::uint32_t& word : body) {
      if (word >= kPd && word < kEndOfNames) word = value(Name{word});
    }
    if (command.form == Form::kSendRequest) return enqueue(rings_.sq_mi, body);
    if (command.form == Form::kReceiveRequest) return enqueue(rings_.rq_mi, body);

    make_addresses_good(command, body);
    std::uint32_t number = command.number;
    std::uint32_t sizes = static_cast<std::uint32_t>(body.size() * 4) | kReplyRoom << 16;
    if (command.form == Form::kClassic) sizes = kReplyRoom / 4 << 16;
    if (command.form == Form::kExtended) {
      number |= IB_USER_VERBS_CMD_FLAG_EXTENDED;
      sizes = body[2] = kReplyRoom / 8 << 16;  // The core's room, and the driver's
    }
    body.insert(body.begin(), {number, sizes});
    if (command.form == Form::kCm && number == RDMA_USER_CM_CMD_GET_EVENT) {
      pollfd events{cm_, POLLIN};
      ::poll(&events, 1, std::exchange(patience_ms_, 0));
    }
    if (Kernel::write(command.form == Form::kCm ? cm_ : verbs_, std::as_bytes(std::span(body)),
                      ::read) > 0) {
      learn_from_reply(command);
    }
  }

 private:
  std::uint32_t& value(Name name) { return values_[name - kPd]; }

  void make_addresses_good(const Command& command, std::vector<std::uint32_t>& body) {
    const auto put = [&](std::size_t offset, const void* address) {
      body.resize(std::max(body.size(), offset / 4 + (command.form == Form::kExtended ? 4 : 2)));
      std::memcpy(&body[offset / 4], &address, sizeof address);
    };
    if (const auto offset = address_offset(command.form, command.number))
      put(*offset, reply_.data());
    if (command.form == Form::kClassic && command.number == IB_USER_VERBS_CMD_REG_MR) {
      alignas(4096) static std::array<std::byte, kRegionSize> region;
      put(offsetof(ib_uverbs_reg_mr, start), region.data());
      constexpr std::size_t kLength = offsetof(ib_uverbs_reg_mr, length) / 4;
      if (body.size() > kLength) body[kLength] %= kRegionSize + 1;
    }
  }

  void learn_from_reply(const Command& command) {
    const auto new_id = [&](std::uint32_t id) { value(kOlderId) = std::exchange(value(kId), id); };
    if (command.form == Form::kCm) {
      rdma_ucm_event_resp event;
      std::memcpy(&event, reply_.data(), sizeof event);
      const bool is_event = command.number == RDMA_USER_CM_CMD_GET_EVENT;
      if (command.number == RDMA_USER_CM_CMD_CREATE_ID) new_id(reply_[0]);
      if (is_event && event.event == wire::raw(engine::CmEventType::kConnectRequest))
        new_id(event.id);
      // The answer comes through the device's thread.
      if (command.number == RDMA_USER_CM_CMD_CONNECT || command.number == RDMA_USER_CM_CMD_ACCEPT)
        patience_ms_ = 10;
    }
    if (command.form != Form::kClassic) return;
    switch (command.number) {
      case IB_USER_VERBS_CMD_ALLOC_PD: value(kPd) = reply_[0]; break;
      case IB_USER_VERBS_CMD_CREATE_COMP_CHANNEL: value(kChannel) = reply_[0]; break;
      case IB_USER_VERBS_CMD_CREATE_CQ: value(kCq) = reply_[0]; break;
      case IB_USER_VERBS_CMD_CREATE_SRQ: value(kSrq) = reply_[0]; break;
      case IB_USER_VERBS_CMD_ALLOC_MW: value(kMw) = reply_[0]; break;
      case IB_USER_VERBS_CMD_CREATE_AH: value(kAh) = reply_[0]; break;
      case IB_USER_VERBS_CMD_REG_MR:
        value(kMr) = reply_[0];
        value(kKey) = reply_[1];
        break;
      case IB_USER_VERBS_CMD_CREATE_QP:
        value(kQp) = reply_[0];
        value(kQpNumber) = reply_[1];
        std::memcpy(&rings_, &reply_[sizeof(ib_uverbs_create_qp_resp) / 4], sizeof rings_);
        break;
      case IB_USER_VERBS_CMD_DESTROY_QP: rings_ = {}; break;
      default: break;
    }
  }

  // As the rxe driver does, but heedless of whether there is room.
  void enqueue(const mminfo& ring, const std::vector<std::uint32_t>& request) const {
    if (ring.size == 0 || request.empty()) return;
    const Mapping memory = Mapping::shared(verbs_, ring.size, ring.offset);
    auto& queue = memory.as<RxeRingHeader>();
    const std::atomic_ref producer(queue.producer_index);
    std::memcpy(memory.data() + sizeof queue + (producer << queue.log2_elem_size), request.data(),
                std::min(request.size() * 4, std::size_t{1} << queue.log2_elem_size));
    producer = (producer + 1) & queue.index_mask;
  }

  const int verbs_ = Kernel::open("uverbs0", 0);
  const int cm_ = Kernel::open("rdma_cm", O_NONBLOCK);
  std::array<std::uint32_t, kEndOfNames - kPd> values_{};
  rxe_create_qp_resp rings_{};
  int patience_ms_ = 0;
  alignas(8) std::array<std::uint32_t, 2 * kReplyRoom / 4> reply_{};
};

void join_private_run() {
  static const ScratchDirectory directory;
  static const auto run =
      board::Run::create(directory.path(), {.addresses = {0, kOwnAddress, kOwnAddress + 1}});
  ::setenv("FABRIC_RUN", directory.path().c_str(), 1);
  ::setenv("FABRIC_NODE", "1", 1);
  ::setenv("FABRIC_POLL_HOOK", "0", 1);  // It would follow the user handle of a CQ.
}

Command invent(Choices& choices) {
  Command made{Form{choices.below(wire::raw(Form::kCount))}, choices.below(64), {}};
  const wire::Bytes given = choices.bytes(choices.any());
  made.body.assign(given.begin(), given.end());
  // Zeros follow, so that a short input can make a long command.
  made.body.resize(given.size() + 4 * std::size_t{choices.any()});
  return made;
}

void run_commands(Choices choices) {
  static const std::array kScripts = {verbs_script(), cm_script(RDMA_PS_TCP),
                                      cm_script(RDMA_PS_UDP)};
  std::array<std::size_t, kScripts.size()> done{};
  Session session;
  for (int moves = 0; choices.remain() && moves < 64; ++moves) {
    const std::size_t which = choices.below(kScripts.size());
    const std::vector<Command>& script = kScripts[which];
    const auto next = [&] { return script[done[which]++ % script.size()]; };
    switch (choices.below(4)) {
      case 0:
        for (unsigned count = 1 + choices.below(16); count != 0; --count) session.submit(next());
        break;
      case 1: {
        Command altered = next();
        choices.alter(altered.body);
        session.submit(altered);
        break;
      }
      case 2: done[which] = choices.any(); break;
      default: session.submit(invent(choices));
    }
  }
}

}  // namespace
}  // namespace fabric::uabi

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  [[maybe_unused]] static const bool joined = (fabric::uabi::join_private_run(), true);
  fabric::uabi::run_commands(fabric::Choices({data, size}));
  return 0;
}
