// Hooks on the lives of rdma_cm's channels and ids, and on the calls that only need forwarding.
#include <rdma/rdma_verbs.h>

#include "interposer/check/graveyard.h"
#include "interposer/cm/calls.h"
#include "interposer/cm/forgery.h"
#include "interposer/inventory.h"
#include "interposer/loader/next.h"
#include "interposer/verbs/gids.h"
#include "interposer/waits.h"

namespace fabric::interposer {

void track_id(rdma_cm_id* raw, bool synchronous) {
  if (current_run() == nullptr || Unobserved::active()) return;
  add_item({.kind = Object::kCmId, .handle = handle_of(raw)});
  const Lock lock;
  if (CmId* id = cm_ids.find(raw)) {
    id->synchronous = synchronous;
    return;
  }
  cm_ids.insert(handle_of(raw), [&](CmId& id) { id = {.raw = raw, .synchronous = synchronous}; });
}

void untrack_id(rdma_cm_id* raw) {
  if (cm_ids.find(raw) == nullptr) return;
  withdraw_cm_events(raw);
  remove_item(Object::kCmId, handle_of(raw));
  const Lock lock;
  cm_ids.erase(handle_of(raw));
}

board::Connection connection_of(const rdma_cm_id* raw) {
  const CmId* id = cm_ids.find(raw);
  if (id == nullptr) return {};
  const Lock lock;
  return id->link;
}

FABRIC_HOOK rdma_event_channel* rdma_create_event_channel() {
  const bool programs_own = is_programs_call();
  return intercept_cm("rdma_create_event_channel", [&] {
    rdma_event_channel* channel = FABRIC_NEXT(rdma_create_event_channel)();
    if (channel != nullptr && programs_own) {
      add_item({.kind = Object::kCmChannel, .handle = handle_of(channel)});
    }
    return channel;
  });
}

FABRIC_HOOK void rdma_destroy_event_channel(rdma_event_channel* channel) {
  remove_item(Object::kCmChannel, handle_of(channel));
  FABRIC_NEXT(rdma_destroy_event_channel)(channel);
}

FABRIC_HOOK int rdma_create_id(rdma_event_channel* channel, rdma_cm_id** id, void* context,
                               rdma_port_space space) {
  const bool programs_own = is_programs_call();
  return intercept_cm("rdma_create_id", [&] {
    const int result = FABRIC_NEXT(rdma_create_id)(channel, id, context, space);
    if (result == 0 && programs_own) track_id(*id, channel == nullptr);
    return result;
  });
}

FABRIC_HOOK int rdma_destroy_id(rdma_cm_id* id) {
  if (check::uses_destroyed("rdma_destroy_id", id)) return -1;
  return intercept_cm("rdma_destroy_id", [&] {
    const Waiting for_acknowledgements("rdma_destroy_id", id);
    untrack_id(id);
    return check::destroy_and_bury("rdma_cm_id", id,
                                   [&] { return FABRIC_NEXT(rdma_destroy_id)(id); });
  });
}

FABRIC_HOOK void rdma_destroy_ep(rdma_cm_id* id) {
  if (check::uses_destroyed("rdma_destroy_ep", id)) return;
  const InsideCm inside;
  const Waiting for_acknowledgements("rdma_destroy_id", id);
  untrack_id(id);
  FABRIC_NEXT(rdma_destroy_ep)(id);
}

FABRIC_HOOK int rdma_get_request(rdma_cm_id* listener, rdma_cm_id** id) {
  const bool programs_own = is_programs_call();
  return intercept_cm("rdma_get_request", [&] {
    const int result = FABRIC_NEXT(rdma_get_request)(listener, id);
    if (result == 0 && programs_own) track_id(*id, true);
    return result;
  });
}

FABRIC_HOOK int rdma_migrate_id(rdma_cm_id* id, rdma_event_channel* channel) {
  const bool programs_own = is_programs_call();
  return intercept_cm("rdma_migrate_id", [&] {
    const Waiting for_acknowledgements("rdma_migrate_id", id);
    const int result = FABRIC_NEXT(rdma_migrate_id)(id, channel);
    if (result == 0 && programs_own) track_id(id, channel == nullptr);
    return result;
  });
}

FABRIC_HOOK int rdma_init_qp_attr(rdma_cm_id* id, ibv_qp_attr* attr, int* mask) {
  if (!is_programs_call()) return FABRIC_NEXT(rdma_init_qp_attr)(id, attr, mask);
  const int result = intercept_cm("rdma_init_qp_attr",
                                  [&] { return FABRIC_NEXT(rdma_init_qp_attr)(id, attr, mask); });
  const OnDevice on_device(id->verbs);
  if (result == 0 && (*mask & IBV_QP_AV) != 0) use_shown_gid(attr->ah_attr);
  return result;
}

FABRIC_HOOK ibv_context** rdma_get_devices(int* count) {
  return intercept_cm("rdma_get_devices", [&] { return FABRIC_NEXT(rdma_get_devices)(count); });
}

// The function, its name in rules, its parameters, and the same as arguments.
#define FABRIC_FORWARD(name, call, parameters, ...)                            \
  FABRIC_HOOK int name parameters {                                            \
    if (check::uses_destroyed(call, __VA_ARGS__)) return -1;                   \
    return intercept_cm(call, [&] { return FABRIC_NEXT(name)(__VA_ARGS__); }); \
  }
// clang-format off
FABRIC_FORWARD(rdma_bind_addr, "rdma_bind_addr", (rdma_cm_id* id, sockaddr* address), id, address)
FABRIC_FORWARD(rdma_listen, "rdma_listen", (rdma_cm_id* id, int backlog), id, backlog)
FABRIC_FORWARD(rdma_resolve_addr, "rdma_resolve_addr",
    (rdma_cm_id* id, sockaddr* source, sockaddr* destination, int timeout_ms),
    id, source, destination, timeout_ms)
FABRIC_FORWARD(rdma_resolve_route, "rdma_resolve_route", (rdma_cm_id* id, int timeout_ms),
    id, timeout_ms)
FABRIC_FORWARD(rdma_connect, "rdma_connect", (rdma_cm_id* id, rdma_conn_param* param), id, param)
FABRIC_FORWARD(rdma_accept, "rdma_accept", (rdma_cm_id* id, rdma_conn_param* param), id, param)
FABRIC_FORWARD(rdma_reject, "rdma_reject", (rdma_cm_id* id, const void* data, std::uint8_t size),
    id, data, size)
FABRIC_FORWARD(rdma_create_ep, "rdma_create_ep",
    (rdma_cm_id** id, rdma_addrinfo* info, ibv_pd* pd, ibv_qp_init_attr* attr), id, info, pd, attr)
FABRIC_FORWARD(rdma_getaddrinfo, "rdma_getaddrinfo",
    (const char* node, const char* service, const rdma_addrinfo* hints, rdma_addrinfo** found),
    node, service, hints, found)
FABRIC_FORWARD(rdma_create_qp, "rdma_create_qp",
    (rdma_cm_id* id, ibv_pd* pd, ibv_qp_init_attr* attr), id, pd, attr)
FABRIC_FORWARD(rdma_create_qp_ex, "rdma_create_qp", (rdma_cm_id* id, ibv_qp_init_attr_ex* attr),
    id, attr)
FABRIC_FORWARD(rdma_create_srq, "rdma_create_srq",
    (rdma_cm_id* id, ibv_pd* pd, ibv_srq_init_attr* attr), id, pd, attr)
FABRIC_FORWARD(rdma_create_srq_ex, "rdma_create_srq", (rdma_cm_id* id, ibv_srq_init_attr_ex* attr),
    id, attr)
FABRIC_FORWARD(rdma_set_option, "rdma_set_option",
    (rdma_cm_id* id, int level, int name, void* value, size_t size), id, level, name, value, size)
FABRIC_FORWARD(rdma_join_multicast, "rdma_join_multicast",
    (rdma_cm_id* id, sockaddr* group, void* context), id, group, context)
FABRIC_FORWARD(rdma_join_multicast_ex, "rdma_join_multicast",
    (rdma_cm_id* id, rdma_cm_join_mc_attr_ex* attr, void* context), id, attr, context)
FABRIC_FORWARD(rdma_leave_multicast, "rdma_leave_multicast", (rdma_cm_id* id, sockaddr* group),
    id, group)
// clang-format on

}  // namespace fabric::interposer
