#include "interposer/check/verbs_work.h"

#include "interposer/check/contents.h"
#include "interposer/check/graveyard.h"
#include "interposer/check/ordering.h"
#include "interposer/check/tools.h"
#include "interposer/check/verbs.h"
#include "interposer/verbs/completions.h"
#include "interposer/verbs/posts.h"

namespace fabric::interposer::check {
namespace {

std::span<const ibv_sge> segments_of(const ibv_sge* list, int count) {
  constexpr int kMoreThanAnyDevice = 1024;  // it will be refused, and none of them read
  const bool sane = list != nullptr && count > 0 && count <= kMoreThanAnyDevice;
  return {list, sane ? static_cast<std::size_t>(count) : 0};
}

Work work_of(const ibv_recv_wr& request, const QpRecord* /*qp*/) {
  return {.op = Op::kReceive,
          .id = request.wr_id,
          .local = segments_of(request.sg_list, request.num_sge)};
}

Work work_of(const ibv_send_wr& request, const QpRecord* qp) {
  Work work{.signalled = qp->completions_of(request.send_flags) != 0,
            .fenced = (request.send_flags & IBV_SEND_FENCE) != 0,
            .id = request.wr_id,
            .remote = request.wr.rdma.remote_addr,
            .rkey = request.wr.rdma.rkey};
  switch (static_cast<int>(request.opcode)) {
    case IBV_WR_SEND:
    case IBV_WR_SEND_WITH_IMM:
    case IBV_WR_SEND_WITH_INV: work.op = Op::kSend; break;
    case IBV_WR_RDMA_WRITE: work.op = Op::kWrite; break;
    case IBV_WR_RDMA_WRITE_WITH_IMM: work.op = Op::kWriteImmediate; break;
    case IBV_WR_RDMA_READ: work.op = Op::kRead; break;
    case IBV_WR_ATOMIC_CMP_AND_SWP:
    case IBV_WR_ATOMIC_FETCH_AND_ADD:
      work.op = Op::kAtomic;
      work.rkey = request.wr.atomic.rkey;
      break;
    case kAtomicWriteOpcode: work.op = Op::kAtomicWrite; return work;
    default: return work;
  }
  work.local = segments_of(request.sg_list, request.num_sge);
  if ((request.send_flags & IBV_SEND_INLINE) != 0 && !fills(work.op))
    work.data = Work::Data::kInline;
  return work;
}

void judge_length(Session& session, const Work& work) {
  if (session->polled_failure == nullptr || work.length() != kJunk) return;
  Finding* finding = session.report(
      {Misuse::kUndefinedField,
       true,
       {{{"posted", work.stack}, {"polled", session->polled_failure}}}},
      [] {
        return "a request's length is the byte_len of a failed completion, which is undefined";
      });
  if (finding != nullptr) finding->even_refused = true;
}

// A provider's requests are in the ledger as the program gave them to DAT. Here we only learn which
// EP has this QP: from the post that we are in, or from a buffer that one receive alone has.
void pass_on(Session& session, const std::shared_ptr<Link>& link, const Work& work) {
  if (work.op != Op::kReceive) {
    const bool programs = Post::of_dat != nullptr && Post::of_dat->pass_over(session, link);
    if (!programs) announce(session, *link, work, std::nullopt);
  } else if (link.use_count() == 1 && !work.local.empty()) {
    const Range range = Range::of(work.local[0].addr, work.local[0].length);
    std::vector<const Claim*> claims;
    session->claims.overlapping(range, [&](const Claim& claim, auto) { claims.push_back(&claim); });
    const Queue* queue =
        claims.size() == 1 && claims[0]->users == 1 ? claims[0]->last.queue : nullptr;
    if (queue != nullptr && queue->of_dat && queue->endpoint != nullptr) {
      adopt_link(*queue->endpoint, link);
    }
  }
}

template <typename Request>
std::size_t accepted_of(const Request* requests, int code, Request* const* refused) {
  if (code == 0) [[likely]]
    return Post::kAll;
  std::size_t count = 0;
  if (refused == nullptr || *refused == nullptr) return count;
  for (; requests != nullptr && requests != *refused; requests = requests->next) ++count;
  return requests != nullptr ? count : 0;
}

template <typename Request>
int refuse(Request* requests, Request** refused) {
  if (refused != nullptr) *refused = requests;
  return EINVAL;
}

template <typename Request, auto queue, auto next>
int post_to_qp(ibv_qp* raw, Request* requests, Request** refused) {
  const QpRecord* qp = qps.find(raw);
  if (qp == nullptr) {
    return is_buried(queue == &Endpoint::sends ? "ibv_post_send" : "ibv_post_recv", raw)
               ? refuse(requests, refused)
               : next(raw, requests, refused);
  }
  const CallStack* stack = current_stack();
  Post post;
  std::shared_ptr<Link> provided;
  if (Session session; session) {
    std::shared_ptr<Endpoint> endpoint = shared_in(session->endpoints, raw);
    Endpoint* const known = endpoint.get();
    if (known != nullptr && !known->provided) post.begin(std::move(endpoint), known->*queue);
    for (Request* request = requests; request != nullptr && known; request = request->next) {
      Work work = work_of(*request, qp);
      work.stack = stack;
      if (known->provided) {
        pass_on(session, known->link, work);
        continue;
      }
      judge_length(session, work);
      post.add(session, work);
    }
    if (known != nullptr && known->provided && queue == &Endpoint::sends) provided = known->link;
  }
  const int code = next(raw, requests, refused);
  post.end(accepted_of(requests, code, refused));
  if (code != 0 && provided) {
    if (const Session session; session && provided->notice) provided->notice->shuffled = true;
  }
  return code;
}

int post_to_srq(ibv_srq* raw, ibv_recv_wr* requests, ibv_recv_wr** refused) {
  if (srqs.find(raw) == nullptr && is_buried("ibv_post_srq_recv", raw))
    return refuse(requests, refused);
  const CallStack* stack = current_stack();
  Post post;
  if (Session session; session) {
    if (const std::shared_ptr<SharedQueue> srq = shared_in(session->shared_queues, raw)) {
      post.begin(srq, srq->queue);
      for (const ibv_recv_wr* request = requests; request != nullptr; request = request->next) {
        Work work = work_of(*request, nullptr);
        work.stack = stack;
        post.add(session, work);
      }
    }
  }
  const int code = post_srq_recv(raw, requests, refused);
  post.end(accepted_of(requests, code, refused));
  return code;
}

int bind_window(ibv_qp* raw, ibv_mw* mw, ibv_mw_bind* bind) {
  if (uses_destroyed("ibv_bind_mw", raw, mw, bind->bind_info.mr)) return EINVAL;
  const Work work{
      .signalled = qps.find(raw) != nullptr && qps.find(raw)->completions_of(bind->send_flags) != 0,
      .fenced = (bind->send_flags & IBV_SEND_FENCE) != 0,
      .id = bind->wr_id,
      .stack = current_stack()};
  Post post;
  if (Session session; session) {
    const std::shared_ptr<Endpoint> endpoint = shared_in(session->endpoints, raw);
    if (endpoint && !endpoint->provided) {
      post.begin(endpoint, endpoint->sends);
      post.add(session, work);
    }
  }
  const int code = bind_mw(raw, mw, bind);
  post.end(code == 0 ? Post::kAll : 0);
  return code;
}

// False if it is a provider's, or of a QP that we do not know.
bool take_completion(Session& session, const ContextRecord& context, const ibv_wc& wc,
                     const CallStack* here) {
  const QpRecord* qp = find_qp(context, wc.qp_num);
  Endpoint* endpoint = qp != nullptr ? record_in(session->endpoints, qp->raw) : nullptr;
  if (endpoint == nullptr || endpoint->provided) return false;
  if (wc.status != IBV_WC_SUCCESS) {
    complete_in_error(session, *endpoint, {wc.wr_id}, wc.status == IBV_WC_WR_FLUSH_ERR);
  } else if ((wc.opcode & IBV_WC_RECV) == 0) {
    complete_send(session, *endpoint, {wc.wr_id, 0, here});
  } else {
    const std::uint32_t header = endpoint->receives.gets_datagrams ? sizeof(ibv_grh) : 0;
    const std::uint32_t length = wc.opcode == IBV_WC_RECV ? wc.byte_len : 0;
    complete_receive(session, *endpoint, {wc.wr_id, length - std::min(length, header), here});
  }
  return true;
}

// An adapter leaves in them whatever was there. The opcode is made to look like nothing.
void spoil(ibv_wc& wc) {
  wc = {.wr_id = wc.wr_id,
        .status = wc.status,
        .opcode = static_cast<ibv_wc_opcode>(kJunk & 0x7f),
        .vendor_err = wc.vendor_err,
        .byte_len = kJunk,
        .imm_data = kJunk,
        .qp_num = wc.qp_num,
        .src_qp = kJunk};
  mark_undefined(Range::of(&wc.opcode, sizeof wc.opcode));
  mark_undefined({handle_of(&wc.byte_len), handle_of(&wc.qp_num)});
  mark_undefined({handle_of(&wc.src_qp), handle_of(&wc + 1)});
}

void take_completions(const CqRecord& cq, std::span<ibv_wc> completions) {
  const CallStack* here = current_stack();
  Session session;
  if (!session) return;
  if (has_unseen_receives.load(std::memory_order_relaxed)) look_at_receives(session, here, false);
  for (ibv_wc& wc : completions) {
    if (take_completion(session, *cq.context, wc, here) && wc.status != IBV_WC_SUCCESS) {
      session->polled_failure = here;
      spoil(wc);
    }
  }
}

int poll_and_take(ibv_cq* raw, int capacity, ibv_wc* out) {
  const CqRecord* cq = cqs.find(raw);
  if (cq == nullptr) return is_buried("ibv_poll_cq", raw) ? -EINVAL : poll_cq(raw, capacity, out);
  const int count = poll_cq(raw, capacity, out);
  if (count > 0 || has_unseen_receives.load(std::memory_order_relaxed)) {
    take_completions(*cq, {out, static_cast<std::size_t>(std::max(count, 0))});
  }
  return count;
}

int arm_if_alive(ibv_cq* raw, int solicited_only) {
  const bool dead = cqs.find(raw) == nullptr && is_buried("ibv_req_notify_cq", raw);
  return dead ? EINVAL : req_notify_cq(raw, solicited_only);
}

void set_segment(ibv_qp_ex* raw, std::uint32_t lkey, std::uint64_t address, std::uint32_t length) {
  const QpRecord& qp = *qps.find(raw);
  qp.checked_batch->add_segment({address, length, lkey}, Work::Data::kRegistered);
  qp.extended->wr_set_sge(raw, lkey, address, length);
}

void set_segments(ibv_qp_ex* raw, std::size_t count, const ibv_sge* list) {
  const QpRecord& qp = *qps.find(raw);
  for (const ibv_sge& segment : segments_of(list, static_cast<int>(count))) {
    qp.checked_batch->add_segment(segment, Work::Data::kRegistered);
  }
  qp.extended->wr_set_sge_list(raw, count, list);
}

void set_inline(ibv_qp_ex* raw, void* address, std::size_t length) {
  const QpRecord& qp = *qps.find(raw);
  qp.checked_batch->add_segment({handle_of(address), static_cast<std::uint32_t>(length)},
                                Work::Data::kTaken);
  qp.extended->wr_set_inline_data(raw, address, length);
}

void set_inline_list(ibv_qp_ex* raw, std::size_t count, const ibv_data_buf* list) {
  const QpRecord& qp = *qps.find(raw);
  for (const auto& [address, length] : std::span(list, count)) {
    qp.checked_batch->add_segment({handle_of(address), static_cast<std::uint32_t>(length)},
                                  Work::Data::kTaken);
  }
  qp.extended->wr_set_inline_data_list(raw, count, list);
}

// An operation that the device lacks stays null.
template <typename Function>
void wrap(Function*& slot, std::type_identity_t<Function*> ours) {
  if (slot != nullptr) slot = ours;
}

}  // namespace

void wrap_data_path(ibv_context_ops& ops) {
  wrap(ops.post_send, post_to_qp<ibv_send_wr, &Endpoint::sends, post_send>);
  wrap(ops.post_recv, post_to_qp<ibv_recv_wr, &Endpoint::receives, post_recv>);
  wrap(ops.post_srq_recv, post_to_srq);
  wrap(ops.bind_mw, bind_window);
  wrap(ops.poll_cq, poll_and_take);
  wrap(ops.req_notify_cq, arm_if_alive);
}

void polled(const ibv_cq& cq, const ibv_wc& wc) {
  ibv_wc copy = wc;
  take_completions(*cqs.find(&cq), {&copy, 1});
}

// A wrapper may copy every field, and use none of these.
void read_undefined(std::string_view field) {
  const CallStack* stack = current_stack();
  if (Session session; session) {
    session.report({Misuse::kUndefinedField, false, {{{"read", stack}}}}, [&] {
      return "the " + std::string(field) + " of a failed completion was read, and it is undefined";
    });
  }
}

std::shared_ptr<Batch> follow_batches(ibv_qp& qp) {
  auto& extended = reinterpret_cast<ibv_qp_ex&>(qp);
  wrap(extended.wr_set_sge, set_segment);
  wrap(extended.wr_set_sge_list, set_segments);
  wrap(extended.wr_set_inline_data, set_inline);
  wrap(extended.wr_set_inline_data_list, set_inline_list);
  return std::make_shared<Batch>();
}

void Batch::clear() {
  works_.clear();
  starts_.clear();
  segments_.clear();
}

void Batch::add(const QpRecord& record, Op op, std::uint32_t rkey, std::uint64_t remote) {
  const auto& qp = *reinterpret_cast<const ibv_qp_ex*>(record.raw);
  starts_.push_back(segments_.size());
  works_.push_back({.op = op,
                    .signalled = record.completions_of(qp.wr_flags) != 0,
                    .fenced = (qp.wr_flags & IBV_SEND_FENCE) != 0,
                    .id = qp.wr_id,
                    .remote = remote,
                    .rkey = rkey,
                    .stack = current_stack()});
  // The manual has no such flag here, but some drivers heed it.
  if ((qp.wr_flags & IBV_SEND_INLINE) != 0 && !fills(op)) works_.back().data = Work::Data::kTaken;
}

void Batch::add_segment(const ibv_sge& segment, Work::Data data) {
  if (works_.empty()) return;
  if (data != Work::Data::kRegistered) works_.back().data = data;
  segments_.push_back(segment);
}

void Batch::enter(const ibv_qp& qp, Post& post) {
  Session session;
  const std::shared_ptr<Endpoint> endpoint = session ? shared_in(session->endpoints, &qp) : nullptr;
  if (!endpoint) return;
  if (!endpoint->provided) post.begin(endpoint, endpoint->sends);
  starts_.push_back(segments_.size());
  for (std::size_t i = 0; i < works_.size(); ++i) {
    works_[i].local = std::span(segments_).subspan(starts_[i], starts_[i + 1] - starts_[i]);
    endpoint->provided ? pass_on(session, endpoint->link, works_[i]) : post.add(session, works_[i]);
  }
}

}  // namespace fabric::interposer::check
