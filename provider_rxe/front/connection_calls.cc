// Connecting and disconnecting, and the dat_psp_*, dat_rsp_* and dat_cr_* calls.
#include "core/ep.h"
#include "core/service_point.h"
#include "front/calls.h"
#include "front/version.h"

namespace daplrxe::front {
namespace {

using core::Cr;
using core::Ep;
using core::IaCounter;
using core::ServicePoint;

DAT_RETURN ep_connect(DAT_EP_HANDLE handle, DAT_IA_ADDRESS_PTR address, DAT_CONN_QUAL qualifier,
                      DAT_TIMEOUT timeout, DAT_COUNT size, DAT_PVOID data, DAT_QOS qos,
                      DAT_CONNECT_FLAGS flags) {
  return with<Ep>(handle, [&](Ep& ep) {
    const verbs::Address host = checked_address(address, 2);
    check_timeout(timeout, 4);
    const verbs::Bytes bytes = checked_private_data(size, data, 5);
    if ((flags & ~kMultipathFlags) != 0) throw bad_argument(8);
    if (qos != DAT_QOS_BEST_EFFORT || flags != DAT_CONNECT_DEFAULT_FLAG) throw kNotSupported;
    ep.connection().connect({host.with_port(core::port_of(qualifier)), qualifier}, timeout, bytes);
  });
}

DAT_RETURN ep_dup_connect(DAT_EP_HANDLE handle, DAT_EP_HANDLE model, DAT_TIMEOUT timeout,
                          DAT_COUNT size, DAT_PVOID data, DAT_QOS qos) {
  return with<Ep>(handle, [&](Ep& ep) {
    core::Connection& existing = find<Ep>(ep.ia(), model, Subtype::kSecondHandle).connection();
    check_timeout(timeout, 3);
    const verbs::Bytes bytes = checked_private_data(size, data, 4);
    if (qos != DAT_QOS_BEST_EFFORT) throw kNotSupported;
    if (existing.state() != core::EpState::kConnected) throw existing.wrong_state();
    ep.connection().connect(existing.peer(), timeout, bytes);
  });
}

DAT_RETURN ep_disconnect(DAT_EP_HANDLE handle, DAT_CLOSE_FLAGS flags) {
  return with<Ep>(handle, [&](Ep& ep) { ep.connection().disconnect(is_graceful(flags)); });
}

DAT_RETURN ep_reset(DAT_EP_HANDLE handle) {
  return with<Ep>(handle, [](Ep& ep) { ep.connection().reset(); });
}

ServicePoint::Terms terms_for(core::Ia& ia, Kind kind, DAT_CONN_QUAL qualifier,
                              DAT_EVD_HANDLE evd) {
  return {kind, ia.location().address.with_port(core::port_of(qualifier)), qualifier,
          &find_request_evd(ia, evd)};
}

// Qualifier 0 picks one.
ServicePoint& create_psp(core::Ia& ia, DAT_CONN_QUAL qualifier, DAT_EVD_HANDLE evd,
                         DAT_PSP_FLAGS flags, DAT_PSP_HANDLE* result) {
  ServicePoint::Terms terms = terms_for(ia, Kind::kPsp, qualifier, evd);
  if (flags != DAT_PSP_CONSUMER_FLAG && flags != DAT_PSP_PROVIDER_FLAG) throw bad_argument(4);
  if (result == nullptr) throw bad_argument(5);
  terms.makes_eps = flags == DAT_PSP_PROVIDER_FLAG;
  auto& point = ia.create<ServicePoint>(terms);
  *result = point.handle();
  return point;
}

DAT_RETURN psp_create(DAT_IA_HANDLE handle, DAT_CONN_QUAL qualifier, DAT_EVD_HANDLE evd,
                      DAT_PSP_FLAGS flags, DAT_PSP_HANDLE* result) {
  return with<core::Ia>(handle, [&](core::Ia& ia) {
    if (qualifier == 0) throw bad_argument(2);
    create_psp(ia, qualifier, evd, flags, result);
    ia.counters().count(IaCounter::kPspCreate);
  });
}

DAT_RETURN psp_create_any(DAT_IA_HANDLE handle, DAT_CONN_QUAL* qualifier, DAT_EVD_HANDLE evd,
                          DAT_PSP_FLAGS flags, DAT_PSP_HANDLE* result) {
  return with<core::Ia>(handle, [&](core::Ia& ia) {
    if (qualifier == nullptr) throw bad_argument(2);
    *qualifier = create_psp(ia, 0, evd, flags, result).qualifier();
    ia.counters().count(IaCounter::kPspCreateAny);
  });
}

DAT_RETURN psp_query(DAT_PSP_HANDLE handle, DAT_PSP_PARAM_MASK mask, DAT_PSP_PARAM* result) {
  return with<ServicePoint>(handle, Kind::kPsp, [&](ServicePoint& point) {
    check_query(mask, DAT_PSP_FIELD_ALL, result);
    *result = {consumer_handle(point.ia()), point.qualifier(), point.evd().handle(),
               point.makes_eps() ? DAT_PSP_PROVIDER_FLAG : DAT_PSP_CONSUMER_FLAG};
  });
}

DAT_RETURN psp_free(DAT_PSP_HANDLE handle) {
  return free_object(handle, Kind::kPsp, IaCounter::kPspFree);
}

DAT_RETURN rsp_create(DAT_IA_HANDLE handle, DAT_CONN_QUAL qualifier, DAT_EP_HANDLE ep,
                      DAT_EVD_HANDLE evd, DAT_RSP_HANDLE* result) {
  return with<core::Ia>(handle, [&](core::Ia& ia) {
    if (qualifier == 0) throw bad_argument(2);
    Ep* reserved = find_optional<Ep>(ia, ep, Subtype::kEp);
    ServicePoint::Terms terms = terms_for(ia, Kind::kRsp, qualifier, evd);
    if (result == nullptr) throw bad_argument(5);
    terms.reserved = reserved;
    terms.makes_eps = reserved == nullptr;
    *result = ia.create<ServicePoint>(terms).handle();
    ia.counters().count(IaCounter::kRspCreate);
  });
}

DAT_RETURN rsp_query(DAT_RSP_HANDLE handle, DAT_RSP_PARAM_MASK mask, DAT_RSP_PARAM* result) {
  return with<ServicePoint>(handle, Kind::kRsp, [&](ServicePoint& point) {
    check_query(mask, DAT_RSP_FIELD_ALL, result);
    *result = {consumer_handle(point.ia()), point.qualifier(), point.evd().handle(),
               point.ep_handle()};
  });
}

DAT_RETURN rsp_free(DAT_RSP_HANDLE handle) {
  return free_object(handle, Kind::kRsp, IaCounter::kRspFree);
}

DAT_RETURN cr_query(DAT_CR_HANDLE handle, DAT_CR_PARAM_MASK mask, DAT_CR_PARAM* result) {
  return with<Cr>(handle, [&](Cr& request) {
    check_query(mask, DAT_CR_FIELD_ALL, result);
    core::Arrival& arrival = request.arrival();
    *result = {arrival.peer.address.get(), arrival.peer.qualifier,
               static_cast<DAT_COUNT>(arrival.data.size()), arrival.data.pointer(),
               handle_of(request.ep())};
  });
}

DAT_RETURN cr_accept(DAT_CR_HANDLE handle, DAT_EP_HANDLE ep, DAT_COUNT size, DAT_PVOID data) {
  return with<Cr>(handle, [&](Cr& request) {
    Ep* chosen = find_optional<Ep>(request.ia(), ep, Subtype::kEp);
    request.accept(chosen, checked_private_data(size, data, 3));
  });
}

DAT_RETURN cr_handoff(DAT_CR_HANDLE handle, DAT_CONN_QUAL qualifier) {
  return with<Cr>(handle, [&](Cr& request) { request.hand_off(qualifier); });
}

}  // namespace

verbs::Address checked_address(const sockaddr* address, int position) {
  if (address == nullptr) throw bad_argument(position);
  const auto host = verbs::Address::from(address);
  if (!host) throw core::bad_address(Subtype::kAddressMalformed);
  if (host->is_group()) throw core::bad_address(Subtype::kAddressUnsupported);
  return *host;
}

verbs::Bytes checked_private_data(DAT_COUNT size, const void* data, int position) {
  if (size < 0 || size > core::private_data::kMaxSize) throw bad_argument(position);
  if (size > 0 && data == nullptr) throw bad_argument(position + 1);
  return {static_cast<const uint8_t*>(data), static_cast<size_t>(size)};
}

void check_timeout(DAT_TIMEOUT timeout, int position) {
  if (timeout == 0) throw bad_argument(position);
}

core::Evd& find_request_evd(core::Ia& ia, DAT_EVD_HANDLE handle) {
  core::Evd* evd = find_evd(ia, handle, core::stream::kRequests, Subtype::kCrEvd);
  if (evd == nullptr) throw bad_handle(Subtype::kCrEvd);
  return *evd;
}

DAT_RETURN cr_reject(DAT_CR_HANDLE handle, DAT_COUNT size, DAT_PVOID data) {
  return with<Cr>(handle,
                  [&](Cr& request) { request.reject(checked_private_data(size, data, 2)); });
}

void add_connection_calls(DAT_PROVIDER& table) {
  table.ep_connect_func = ep_connect;
  table.ep_dup_connect_func = ep_dup_connect;
  table.ep_disconnect_func = ep_disconnect;
  table.ep_reset_func = ep_reset;
  table.psp_create_func = psp_create;
  table.psp_create_any_func = psp_create_any;
  table.psp_query_func = psp_query;
  table.psp_free_func = psp_free;
  table.rsp_create_func = rsp_create;
  table.rsp_query_func = rsp_query;
  table.rsp_free_func = rsp_free;
  table.cr_query_func = cr_query;
  table.cr_accept_func = cr_accept;
  table.cr_handoff_func = cr_handoff;
}

}  // namespace daplrxe::front
