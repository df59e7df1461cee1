// The commands that librdmacm writes to the kernel.
//
// librdmacm calls its own functions: rconnect calls rdma_connect, which for a synchronous id calls
// rdma_get_cm_event. Whether such a call reaches a hook depends on how the library was linked. But
// every step ends in one write() to an rdma_cm descriptor, on every back end. So it is here that
// ids are first seen, addresses filled in, listeners announced, and `reject` and `cm-event` carried
// out. The hooks on the functions ignore the library's own calls, so all builds behave alike.
//
// The kernel knows an id by a number. With each new one librdmacm hands it the address of the
// rdma_cm_id, to have it back in events, and that is how we get from one to the other.
#include <linux/major.h>
#include <rdma/rdma_cma_abi.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <cstring>
#include <tuple>

#include "interposer/addresses.h"
#include "interposer/agent.h"
#include "interposer/cm/calls.h"
#include "interposer/cm/steps.h"
#include "interposer/devices.h"
#include "interposer/loader/next.h"
#include "interposer/waits.h"
#include "shared/board/role_variables.h"

namespace fabric::interposer {
namespace {

// By the kernel's number, plus one.
constinit StableMap<rdma_cm_id*> ids_by_number;

rdma_cm_id* id_numbered(std::uint32_t number) {
  rdma_cm_id* const* found = ids_by_number.find(number + std::uint64_t{1});
  return found != nullptr ? *found : nullptr;
}

void learn_id(std::uint32_t number, std::uint64_t address) {
  auto* id = reinterpret_cast<rdma_cm_id*>(address);
  if (id == nullptr || id_numbered(number) == id) return;
  if (cm_ids.find(id) == nullptr) track_id(id, true);
  const Lock lock;
  ids_by_number.insert(number + std::uint64_t{1}, [&](rdma_cm_id*& entry) { entry = id; });
}

// A copy of a command, which may be shorter or longer than the one in our headers.
struct Command {
  int fd;
  std::size_t size;
  union {
    ucma_abi_cmd_hdr header;
    ucma_abi_create_id create_id;
    ucma_abi_destroy_id destroy_id;
    ucma_abi_bind_ip bind_ip;
    ucma_abi_bind bind;
    ucma_abi_resolve_ip resolve_ip;
    ucma_abi_resolve_addr resolve_addr;
    ucma_abi_resolve_route resolve_route;
    ucma_abi_connect connect;
    ucma_abi_listen listen;
    ucma_abi_accept accept;
    ucma_abi_disconnect disconnect;
    ucma_abi_get_event get_event;
    char bytes[512]{};
  };

