// The dat_ep_post_* calls.
#include "core/ep.h"
#include "core/hints.h"
#include "front/calls.h"
#include "front/version.h"

namespace daplrxe::front {
namespace {

using core::Ep;
using core::Operation;

DAT_RETURN ep_post_send(DAT_EP_HANDLE handle, DAT_COUNT count, DAT_LMR_TRIPLET* local,
                        DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags) {
  core::Request request{.operation = Operation::kSend,
                        .cookie = cookie.as_64,
                        .flags = flags,
                        .positions = {.count = 2, .local = 3, .flags = 5}};
  return post(handle, count, local, request);
}

template <Operation kOperation>
DAT_RETURN ep_post_rdma(DAT_EP_HANDLE handle, DAT_COUNT count, DAT_LMR_TRIPLET* local,
                        DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET* remote,
                        DAT_COMPLETION_FLAGS flags) {
  core::Request request{.operation = kOperation,
                        .cookie = cookie.as_64,
                        .flags = flags,
                        .positions = {.count = 2, .local = 3, .remote = 5, .flags = 6}};
  return post_remote(handle, count, local, remote, request);
}

DAPLRXE_HOT DAT_RETURN ep_post_recv(DAT_EP_HANDLE handle, DAT_COUNT count, DAT_LMR_TRIPLET* local,
                                    DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags) {
  return with<Ep>(handle, [&](Ep& ep) {
    Segments segments;
    const Status status = segments.assign(count, local, 2);
    return status.failed() ? status
                           : ep.transfers().post_receive(segments.view(), cookie.as_64, flags);
  });
}

Status post_on(Ep& ep, DAT_COUNT count, const DAT_LMR_TRIPLET* local, core::Request& request) {
  Segments segments;
  const Status status = segments.assign(count, local, request.positions.local - 1);
  request.local = segments.view();
  return status.failed() ? status : ep.transfers().post(request);
}

}  // namespace

Status Segments::assign(DAT_COUNT count, const DAT_LMR_TRIPLET* triplets, int position) {
  if (count < 0 || count > std::ssize(segments_)) return bad_argument(position);
  if (count > 0 && triplets == nullptr) return bad_argument(position + 1);
  for (const DAT_LMR_TRIPLET& triplet : std::span(triplets, count)) {
    segments_[count_++] = segment_of(triplet);
  }
  return kSuccess;
}

DAPLRXE_HOT DAT_RETURN post(DAT_EP_HANDLE handle, DAT_COUNT count, const DAT_LMR_TRIPLET* local,
                            core::Request& request) {
  return with<Ep>(handle, [&](Ep& ep) { return post_on(ep, count, local, request); });
}

DAT_RETURN post_remote(DAT_EP_HANDLE handle, DAT_COUNT count, const DAT_LMR_TRIPLET* local,
                       const DAT_RMR_TRIPLET* remote, core::Request& request) {
  return with<Ep>(handle, [&](Ep& ep) {
    if (remote == nullptr) return bad_argument(request.positions.remote);
    request.remote = segment_of(*remote);
    return post_on(ep, count, local, request);
  });
}

void add_transfer_calls(DAT_PROVIDER& table) {
  table.ep_post_send_func = ep_post_send;
  table.ep_post_recv_func = ep_post_recv;
  table.ep_post_rdma_read_func = ep_post_rdma<Operation::kRead>;
  table.ep_post_rdma_write_func = ep_post_rdma<Operation::kWrite>;
}

}  // namespace daplrxe::front
