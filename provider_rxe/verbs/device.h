// An open device: what it can do, its asynchronous events, and its memory objects.
#pragma once

#include <optional>

#include "verbs/cm.h"
#include "verbs/owned.h"

namespace daplrxe::verbs {

using Pd = Owned<ibv_pd>;
using Mr = Owned<ibv_mr>;
using Mw = Owned<ibv_mw>;

// Already acknowledged. Only the element that `type` implies means anything.
struct AsyncEvent {
  ibv_event_type type;
  const void* element;  // A CQ or an SRQ, to compare and never to follow.
  uint32_t qp_number;

  const char* name() const { return ibv_event_type_str(type); }
};

// It has a context of its own. The one that librdmacm opens is shared by the whole process, and
// whoever read its events would take those of other libraries.
class Device {
 public:
  explicit Device(const Port& port);

  ibv_context* context() const { return context_.get(); }
  const char* name() const { return ibv_get_device_name(context_->device); }
  const ibv_device_attr& limits() const { return limits_; }
  const ibv_port_attr& port_limits() const { return port_limits_; }

  bool has_atomics() const { return limits_.atomic_cap != IBV_ATOMIC_NONE; }
  bool has_windows(ibv_mw_type type) const;
  bool can_resize_srqs() const { return (limits_.device_cap_flags & IBV_DEVICE_SRQ_RESIZE) != 0; }
  // There the kernel takes a QP to RTS, and stops it when its connection ends. Private data has
  // an exact length, there is no immediate data, and the answer to a read arrives as a write.
  bool is_iwarp() const { return context_->device->transport_type == IBV_TRANSPORT_IWARP; }
  // How long a send queue is sure to be had, if each request may have so many segments.
  int sure_send_queue_length(int segments) const;

  int event_fd() const { return context_->async_fd; }
  std::optional<AsyncEvent> next_event();

  Pd allocate_domain() const;

 private:
  void forget_absent_windows();

  Owned<ibv_context> context_;
  ibv_device_attr limits_{};
  ibv_port_attr port_limits_{};
};

Mr register_memory(const Pd& pd, void* address, size_t length, unsigned access);
Mw allocate_window(const Pd& pd, ibv_mw_type type);

const char* status_name(ibv_wc_status status);

}  // namespace daplrxe::verbs
