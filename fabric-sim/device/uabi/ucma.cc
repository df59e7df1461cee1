// The ucma commands. sim has no AF_IB, so librdmacm uses the forms that take IP addresses.
#include <endian.h>

#include "device/uabi/cm_file.h"
#include "device/uabi/kernel.h"
#include "device/uabi/qp_attributes.h"

namespace fabric::uabi {
namespace {

template <typename Storage>
engine::SocketAddress socket_address(const Storage& storage) {
  const auto address = engine::from_sockaddr(reinterpret_cast<const sockaddr&>(storage));
  if (!address) throw Refusal{EAFNOSUPPORT, {}};
  return *address;
}

wire::CmMessage offer_of(const rdma_ucm_conn_param& parameters) {
  return {.qp = wire::QpNumber{parameters.qp_num & 0xffffff},
          .qkey = parameters.qkey,
          .responder_resources = parameters.responder_resources,
          .initiator_depth = parameters.initiator_depth,
          .retry_count = std::min<std::uint8_t>(parameters.retry_count, 7),
          .rnr_retry_count = std::min<std::uint8_t>(parameters.rnr_retry_count, 7),
          .flow_control = parameters.flow_control != 0,
          .srq = parameters.srq != 0};
}

template <typename Holder>
wire::Bytes private_data_in(const Holder& holder) {
  return std::as_bytes(std::span(holder.private_data, holder.private_data_len));
}

void create_id(CmFile& file, const rdma_ucm_create_id& request, Reply& reply) {
  const bool datagram = engine::CmId::space_of(request.ps) == link::PortSpace::kDatagram;
  require(datagram || request.ps == RDMA_PS_TCP || request.ps == RDMA_PS_IB);
  wire::Service service = datagram ? wire::Service::kUd : wire::Service::kRc;
  if (request.ps == RDMA_PS_IB && request.qp_type == IBV_QPT_UC) service = wire::Service::kUc;
  if (request.ps == RDMA_PS_IB && request.qp_type == IBV_QPT_UD) service = wire::Service::kUd;
  auto id = std::make_unique<Id>(
      file, engine::CmId::make(file.kernel().progress().engine(), request.ps, service),
      request.uid);
  reply.core(rdma_ucm_create_id_resp{id->handle()});
  file.add(std::move(id));
}

void destroy_id(CmFile& file, const rdma_ucm_destroy_id& request, Reply& reply) {
  reply.core(rdma_ucm_destroy_id_resp{file.get(request.id).events_reported()});
  file.remove(request.id);
}

void migrate_id(CmFile& file, const rdma_ucm_migrate_id& request, Reply& reply) {
  const auto old = std::static_pointer_cast<CmFile>(
      file.kernel().find(static_cast<int>(request.fd), File::Kind::kConnections));
  reply.core(rdma_ucm_migrate_resp{old->get(request.id).events_reported()});
  file.add(old->remove(request.id));
}

void bind_ip(CmFile& file, const rdma_ucm_bind_ip& request, Reply& /*reply*/) {
  file.get(request.id).id().bind(socket_address(request.addr));
}

void resolve_ip(CmFile& file, const rdma_ucm_resolve_ip& request, Reply& /*reply*/) {
  std::optional<engine::SocketAddress> source;
  if (request.src_addr.sin6_family != AF_UNSPEC) source = socket_address(request.src_addr);
  file.get(request.id)
      .id()
      .resolve_address(source, socket_address(request.dst_addr),
                       std::chrono::milliseconds(request.timeout_ms));
}

void resolve_route(CmFile& file, const rdma_ucm_resolve_route& request, Reply& /*reply*/) {
  engine::CmId& id = file.get(request.id).id();
  if (request.timeout_ms == 0) throw Refusal{EINVAL, "rdma_resolve_route needs a timeout above 0"};
  id.resolve_route();
}

ib_user_path_rec path_record(const engine::CmId& id, link::Port port) {
  constexpr std::uint8_t kExactly = 2;
  const board::Settings& settings = id.settings();
  const board::AdapterKind& kind = settings.adapter.kind();
  ib_user_path_rec path{.reversible = 1,
                        .mtu = id.path_mtu(),
                        .pkey = 0xffff,
                        .hop_limit = 64,
                        .traffic_class = id.options().type_of_service,
                        .numb_path = 1,
                        .mtu_selector = kExactly,
                        .rate_selector = kExactly,
                        .rate = IBV_RATE_100_GBPS,
                        .packet_life_time_selector = kExactly,
                        .packet_life_time = engine::CmId::kAckTimeout - 1};
  const std::optional<link::Port> remote = link::port_of(settings, id.remote_gid());
  // Only on RoCE is a GID an IP address.
  const bool roce = !kind.has_lids && !kind.over_tcp;
  const auto only_gid = [&](link::Port at) {
    return link::gid_at(settings, at.node, at.device, 0);
  };
  std::ranges::copy((roce ? id.local_gid() : only_gid(port)).bytes, path.sgid);
  std::ranges::copy((roce || !remote ? id.remote_gid() : only_gid(*remote)).bytes, path.dgid);
  if (kind.has_lids) {
    path.slid = htobe16(link::lid_of(port));
    path.dlid = htobe16(link::lid_of(remote.value_or(link::Port{})));
    path.hop_limit = 0;
  }
  return path;
}

void query_route(CmFile& file, const rdma_ucm_query& request, Reply& reply) {
  const engine::CmId& id = file.get(request.id).id();
  rdma_ucm_query_route_resp response{.ibdev_index = ~0U};
  if (id.is_bound()) response.src_addr = engine::to_sockaddr(id.source());
  if (const auto& destination = id.destination())
    response.dst_addr = engine::to_sockaddr(*destination);
  if (const auto& port = id.local_port()) {
    response.node_guid = htobe64(link::guid_of(port->node, port->device));
    response.port_num = 1;
    response.num_paths = id.has_route() && !id.settings().adapter.kind().over_tcp ? 1 : 0;
    response.ib_route[0] = path_record(id, *port);
  }
  reply.core(response, offsetof(rdma_ucm_query_route_resp, ibdev_index));
}

void listen_for_requests(CmFile& file, const rdma_ucm_listen& request, Reply& /*reply*/) {
  file.get(request.id).id().listen(request.backlog);
}

void request_connection(CmFile& file, const rdma_ucm_connect& request, Reply& /*reply*/) {
  require(request.conn_param.valid != 0);
  file.get(request.id)
      .id()
      .connect(offer_of(request.conn_param), private_data_in(request.conn_param));
}

// With parameters this answers a request. Without, it is the active end's RTU.
void accept_connection(CmFile& file, const rdma_ucm_accept& request, Reply& /*reply*/) {
  Id& id = file.get(request.id);
  const std::uint64_t former = id.user_handle();
  try {
    if (request.conn_param.valid == 0) return id.id().confirm();
    id.set_user_handle(request.uid);  // On iWARP, accepting brings an event at once.
    id.id().accept(offer_of(request.conn_param), private_data_in(request.conn_param));
  } catch (const Refusal&) {
    id.set_user_handle(former);
    id.id().give_up();
    throw;
  }
}

void reject_connection(CmFile& file, const rdma_ucm_reject& request, Reply& /*reply*/) {
  const auto reason =
      request.reason == 0 ? wire::RejectReason::kConsumer : wire::RejectReason{request.reason};
  file.get(request.id).id().reject(reason, private_data_in(request));
}

void disconnect(CmFile& file, const rdma_ucm_disconnect& request, Reply& /*reply*/) {
  file.get(request.id).id().disconnect();
}

void notify(CmFile& file, const rdma_ucm_notify& request, Reply& /*reply*/) {
  require(request.event == IBV_EVENT_COMM_EST);
  file.get(request.id).id().assume_established();
}

void init_qp_attr(CmFile& file, const rdma_ucm_init_qp_attr& request, Reply& reply) {
  require(request.qp_state <= IBV_QPS_ERR);
  ibv_qp_attr attributes;
  ib_uverbs_qp_attr response{};
  response.qp_attr_mask =
      file.get(request.id)
          .id()
          .qp_attributes(static_cast<ibv_qp_state>(request.qp_state), attributes);
  copy_qp_attributes(response, attributes);
  copy_address(response.ah_attr, attributes.ah_attr);
  reply.core(response);
}

template <typename T>
T option_value(const rdma_ucm_set_option& request) {
  require(request.optlen == sizeof(T));
  require(request.optval != 0, EFAULT);
  T value;
  std::memcpy(&value, reinterpret_cast<const void*>(request.optval), sizeof value);
  return value;
}

void set_option(CmFile& file, const rdma_ucm_set_option& request, Reply& /*reply*/) {
  engine::CmId& id = file.get(request.id).id();
  engine::CmId::Options& options = id.options();
  require(request.level == RDMA_OPTION_ID, request.level == RDMA_OPTION_IB ? EINVAL : ENOSYS);
  switch (request.optname) {
    case RDMA_OPTION_ID_TOS: options.type_of_service = option_value<std::uint8_t>(request); break;
    case RDMA_OPTION_ID_REUSEADDR: {
      const bool reuse = option_value<int>(request) != 0;
      if (id.is_bound() && (!reuse || id.listening()))
        refuse(EINVAL, "wrong-state", "REUSEADDR must be set before the id is bound");
      options.reuse_address = reuse;
      break;
    }
    case RDMA_OPTION_ID_AFONLY:
      if (id.listening() || id.destination())
        refuse(EINVAL, "wrong-state", "AFONLY must be set before the id listens or resolves");
      options.one_family = option_value<int>(request) != 0;
      break;
    case RDMA_OPTION_ID_ACK_TIMEOUT:
      if (id.is_datagram()) refuse(EINVAL, "bad-argument", "ACK_TIMEOUT is for RC");
      options.ack_timeout = option_value<std::uint8_t>(request);
      break;
    default: throw Refusal{ENOSYS, {}};
  }
}

void join_multicast(CmFile& file, const rdma_ucm_join_ip_mcast& request, Reply& reply) {
  if (!file.get(request.id).id().settings().adapter.kind().has_unreliable_qps) {
    engine::refuse(ENOSYS, "unsupported", "iWARP has no multicast");
  }
  reply.core(rdma_ucm_create_id_resp{
      file.get(request.id).join(socket_address(request.addr).ip, request.uid)});
}

void leave_multicast(CmFile& file, const rdma_ucm_destroy_id& request, Reply& reply) {
  reply.core(rdma_ucm_destroy_id_resp{file.leave(request.id)});
}

// The start of rdma_ucm_write_cm_event, which is newer than the headers that we can count on.
constexpr std::uint32_t kWriteEventCommand = 24;
struct WriteEvent {
  std::uint32_t id, reserved, event, status;
  std::uint64_t argument;
};

void write_event(CmFile& file, const WriteEvent& request, Reply& /*reply*/) {
  constexpr std::uint32_t kUser = 18;
  constexpr std::uint32_t kInternal = 19;  // How rdma_resolve_addrinfo says that it is done.
  require(request.event == kUser || request.event == kInternal);
  file.get(request.id).post(request.event, request.status, request.argument);
}

using CmHandler = void (*)(CmFile&, wire::Bytes body, std::size_t room);

template <auto kFunction>
void handle_cm(CmFile& file, wire::Bytes body, std::size_t room) {
  RequestOf<kFunction> request;
  std::size_t least = sizeof request;
  if constexpr (requires { request.ece; }) least -= sizeof request.ece;
  load(body, request, least);
  Reply reply(response_address(request), room);
  kFunction(file, request, reply);
}

constexpr auto kCmCommands = [] {
  std::array<CmHandler, kWriteEventCommand + 1> table{};
  table[RDMA_USER_CM_CMD_CREATE_ID] = handle_cm<create_id>;
  table[RDMA_USER_CM_CMD_DESTROY_ID] = handle_cm<destroy_id>;
  table[RDMA_USER_CM_CMD_BIND_IP] = handle_cm<bind_ip>;
  table[RDMA_USER_CM_CMD_RESOLVE_IP] = handle_cm<resolve_ip>;
  table[RDMA_USER_CM_CMD_RESOLVE_ROUTE] = handle_cm<resolve_route>;
  table[RDMA_USER_CM_CMD_QUERY_ROUTE] = handle_cm<query_route>;
  table[RDMA_USER_CM_CMD_CONNECT] = handle_cm<request_connection>;
  table[RDMA_USER_CM_CMD_LISTEN] = handle_cm<listen_for_requests>;
  table[RDMA_USER_CM_CMD_ACCEPT] = handle_cm<accept_connection>;
  table[RDMA_USER_CM_CMD_REJECT] = handle_cm<reject_connection>;
  table[RDMA_USER_CM_CMD_DISCONNECT] = handle_cm<disconnect>;
  table[RDMA_USER_CM_CMD_INIT_QP_ATTR] = handle_cm<init_qp_attr>;
  table[RDMA_USER_CM_CMD_SET_OPTION] = handle_cm<set_option>;
  table[RDMA_USER_CM_CMD_NOTIFY] = handle_cm<notify>;
  table[RDMA_USER_CM_CMD_JOIN_IP_MCAST] = handle_cm<join_multicast>;
  table[RDMA_USER_CM_CMD_LEAVE_MCAST] = handle_cm<leave_multicast>;
  table[RDMA_USER_CM_CMD_MIGRATE_ID] = handle_cm<migrate_id>;
  table[kWriteEventCommand] = handle_cm<write_event>;
  return table;
}();

bool get_event(CmFile& file, wire::Bytes body, std::size_t room) {
  rdma_ucm_get_event request;
  load(body, request);
  std::optional<QueuedCmEvent> event = file.take();
  if (!event) return false;
  Reply(request.response, room).core(event->response, offsetof(rdma_ucm_event_resp, reserved));
  if (event->newcomer) file.add(std::move(event->newcomer));
  return true;
}

}  // namespace

bool CmFile::waits_for_event(wire::Bytes command) {
  rdma_ucm_cmd_hdr header{};
  if (command.size() >= sizeof header) load(command, header);
  return header.cmd == RDMA_USER_CM_CMD_GET_EVENT;
}

bool CmFile::execute(wire::Bytes command) {
  rdma_ucm_cmd_hdr header;
  require(command.size() >= sizeof header);
  load(command, header);
  require(header.cmd < kCmCommands.size() && header.in <= command.size() - sizeof header);
  const wire::Bytes body = command.subspan(sizeof header, header.in);
  if (header.cmd == RDMA_USER_CM_CMD_GET_EVENT) return get_event(*this, body, header.out);
  require(kCmCommands[header.cmd] != nullptr, ENOSYS);
  kCmCommands[header.cmd](*this, body, header.out);
  return true;
}

}  // namespace fabric::uabi
