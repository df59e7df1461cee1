// The dat_srq_* calls.
#include "core/srq.h"
#include "front/calls.h"
#include "front/version.h"

namespace daplrxe::front {
namespace {

using core::Srq;

DAT_RETURN srq_create(DAT_IA_HANDLE handle, DAT_PZ_HANDLE pz, DAT_SRQ_ATTR* attributes,
                      DAT_SRQ_HANDLE* result) {
  return with<core::Ia>(handle, [&](core::Ia& ia) {
    auto& zone = find<core::Pz>(ia, pz, Subtype::kPz);
    if (ia.device().limits().max_srq == 0) throw kNotSupported;
    const core::Limits& limits = ia.limits();
    if (attributes == nullptr || attributes->low_watermark != DAT_SRQ_LW_DEFAULT ||
        attributes->max_recv_dtos <= 0 || attributes->max_recv_dtos > limits.shared_receives ||
        attributes->max_recv_iov < 0 || attributes->max_recv_iov > limits.shared_segments) {
      throw bad_argument(3);
    }
    if (result == nullptr) throw bad_argument(4);
    *result = ia.create<Srq>(zone, attributes->max_recv_dtos, attributes->max_recv_iov).handle();
    ia.counters().count(core::IaCounter::kSrqCreate);
  });
}

DAT_RETURN srq_post_recv(DAT_SRQ_HANDLE handle, DAT_COUNT count, DAT_LMR_TRIPLET* local,
                         DAT_DTO_COOKIE cookie) {
  return with<Srq>(handle, [&](Srq& srq) {
    Segments segments;
    const Status status = segments.assign(count, local, 2);
    return status.failed() ? status : srq.post(segments.view(), cookie.as_64);
  });
}

DAT_SRQ_STATE state_of(const Srq& srq) {
  if (srq.ia().has_failed()) return kSrqShutDown;
  return srq.has_failed() ? DAT_SRQ_STATE_ERROR : DAT_SRQ_STATE_OPERATIONAL;
}

DAT_RETURN srq_query(DAT_SRQ_HANDLE handle, DAT_SRQ_PARAM_MASK mask, DAT_SRQ_PARAM* result) {
  return with<Srq>(handle, [&](Srq& srq) {
    check_query(mask, DAT_SRQ_FIELD_ALL, result);
    srq.ia().completions().reap();
    *result = {.ia_handle = consumer_handle(srq.ia()),
               .srq_state = state_of(srq),
               .pz_handle = srq.pz().handle(),
               .max_recv_dtos = srq.capacity(),
               .max_recv_iov = srq.segments(),
               .low_watermark = srq.low_watermark(),
               .available_dto_count = srq.available(),
               .outstanding_dto_count = srq.outstanding()};
  });
}

DAT_RETURN srq_resize(DAT_SRQ_HANDLE handle, DAT_COUNT capacity) {
  return with<Srq>(handle, [&](Srq& srq) { srq.resize(capacity); });
}

DAT_RETURN srq_set_lw(DAT_SRQ_HANDLE handle, DAT_COUNT mark) {
  return with<Srq>(handle, [&](Srq& srq) { srq.set_low_watermark(mark); });
}

DAT_RETURN srq_free(DAT_SRQ_HANDLE handle) {
  return free_object(handle, Kind::kSrq, core::IaCounter::kSrqFree);
}

}  // namespace

void add_srq_calls(DAT_PROVIDER& table) {
  table.srq_create_func = srq_create;
  table.srq_post_recv_func = srq_post_recv;
  table.srq_query_func = srq_query;
  table.srq_resize_func = srq_resize;
  table.srq_set_lw_func = srq_set_lw;
  table.srq_free_func = srq_free;
}

}  // namespace daplrxe::front