  // Zero, or -1 with errno set.
  int send() const { return FABRIC_NEXT(write)(fd, bytes, size) < 0 ? -1 : 0; }
};

// Where no hook has seen the call, as under rsockets, `fail` and `stall` meet its command instead.
template <typename Body>
int as_call(const CallInfo& call, Body body, const board::Connection& link = {}) {
  return InsideCm::active() ? body() : intercept(call, body, link);
}

template <typename Storage>
sockaddr* address_in(Storage& storage) {
  return reinterpret_cast<sockaddr*>(&storage);
}

// The forms of a command that hold any family of address also give its size.
void give_own_address(sockaddr* address, std::uint16_t* size) {
  const sockaddr_in own = own_address(port_of(address));
  std::memcpy(address, &own, sizeof own);
  if (size != nullptr) *size = sizeof own;
}

int create_cm_id(Command& command) {
  const ucma_abi_create_id& request = command.create_id;
  const auto create = [&] {
    if (command.send() != 0) return -1;
    learn_id(reinterpret_cast<ucma_abi_create_id_resp*>(request.response)->id, request.uid);
    return 0;
  };
  // librdmacm makes and binds one id in this space as it starts, to see whether the kernel has it.
  return request.ps == RDMA_PS_IB ? create() : as_call("rdma_create_id", create);
}

int destroy_cm_id(Command& command) {
  untrack_id(id_numbered(command.destroy_id.id));
  {
    const Lock lock;
    ids_by_number.erase(command.destroy_id.id + std::uint64_t{1});
  }
  return command.send();
}

int bind_cm_id(Command& command, sockaddr* address, std::uint16_t* size) {
  if (address->sa_family == AF_IB) return command.send();
  if (leaves_address_open(address, nullptr)) give_own_address(address, size);
  return as_call("rdma_bind_addr", [&] { return command.send(); });
}

int resolve_address(Command& command, rdma_cm_id* id, sockaddr* source, std::uint16_t* size,
                    const sockaddr* destination) {
  return as_call("rdma_resolve_addr", [&] {
    if (id == nullptr) return command.send();
    if (const auto outcome = event_for("rdma_resolve_addr", id, destination)) {
      return conclude(id, *outcome);
    }
    // Left to itself, the kernel would choose the server's device and so go round the link.
    if (id->verbs == nullptr && leaves_address_open(source, destination)) {
      give_own_address(source, size);
    }
    return command.send();
  });
}

int resolve_route(Command& command, rdma_cm_id* id) {
  return as_call("rdma_resolve_route", [&] {
    if (id == nullptr) return command.send();
    const auto outcome = event_for("rdma_resolve_route", id, &id->route.addr.dst_addr);
    return outcome ? conclude(id, *outcome) : command.send();
  });
}

int request_connection(Command& command, rdma_cm_id* id) {
  return as_call("rdma_connect", [&] {
    if (id == nullptr) return command.send();
    note_connection(id, command.connect.conn_param.qp_num, true);
    std::optional<Outcome> outcome = event_for("rdma_connect", id, &id->route.addr.dst_addr);
    if (!outcome) outcome = rejection_for(id);
    return outcome ? conclude(id, *outcome) : command.send();
  });
}

int accept_connection(Command& command) {
  const ucma_abi_accept& request = command.accept;
  if (request.conn_param.valid == 0) return command.send();  // the active side, taking the reply
  learn_id(request.id, request.uid);
  return as_call("rdma_accept", [&] {
    const rdma_cm_id* id = id_numbered(request.id);
    if (id == nullptr) return command.send();
    const bool iwarp = is_iwarp(id->verbs);  // where the accept itself connects the QP
    if (!iwarp) note_connection(id, request.conn_param.qp_num, false);
    if (command.send() != 0) return -1;
    if (iwarp) note_connection(id, request.conn_param.qp_num, false);
    return 0;
  });
}

int start_listening(Command& command) {
  if (as_call("rdma_listen", [&] { return command.send(); }) != 0) return -1;
  ucma_abi_query_route_resp route{};  // the port may have been chosen only now
  const ucma_abi_query query{.cmd = UCMA_CMD_QUERY_ROUTE,
                             .in = sizeof(ucma_abi_query) - sizeof(ucma_abi_cmd_hdr),
                             .out = sizeof route,
                             .response = handle_of(&route),
                             .id = command.listen.id};
  std::ignore = FABRIC_NEXT(write)(command.fd, &query, sizeof query);
  watch_board();  // or one that listens on no device could not say where it waits
  run().trace().write({.kind = trace::Kind::kListen,
                       .name = "rdma_cm",
                       .value = ntohs(port_of(address_in(route.src_addr))),
                       .detail = board::own_role()});
  return 0;
}

// librdmacm is reading an event for itself, to finish a call on a synchronous id.
int read_own_event(Command& command) {
  const Waiting waiting("rdma_get_cm_event", nullptr);
  if (command.send() != 0) return -1;
  const auto& event = *reinterpret_cast<ucma_abi_event_resp*>(command.get_event.response);
  auto type = static_cast<rdma_cm_event_type>(event.event);
  const rdma_cm_id* id = type == RDMA_CM_EVENT_CONNECT_REQUEST
                             ? reinterpret_cast<rdma_cm_id*>(event.uid)
                             : id_numbered(event.id);
  if (type == RDMA_CM_EVENT_CONNECT_RESPONSE && id != nullptr && id->qp != nullptr) {
    type = RDMA_CM_EVENT_ESTABLISHED;  // as the library will have it, once it has readied the QP
  }
  observe_event(id, {type, static_cast<int>(event.status)});
  return 0;
}

int carry_out(Command& command) {
  const auto send = [&] { return command.send(); };
  switch (command.header.cmd) {
    case UCMA_CMD_CREATE_ID: return create_cm_id(command);
    case UCMA_CMD_DESTROY_ID: return destroy_cm_id(command);
    case UCMA_CMD_BIND_IP: return bind_cm_id(command, address_in(command.bind_ip.addr), nullptr);
    case UCMA_CMD_BIND:
      return bind_cm_id(command, address_in(command.bind.addr), &command.bind.addr_size);
    case UCMA_CMD_RESOLVE_IP: {
      ucma_abi_resolve_ip& request = command.resolve_ip;
      return resolve_address(command, id_numbered(request.id), address_in(request.src_addr),
                             nullptr, address_in(request.dst_addr));
    }
    case UCMA_CMD_RESOLVE_ADDR: {
      ucma_abi_resolve_addr& request = command.resolve_addr;
      return resolve_address(command, id_numbered(request.id), address_in(request.src_addr),
                             &request.src_size, address_in(request.dst_addr));
    }
    case UCMA_CMD_RESOLVE_ROUTE:
      return resolve_route(command, id_numbered(command.resolve_route.id));
    case UCMA_CMD_CONNECT: return request_connection(command, id_numbered(command.connect.id));
    case UCMA_CMD_LISTEN: return start_listening(command);
    case UCMA_CMD_ACCEPT: return accept_connection(command);
    case UCMA_CMD_REJECT: return as_call("rdma_reject", send);
    case UCMA_CMD_DISCONNECT:
      return as_call("rdma_disconnect", send, connection_of(id_numbered(command.disconnect.id)));
    case UCMA_CMD_SET_OPTION: return as_call("rdma_set_option", send);
    case UCMA_CMD_GET_EVENT: return ReadingEvent::active() ? send() : read_own_event(command);
    default: return send();
  }
}

// librdmacm builds its commands on the stack.
bool is_near_on_stack(const void* data) {
  constexpr std::uintptr_t kNear = 16 << 10;
  return handle_of(data) - handle_of(__builtin_frame_address(0)) < kNear;
}

// Every write of the process is asked this, so the descriptor is left until last. Some programs
// write from an address to learn whether it is valid, so we read only what is sure to be.
bool looks_like_command(const void* data, std::size_t size, const void* caller) {
  ucma_abi_cmd_hdr header;
  if (!cm_is_located() || size <= sizeof header || size > sizeof(Command::bytes) ||
      !(is_in_cm(caller) || is_near_on_stack(data)))
    return false;
  std::memcpy(&header, data, sizeof header);
  return header.cmd <= UCMA_CMD_RESOLVE_ADDR && header.in == size - sizeof header;
}

FABRIC_RARE ssize_t write_command(int fd, const void* data, std::size_t size) {
  struct stat file {};
  if (fstat(fd, &file) != 0 || !S_ISCHR(file.st_mode) || major(file.st_rdev) != MISC_MAJOR ||
      current_run() == nullptr || Unobserved::active()) {
    return FABRIC_NEXT(write)(fd, data, size);
  }
  Command command{.fd = fd, .size = size};
  std::memcpy(command.bytes, data, size);
  return carry_out(command) == 0 ? static_cast<ssize_t>(size) : -1;
}

// Signal handlers write, and must not be the ones to call dlsym.
[[gnu::constructor]] void look_up_write() { FABRIC_NEXT(write); }

}  // namespace

FABRIC_HOOK ssize_t write(int fd, const void* data, std::size_t size) {
  if (looks_like_command(data, size, __builtin_return_address(0))) [[unlikely]] {
    return write_command(fd, data, size);
  }
  return FABRIC_NEXT(write)(fd, data, size);
}

}  // namespace fabric::interposer
