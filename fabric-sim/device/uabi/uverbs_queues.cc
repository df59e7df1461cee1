// The commands for completion channels, CQs and SRQs.
#include "device/uabi/accelerator.h"
#include "device/uabi/kernel.h"
#include "device/uabi/objects.h"
#include "device/uabi/uverbs.h"

namespace fabric::uabi {
namespace {

template <typename Request>
std::unique_ptr<CqObject> make_cq(Context& context, const Request& request) {
  within("cqe", request.cqe, context.engine().adapter().max_cqe, 1);
  within("comp_vector", request.comp_vector, context.engine().adapter().num_comp_vectors - 1);
  std::shared_ptr<File> channel;
  if (request.comp_channel >= 0) {
    channel = context.kernel().find(request.comp_channel, File::Kind::kCompletionEvents);
  }
  return std::make_unique<CqObject>(context, request.user_handle, request.cqe,
                                    std::static_pointer_cast<CompletionFile>(channel));
}

void finish_cq(Context& context, std::unique_ptr<CqObject> cq, Reply& reply) {
  reply.driver(rxe_create_cq_resp{cq->queue.location()});
  accelerate_context(context, cq->user_handle);
  context.add(std::move(cq));
}

template <typename Request>
void make_srq(Context& context, const Request& request, Reply& reply) {
  const board::Adapter& adapter = context.engine().adapter();
  if (adapter.max_srq == 0) refuse(EOPNOTSUPP, "unsupported", "the device has no SRQs");
  within("max_wr", request.max_wr, adapter.max_srq_wr, 1);
  within("max_sge", request.max_sge, adapter.max_srq_sge);
  auto srq =
      std::make_unique<SrqObject>(context, request.user_handle, context.get<Pd>(request.pd_handle),
                                  request.max_wr, request.max_sge);
  reply.core(ib_uverbs_create_srq_resp{srq->handle, std::min(srq->capacity(), adapter.max_srq_wr),
                                       srq->max_segments(), 0});
  reply.driver(rxe_create_srq_resp{srq->location(), srq->handle, 0});
  context.add(std::move(srq));
}

}  // namespace

void create_comp_channel(Context& /*context*/, const ib_uverbs_create_comp_channel& /*request*/,
                         Reply& reply) {
  ib_uverbs_create_comp_channel_resp response{};
  reply.core(response);  // Once beforehand, so that a bad command leaves no descriptor behind.
  response.fd =
      Descriptors::install(std::make_shared<CompletionFile>(File::Kind::kCompletionEvents));
  reply.core(response);
}

void create_cq(Context& context, const ib_uverbs_create_cq& request, Reply& reply) {
  std::unique_ptr<CqObject> cq = make_cq(context, request);
  reply.core(ib_uverbs_create_cq_resp{cq->handle, cq->queue.capacity()});
  finish_cq(context, std::move(cq), reply);
}

void create_cq_extended(Context& context, const ib_uverbs_ex_create_cq& request, Reply& reply) {
  require(request.comp_mask == 0);
  require(request.flags == 0, EOPNOTSUPP);
  std::unique_ptr<CqObject> cq = make_cq(context, request);
  reply.core(ib_uverbs_ex_create_cq_resp{.base = {cq->handle, cq->queue.capacity()},
                                         .response_length = sizeof(ib_uverbs_ex_create_cq_resp)});
  finish_cq(context, std::move(cq), reply);
}

void resize_cq(Context& context, const ib_uverbs_resize_cq& request, Reply& reply) {
  RxeCompletionQueue& queue = context.get<CqObject>(request.cq_handle).queue;
  within("cqe", request.cqe, context.engine().adapter().max_cqe, 1);
  queue.resize(request.cqe);
  reply.core(ib_uverbs_resize_cq_resp{queue.capacity(), 0});
  reply.driver(rxe_resize_cq_resp{queue.location()});
}

void req_notify_cq(Context& context, const ib_uverbs_req_notify_cq& request, Reply& /*reply*/) {
  context.get<CqObject>(request.cq_handle).arm(request.solicited_only != 0);
  context.progress().hand_over();
}

void destroy_cq(Context& context, const ib_uverbs_destroy_cq& request, Reply& reply) {
  const CqObject& cq = context.get_unused<CqObject>(request.cq_handle);
  reply.core(ib_uverbs_destroy_cq_resp{cq.notifications ? cq.notifications->reported() : 0,
                                       cq.async_events.reported()});
  context.remove(cq);
}

void create_srq(Context& context, const ib_uverbs_create_srq& request, Reply& reply) {
  make_srq(context, request, reply);
}

void create_xsrq(Context& context, const ib_uverbs_create_xsrq& request, Reply& reply) {
  require(request.srq_type == IBV_SRQT_BASIC, EOPNOTSUPP);
  make_srq(context, request, reply);
}

void modify_srq(Context& context, const ModifySrq& request, Reply& /*reply*/) {
  SrqObject& srq = context.get<SrqObject>(request.srq_handle);
  const bool resizes = (request.attr_mask & IBV_SRQ_MAX_WR) != 0;
  const std::uint32_t limit = request.attr_mask & IBV_SRQ_LIMIT ? request.srq_limit : srq.limit;
  within("srq_limit", limit, resizes ? request.max_wr : srq.capacity());
  if (resizes) {
    const board::Adapter& adapter = context.engine().adapter();
    if ((adapter.device_cap_flags & IBV_DEVICE_SRQ_RESIZE) == 0) {
      refuse(EINVAL, "unsupported", "the device cannot resize an SRQ");
    }
    within("max_wr", request.max_wr, adapter.max_srq_wr, 1);
    srq.resize(request.max_wr);
    Reply(request.location_address, sizeof(mminfo)).core(srq.location());
  }
  srq.limit = limit;
}

void query_srq(Context& context, const ib_uverbs_query_srq& request, Reply& reply) {
  const SrqObject& srq = context.get<SrqObject>(request.srq_handle);
  reply.core(ib_uverbs_query_srq_resp{srq.capacity(), srq.max_segments(), srq.limit, 0});
}

void destroy_srq(Context& context, const ib_uverbs_destroy_srq& request, Reply& reply) {
  const SrqObject& srq = context.get_unused<SrqObject>(request.srq_handle);
  reply.core(ib_uverbs_destroy_srq_resp{srq.async_events.reported()});
  context.remove(srq);
}

}  // namespace fabric::uabi
