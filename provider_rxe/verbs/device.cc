// Opens and probes a device.
#include "verbs/device.h"

namespace daplrxe::verbs {
namespace {

constexpr uint32_t kBroadcom = 0x14e4;
constexpr uint32_t kMellanox = 0x02c9;

unsigned window_flags(ibv_mw_type type) {
  constexpr unsigned kType2 = IBV_DEVICE_MEM_WINDOW_TYPE_2A | IBV_DEVICE_MEM_WINDOW_TYPE_2B;
  return type == IBV_MW_TYPE_1 ? unsigned{IBV_DEVICE_MEM_WINDOW} : kType2;
}

// Connect-IB, the ConnectX series from 4 on, and BlueField.
bool is_mlx5(const ibv_device_attr& device) {
  const uint32_t part = device.vendor_part_id;
  return device.vendor_id == kMellanox && ((part >= 4113 && part < 4200) || part >= 41680);
}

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
  if (limits_.vendor_id == kBroadcom) forget_absent_windows();
}

// bnxt_re's flags promise windows that only the kernel's own users can have.
void Device::forget_absent_windows() {
  const Pd pd = allocate_domain();
  for (const ibv_mw_type type : {IBV_MW_TYPE_1, IBV_MW_TYPE_2}) {
    const Mw window(ibv_alloc_mw(pd.get(), type));
    if (!window && errno == EOPNOTSUPP) limits_.device_cap_flags &= ~window_flags(type);
  }
}

// mlx5's max_qp_wr counts blocks of 64 bytes. An RC request has room for 192 bytes of headers.
int Device::sure_send_queue_length(int segments) const {
  return is_mlx5(limits_) ? limits_.max_qp_wr / ((192 + 16 * segments + 63) / 64)
                          : limits_.max_qp_wr;
}

bool Device::has_windows(ibv_mw_type type) const {
  return (limits_.device_cap_flags & window_flags(type)) != 0;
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
