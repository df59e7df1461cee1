// Opens and probes a device.
#include "verbs/device.h"

namespace daplrxe::verbs {
namespace {

bool concerns_qp(ibv_event_type type) {
  switch (type) {
    case IBV_EVENT_QP_FATAL:
    case IBV_EVENT_QP_REQ_ERR:
    case IBV_EVENT_QP_ACCESS_ERR:
    case IBV_EVENT_COMM_EST:
    case IBV_EVENT_QP_LAST_WQE_REACHED: return true;
    default: return false;
  }
}

}  // namespace

Device::Device(const Port& port)
    : context_("ibv_open_device", ibv_open_device(port.context->device)) {
  check("ibv_query_device", ibv_query_device(context(), &limits_));
  check("ibv_query_port", ibv_query_port(context(), port.number, &port_limits_));
  make_nonblocking(event_fd());
}

bool Device::has_windows(ibv_mw_type type) const {
  constexpr unsigned kType2 = IBV_DEVICE_MEM_WINDOW_TYPE_2A | IBV_DEVICE_MEM_WINDOW_TYPE_2B;
  constexpr unsigned kType1 = IBV_DEVICE_MEM_WINDOW;
  return (limits_.device_cap_flags & (type == IBV_MW_TYPE_1 ? kType1 : kType2)) != 0;
}

std::optional<AsyncEvent> Device::next_event() {
  ibv_async_event raw{};
  if (!got_event("ibv_get_async_event", ibv_get_async_event(context(), &raw))) return std::nullopt;
  const AsyncEvent event{raw.event_type, raw.element.cq,
                         concerns_qp(raw.event_type) ? raw.element.qp->qp_num : 0};
  ibv_ack_async_event(&raw);
  return event;
}

Pd Device::allocate_domain() const { return {"ibv_alloc_pd", ibv_alloc_pd(context())}; }

Mr register_memory(const Pd& pd, void* address, size_t length, unsigned access) {
  // The parentheses keep out the macro, which would pick a newer call for computed flags.
  return {"ibv_reg_mr", (ibv_reg_mr)(pd.get(), address, length, static_cast<int>(access))};
}

Mw allocate_window(const Pd& pd, ibv_mw_type type) {
  return {"ibv_alloc_mw", ibv_alloc_mw(pd.get(), type)};
}

const char* status_name(ibv_wc_status status) { return ibv_wc_status_str(status); }

}  // namespace daplrxe::verbs
