#include "interposer/verbs/lacking_operations.h"

#include <atomic>
#include <cerrno>
#include <utility>

#include "interposer/process.h"
#include "shared/trace/clue.h"

namespace fabric::interposer {
namespace {

constinit std::atomic<decltype(ibv_context_ops::post_send)> post_what_is_offered = nullptr;
constinit std::atomic<decltype(verbs_context::create_qp_ex)> create_what_is_offered = nullptr;

const board::Adapter& sim_adapter() { return run().settings().adapter; }

trace::Clue lack_in(const ibv_send_wr& request) {
  const board::Adapter& adapter = sim_adapter();
  switch (request.opcode) {
    case IBV_WR_SEND_WITH_IMM:
    case IBV_WR_RDMA_WRITE_WITH_IMM:
      if (adapter.kind().has_immediate_data) return {};
      return trace::because("unsupported", "iWARP has no immediate data");
    case IBV_WR_ATOMIC_CMP_AND_SWP:
    case IBV_WR_ATOMIC_FETCH_AND_ADD:
      if (adapter.atomic_cap != IBV_ATOMIC_NONE) return {};
      return trace::because("unsupported", "the adapter has no atomic operations");
    case IBV_WR_RDMA_READ:
      if (std::cmp_less_equal(request.num_sge, adapter.max_sge_rd)) return {};
      return trace::because("too-many-segments", "a read has ", request.num_sge,
                            " segments, and the adapter's max_sge_rd is ", adapter.max_sge_rd);
    default: return {};
  }
}

int post_unless_lacking(ibv_qp* qp, ibv_send_wr* requests, ibv_send_wr** refused) {
  const auto post = post_what_is_offered.load(std::memory_order_relaxed);
  ibv_send_wr* lacking = requests;
  while (lacking != nullptr && !lack_in(*lacking)) lacking = lacking->next;
  if (lacking == nullptr || refused == nullptr) return post(qp, requests, refused);

  // Those before it are posted, as copies, since the list is the program's.
  for (; requests != lacking; requests = requests->next) {
    ibv_send_wr alone = *requests;
    alone.next = nullptr;
    if (const int code = post(qp, &alone, refused)) {
      *refused = requests;
      return code;
    }
  }
  *refused = lacking;
  trace::explain_call(run().trace(), lack_in(*lacking));
  return EINVAL;
}

// No iWARP driver has the extended calls.
ibv_qp* create_unless_lacking(ibv_context* context, ibv_qp_init_attr_ex* wanted) {
  constexpr std::uint64_t kAtomics =
      IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP | IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD;
  const board::Adapter& adapter = sim_adapter();
  if ((wanted->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS) != 0 &&
      (adapter.kind().over_tcp ||
       (adapter.atomic_cap == IBV_ATOMIC_NONE && (wanted->send_ops_flags & kAtomics) != 0))) {
    trace::explain_call(run().trace(),
                        trace::because("unsupported", "the adapter lacks those send_ops_flags"));
    errno = EOPNOTSUPP;
    return nullptr;
  }
  return create_what_is_offered.load()(context, wanted);
}

}  // namespace

void refuse_lacking_operations(ibv_context& context) {
  const board::Adapter& adapter = sim_adapter();
  if (on_kernel() || (adapter.kind().has_immediate_data && adapter.atomic_cap != IBV_ATOMIC_NONE &&
                      adapter.max_sge_rd == adapter.max_sge)) {
    return;
  }
  post_what_is_offered = std::exchange(context.ops.post_send, post_unless_lacking);
  if (verbs_context* extended = verbs_get_ctx_op(&context, create_qp_ex)) {
    create_what_is_offered = std::exchange(extended->create_qp_ex, create_unless_lacking);
  }
}

}  // namespace fabric::interposer
