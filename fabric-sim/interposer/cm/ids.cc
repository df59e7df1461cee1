// Hooks on the lives of rdma_cm's channels and ids, and on the calls that only need forwarding.
#include <rdma/rdma_verbs.h>

#include "interposer/cm/calls.h"
#include "interposer/cm/forgery.h"
#include "interposer/inventory.h"
#include "interposer/loader/next.h"
#include "interposer/verbs/gids.h"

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
  return intercept_cm("rdma_destroy_id", [&] {
    untrack_id(id);
    return FABRIC_NEXT(rdma_destroy_id)(id);
  });
}

FABRIC_HOOK int rdma_create_ep(rdma_cm_id** id, rdma_addrinfo* info, ibv_pd* pd,
                               ibv_qp_init_attr* attr) {
  return intercept_cm("rdma_create_ep",
                      [&] { return FABRIC_NEXT(rdma_create_ep)(id, info, pd, attr); });
}

FABRIC_HOOK void rdma_destroy_ep(rdma_cm_id* id) {
  const InsideCm inside;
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
    const int result = FABRIC_NEXT(rdma_migrate_id)(id, channel);
    if (result == 0 && programs_own) track_id(id, channel == nullptr);
    return result;
  });
}

FABRIC_HOOK int rdma_init_qp_attr(rdma_cm_id* id, ibv_qp_attr* attr, int* mask) {
  if (!is_programs_call()) return FABRIC_NEXT(rdma_init_qp_attr)(id, attr, mask);
  const int result = intercept_cm("rdma_init_qp_attr",
                                  [&] { return FABRIC_NEXT(rdma_init_qp_attr)(id, attr, mask); });
  if (result == 0 && (*mask & IBV_QP_AV) != 0) use_shown_gid(attr->ah_attr);
  return result;
}

FABRIC_HOOK ibv_context** rdma_get_devices(int* count) {
  return intercept_cm("rdma_get_devices", [&] { return FABRIC_NEXT(rdma_get_devices)(count); });
}

FABRIC_HOOK int rdma_getaddrinfo(const char* node, const char* service, const rdma_addrinfo* hints,
                                 rdma_addrinfo** found) {
  return intercept_cm("rdma_getaddrinfo",
                      [&] { return FABRIC_NEXT(rdma_getaddrinfo)(node, service, hints, found); });
}

FABRIC_HOOK int rdma_create_qp(rdma_cm_id* id, ibv_pd* pd, ibv_qp_init_attr* attr) {
  return intercept_cm("rdma_create_qp", [&] { return FABRIC_NEXT(rdma_create_qp)(id, pd, attr); });
}

FABRIC_HOOK int rdma_create_qp_ex(rdma_cm_id* id, ibv_qp_init_attr_ex* attr) {
  return intercept_cm("rdma_create_qp", [&] { return FABRIC_NEXT(rdma_create_qp_ex)(id, attr); });
}

FABRIC_HOOK int rdma_create_srq(rdma_cm_id* id, ibv_pd* pd, ibv_srq_init_attr* attr) {
  return intercept_cm("rdma_create_srq",
                      [&] { return FABRIC_NEXT(rdma_create_srq)(id, pd, attr); });
}

FABRIC_HOOK int rdma_create_srq_ex(rdma_cm_id* id, ibv_srq_init_attr_ex* attr) {
  return intercept_cm("rdma_create_srq", [&] { return FABRIC_NEXT(rdma_create_srq_ex)(id, attr); });
}

FABRIC_HOOK int rdma_set_option(rdma_cm_id* id, int level, int name, void* value, size_t size) {
  return intercept_cm("rdma_set_option",
                      [&] { return FABRIC_NEXT(rdma_set_option)(id, level, name, value, size); });
}

FABRIC_HOOK int rdma_join_multicast(rdma_cm_id* id, sockaddr* group, void* context) {
  return intercept_cm("rdma_join_multicast",
                      [&] { return FABRIC_NEXT(rdma_join_multicast)(id, group, context); });
}

FABRIC_HOOK int rdma_join_multicast_ex(rdma_cm_id* id, rdma_cm_join_mc_attr_ex* attr,
                                       void* context) {
  return intercept_cm("rdma_join_multicast",
                      [&] { return FABRIC_NEXT(rdma_join_multicast_ex)(id, attr, context); });
}

FABRIC_HOOK int rdma_leave_multicast(rdma_cm_id* id, sockaddr* group) {
  return intercept_cm("rdma_leave_multicast",
                      [&] { return FABRIC_NEXT(rdma_leave_multicast)(id, group); });
}

}  // namespace fabric::interposer
