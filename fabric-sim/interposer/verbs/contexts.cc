// Hooks on devices, and on their queries. Opening one is where we enter its data path, since
// ibv_post_send and its like are inline calls through the context's ops.
#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <string>

#include "interposer/agent.h"
#include "interposer/loader/callers.h"
#include "interposer/loader/next.h"
#include "interposer/verbs/completions.h"
#include "interposer/verbs/device_faults.h"
#include "interposer/verbs/lacking_operations.h"
#include "interposer/verbs/lifetimes.h"
#include "interposer/verbs/newer.h"
#include "interposer/verbs/post_errors.h"
#include "interposer/verbs/posts.h"
#include "interposer/verbs/queue_pairs.h"
#include "interposer/verbs/queues.h"

#undef ibv_query_port

namespace fabric::interposer {
namespace {

int query_port(ibv_context* raw, std::uint8_t port, ibv_port_attr* attr, size_t size) {
  if (check::uses_destroyed("ibv_query_port", raw)) return EINVAL;
  const OnDevice on_device(raw);
  return intercept("ibv_query_port", [&] {
    const int code = contexts.find(raw)->query_port(raw, port, attr, size);
    if (code == 0) apply_port_state(*attr);
    return code;
  });
}

int query_device_ex(ibv_context* raw, const ibv_query_device_ex_input* input,
                    ibv_device_attr_ex* attr, size_t size) {
  if (check::uses_destroyed("ibv_query_device_ex", raw)) return EINVAL;
  const OnDevice on_device(raw);
  return intercept("ibv_query_device", [&] {
    const int code = contexts.find(raw)->query_device_ex(raw, input, attr, size);
    if (code == 0) apply_limits(attr->orig_attr);
    return code;
  });
}

ibv_mw* alloc_mw(ibv_pd* pd, ibv_mw_type type) {
  if (check::uses_destroyed("ibv_alloc_mw", pd)) return nullptr;
  const OnDevice on_device(pd->context);
  return create_object("ibv_alloc_mw", Object::kMw,
                       [&] { return contexts.find(pd->context)->ops.alloc_mw(pd, type); });
}

int dealloc_mw(ibv_mw* mw) {
  return destroy_object("ibv_dealloc_mw", Object::kMw, mw,
                        [&] { return contexts.find(mw->context)->ops.dealloc_mw(mw); });
}

// An operation that the device lacks stays null, which is how the library knows.
template <typename Function>
Function replace(Function& slot, Function ours) {
  return slot != nullptr ? std::exchange(slot, ours) : nullptr;
}

void wrap_operations(ibv_context& raw, ContextRecord& context) {
  PostErrors::adapt(raw);
  refuse_lacking_operations(raw);
  context.ops = raw.ops;
  replace(raw.ops.poll_cq, poll_cq);
  replace(raw.ops.req_notify_cq, req_notify_cq);
  replace(raw.ops.post_send, post_send);
  replace(raw.ops.post_recv, post_recv);
  replace(raw.ops.post_srq_recv, post_srq_recv);
  replace(raw.ops.alloc_mw, alloc_mw);
  replace(raw.ops.dealloc_mw, dealloc_mw);
  replace(raw.ops.bind_mw, bind_mw);

  if (verbs_context* extended = verbs_get_ctx_op(&raw, query_port)) {
    context.query_port = replace(extended->query_port, query_port);
    context.query_device_ex = replace(extended->query_device_ex, query_device_ex);
    context.create_cq_ex = replace(extended->create_cq_ex, create_cq_ex);
    context.create_qp_ex = replace(extended->create_qp_ex, create_qp_ex);
    context.create_srq_ex = replace(extended->create_srq_ex, create_srq_ex);
  }
}

// False, with errno set, if the process is out of descriptors.
bool track_context(ibv_context* raw) {
  Relay relay(raw->async_fd);
  if (!relay) return false;
  static constinit std::uint32_t serials = 0;
  const Lock lock;
  contexts.insert(handle_of(raw), [&](ContextRecord& context) {
    context.raw = raw;
    context.serial = ++serials;
    context.relay = std::move(relay);
    raw->async_fd = context.relay.fd();
    wrap_operations(*raw, context);
  });
  follow_agenda(lock);
  return true;
}

// Closing a device ends whatever is left on it, so there is nothing more for a fault to act on.
void forget_objects(const Lock& /*lock*/, ContextRecord& context) {
  qps.for_each([&](const QpRecord& qp) {
    if (qp.context != &context) return;
    qps_by_number.erase(number_key(context, qp.number));
    qps.erase(handle_of(qp.raw));
  });
  cqs.for_each([&](const CqRecord& cq) {
    if (cq.context == &context) forget_cq(cq);
  });
  srqs.for_each([&](const SrqRecord& srq) {
    if (srq.context == &context) srqs.erase(handle_of(srq.raw));
  });
  context.raw->async_fd = context.relay.real();
}

// The kernel shows every node's device to all of them. A dropped entry only keeps a reference.
void keep_visible(ibv_device** list, int* count) {
  const char* own = on_kernel() ? std::getenv("FABRIC_DEVICE") : nullptr;
  // librdmacm takes a device's absence from its own list as leave to free what is still in use.
  const auto removed = InsideCm::active() ? rules::Set<rules::Device>{} : removed_devices();
  int kept = 0;
  for (ibv_device** device = list; *device != nullptr; ++device) {
    if (!removed.has(device_of(*device)) &&
        (own == nullptr || std::strcmp((*device)->name, own) == 0)) {
      list[kept++] = *device;
    }
  }
  list[kept] = nullptr;
  // Many programs take the first, and sim's would come in the order of a directory in $TMPDIR.
  const auto name_of = [](const ibv_device* device) { return std::string_view(device->name); };
  if (!on_kernel()) std::ranges::sort(list, list + kept, {}, name_of);
  if (count != nullptr) *count = kept;
}

// libibverbs passes over a device for which it has no driver, and says at most that a file is
// missing.
void explain_absence() {
  static constinit std::atomic<bool> noted{false};
  if (on_hca() || errno == EMFILE || errno == ENFILE || find_library("/librxe").end != 0) return;
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(FABRIC_NEXT(ibv_get_device_list)), &library);
  if (noted.exchange(true)) return;
  note(std::string("no device was found, because ") + library.dli_fname +
       " has no rxe driver. Install ibverbs-providers; NVIDIA's OFED leaves that driver out, so "
       "there put a stock rdma-core in LD_LIBRARY_PATH");
}

template <typename Open>
ibv_context* open_context(Open open) {
  return create_object("ibv_open_device", Object::kContext, [&]() -> ibv_context* {
    ibv_context* raw = nullptr;
    {
      const Unobserved nested_calls;
      raw = open();
    }
    if (raw == nullptr || current_run() == nullptr) return raw;
    if (!track_context(raw)) {
      const int code = errno;
      FABRIC_NEXT(ibv_close_device)(raw);
      errno = code;
      return nullptr;
    }
    watch_board();
    if (check::checking()) check::opened(*raw);
    return raw;
  });
}

}  // namespace

FABRIC_HOOK ibv_device** ibv_get_device_list(int* count) {
  locate_cm();
  const InsideCm inside = inside_cm_if_caller();
  return intercept("ibv_get_device_list", [&] {
    ibv_device** list = FABRIC_NEXT(ibv_get_device_list)(count);
    if (list == nullptr || current_run() == nullptr || Unobserved::active()) return list;
    if (*list == nullptr) explain_absence();
    keep_visible(list, count);
    return list;
  });
}

FABRIC_HOOK ibv_context* ibv_open_device(ibv_device* device) {
  const OnDevice on_device(device);
  const InsideCm inside = inside_cm_if_caller();
  return open_context([&] { return FABRIC_NEXT(ibv_open_device)(device); });
}

FABRIC_HOOK ibv_context* ibv_import_device(int fd) {
  return open_context([&] { return FABRIC_NEXT(ibv_import_device)(fd); });
}

FABRIC_HOOK int ibv_close_device(ibv_context* raw) {
  return destroy_object("ibv_close_device", Object::kContext, raw, [&] {
    if (check::checking()) check::closed(raw);
    return contexts.retire(handle_of(raw), forget_objects,
                           [&] { return FABRIC_NEXT(ibv_close_device)(raw); });
  });
}

FABRIC_HOOK int ibv_query_device(ibv_context* raw, ibv_device_attr* attr) {
  if (check::uses_destroyed("ibv_query_device", raw)) return EINVAL;
  const OnDevice on_device(raw);
  return intercept("ibv_query_device", [&] {
    const int code = FABRIC_NEXT(ibv_query_device)(raw, attr);
    if (code == 0) apply_limits(*attr);
    return code;
  });
}

// The older structure is a prefix of the present one.
FABRIC_HOOK int ibv_query_port(ibv_context* raw, std::uint8_t port, _compat_ibv_port_attr* attr) {
  const OnDevice on_device(raw);
  return intercept("ibv_query_port", [&] {
    const int code = FABRIC_NEXT(ibv_query_port)(raw, port, attr);
    if (code == 0) apply_port_state(*reinterpret_cast<ibv_port_attr*>(attr));
    return code;
  });
}

FABRIC_HOOK int ibv_query_pkey(ibv_context* raw, std::uint8_t port, int index, __be16* pkey) {
  const OnDevice on_device(raw);
  return intercept("ibv_query_pkey",
                   [&] { return FABRIC_NEXT(ibv_query_pkey)(raw, port, index, pkey); });
}

FABRIC_HOOK int ibv_get_pkey_index(ibv_context* raw, std::uint8_t port, __be16 pkey) {
  const OnDevice on_device(raw);
  int index = -1;
  intercept("ibv_query_pkey", [&] {
    const Unobserved nested_calls;
    index = FABRIC_NEXT(ibv_get_pkey_index)(raw, port, pkey);
    return 0;
  });
  return index;
}

FABRIC_HOOK int ibv_query_port_speed(ibv_context* raw, std::uint32_t port, std::uint64_t* speed) {
  const OnDevice on_device(raw);
  return intercept("ibv_query_port", [&] {
    const auto query = FABRIC_NEXT_IF_ANY(ibv_query_port_speed);
    return query != nullptr ? query(raw, port, speed) : EOPNOTSUPP;
  });
}

}  // namespace fabric::interposer
