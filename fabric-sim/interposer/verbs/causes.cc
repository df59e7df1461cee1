#include "interposer/verbs/causes.h"

#include <span>

#include "interposer/loader/next.h"
#include "interposer/verbs/queue_pairs.h"

namespace fabric::interposer {
namespace {

using trace::counted;
using trace::words;

std::string qp_in_words(const QpRecord& qp) {
  return words("QP ", trace::hex(qp.number), " of node ", run().node());
}

// A program may spin on a full queue, so a queue is explained only when its reason changes.
template <typename Why>
void explain_post(Tally& queue, trace::Code code, Why why) {
  if (queue.last_refusal.exchange(code, std::memory_order_relaxed) == code) return;
  const int callers_errno = errno;
  trace::explain_call(run().trace(), {code, why()});
  errno = callers_errno;
}

void explain_state(const QpRecord& qp, Tally& queue, std::string_view least) {
  explain_post(queue, "wrong-state", [&] {
    return words(qp_in_words(qp), " is in ", name_of(qp.raw->state), ", and takes none before ",
                 least);
  });
}

void explain_segments(Tally& queue, std::uint64_t id, int count, std::string_view limit,
                      std::uint32_t most) {
  explain_post(queue, "too-many-segments", [&] {
    return words("wr_id=", id, " has ", count, " segments, and ", limit, " is ", most);
  });
}

// Only signalled requests are counted as they are posted, so the others are what is left.
std::string slots_in_words(const QpRecord& qp) {
  const std::uint32_t capacity = qp.sends.capacity;
  const std::uint32_t signalled = std::min(qp.sends.outstanding(), capacity);
  // Soft-RoCE frees a slot as soon as its request is done.
  if (signalled == 0 && !imitates_hardware() && !on_hca()) return "all of them unsignalled";
  if (signalled == 0) return "all of them unsignalled, so that no completion will ever free one";
  return words(capacity - signalled, " of them unsignalled, and ", signalled,
               " signalled whose completions have not been polled");
}

void explain_full(QpRecord& qp) {
  explain_post(qp.sends, "send-queue-full", [&] {
    return words("the send queue of ", qp_in_words(qp), " is full with ",
                 counted(qp.sends.capacity, "request"), ", ", slots_in_words(qp));
  });
}

std::uint64_t inline_size(const ibv_send_wr& request) {
  if ((request.send_flags & IBV_SEND_INLINE) == 0 || request.num_sge < 0) return 0;
  std::uint64_t size = 0;
  for (const ibv_sge& segment : std::span(request.sg_list, request.num_sge)) size += segment.length;
  return size;
}

bool is_misaligned(const ibv_send_wr& request) {
  return (request.opcode == IBV_WR_ATOMIC_CMP_AND_SWP ||
          request.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) &&
         request.wr.atomic.remote_addr % 8 != 0;
}

}  // namespace

void explain_send(QpRecord& qp, ibv_send_wr* const* refused, int code) {
  if (qp.raw->state < IBV_QPS_RTS) return explain_state(qp, qp.sends, "RTS");
  if (refused == nullptr || *refused == nullptr) return;
  const ibv_send_wr& request = **refused;
  if (static_cast<std::uint32_t>(request.num_sge) > qp.cap.max_send_sge) {
    explain_segments(qp.sends, request.wr_id, request.num_sge, "max_send_sge", qp.cap.max_send_sge);
  } else if (const std::uint64_t size = inline_size(request); size > qp.cap.max_inline_data) {
    explain_post(qp.sends, "inline-size", [&] {
      return words("wr_id=", request.wr_id, " has ", counted(size, "byte"), " inline, and ",
                   qp_in_words(qp), " has max_inline_data ", qp.cap.max_inline_data);
    });
  } else if (std::abs(code) == ENOMEM) {
    explain_full(qp);
  } else if (is_misaligned(request)) {
    explain_post(qp.sends, "misaligned", [&] {
      return words("an atomic needs 8-byte alignment, and its remote_addr is ",
                   trace::hex(request.wr.atomic.remote_addr));
    });
  }
}

// The driver has seen the batch's segments, and we have not.
void explain_batch(QpRecord& qp, int code) {
  if (qp.raw->state < IBV_QPS_RTS) return explain_state(qp, qp.sends, "RTS");
  if (code != ENOMEM && code != ENOSPC) return;
  if (qp.sends.outstanding() + qp.batch > qp.sends.capacity) {
    return explain_post(qp.sends, "send-queue-full", [&] {
      return words("the send queue of ", qp_in_words(qp), " has room for ",
                   counted(qp.sends.capacity, "request"), ", and the batch would add ", qp.batch,
                   " signalled to ", qp.sends.outstanding(),
                   " whose completions have not been polled");
    });
  }
  explain_post(qp.sends, "post-refused", [&] {
    return words("a request has more than ", counted(qp.cap.max_inline_data, "inline byte"), " or ",
                 counted(qp.cap.max_send_sge, "segment"), ", or the send queue of ",
                 qp_in_words(qp), " is full with ", counted(qp.sends.capacity, "request"), ", ",
                 slots_in_words(qp));
  });
}

void explain_receive(QpRecord& qp, ibv_recv_wr* const* refused, int code) {
  const ibv_recv_wr* request = refused != nullptr ? *refused : nullptr;
  if (qp.srq != nullptr) {
    explain_post(qp.receives, "bad-request",
                 [&] { return qp_in_words(qp) + " takes its receives from an SRQ"; });
  } else if (qp.raw->state == IBV_QPS_RESET) {
    explain_state(qp, qp.receives, "INIT");
  } else if (request != nullptr &&
             static_cast<std::uint32_t>(request->num_sge) > qp.cap.max_recv_sge) {
    explain_segments(qp.receives, request->wr_id, request->num_sge, "max_recv_sge",
                     qp.cap.max_recv_sge);
  } else if (std::abs(code) == ENOMEM) {
    explain_post(qp.receives, "receive-queue-full", [&] {
      return words("the receive queue of ", qp_in_words(qp), " is full with ",
                   counted(qp.receives.capacity, "receive"),
                   " whose completions have not been polled");
    });
  }
}

void explain_receive(SrqRecord& srq, ibv_recv_wr* const* refused, int code) {
  const ibv_recv_wr* request = refused != nullptr ? *refused : nullptr;
  if (request != nullptr && static_cast<std::uint32_t>(request->num_sge) > srq.segments) {
    explain_segments(srq.receives, request->wr_id, request->num_sge, "the SRQ's max_sge",
                     srq.segments);
  } else if (std::abs(code) == ENOMEM) {
    explain_post(srq.receives, "receive-queue-full", [&] {
      return words("the SRQ is full with ", counted(srq.receives.capacity, "receive"),
                   " whose completions have not been polled");
    });
  }
}

void explain_overrun(const CqRecord& cq) {
  const auto holder = std::ranges::find_if(cq.waiting, &Completion::kept_by);
  const board::RuleId rule = holder != cq.waiting.end() ? holder->kept_by : 0;
  const std::string why =
      words("CQ ", trace::hex(handle_of(cq.raw)), " of node ", run().node(), " has room for ",
            counted(cq.raw->cqe, "completion"), ", and ",
            rule != 0 ? words("a rule was keeping ", cq.waiting.size(), " back")
                      : trace::process_named(getpid()) + " had stopped polling it");
  run().trace().write({.kind = trace::Kind::kClue,
                       .name = trace::about::kQueue,
                       .status = "IBV_EVENT_CQ_ERR",
                       .object = handle_of(cq.raw),
                       .rule = rule,
                       .detail = why,
                       .cause = trace::Code("cq-overrun").text()});
}

// A QP that has failed is often closed before its flushes are polled, and they are the failure's.
void note_closing(QpRecord& qp) {
  ibv_qp_attr now{};
  ibv_qp_init_attr made{};
  if (FABRIC_NEXT(ibv_query_qp)(qp.raw, &now, IBV_QP_STATE, &made) != 0) return;
  if (now.qp_state == IBV_QPS_ERR || now.qp_state == IBV_QPS_RESET) return;
  qp.closed_by = InsideCm::active() ? trace::Code("disconnected") : trace::Code("moved-to-error");
}

void count_flush(QpRecord* qp, std::uint32_t number) {
  const std::uint32_t connection = link_of(qp).number;
  auto* count = run().board().flushes().at(board::flush_key(run().node(), connection, number));
  if (count != nullptr) ++*count;

  // A kernel's device may also have QPs that were made behind our back.
  const bool left_over =
      qp != nullptr ? qp->raw->state == IBV_QPS_RESET && !qp->flush_recorded : !on_kernel();
  const trace::Code code = left_over       ? "left-over"
                           : qp != nullptr ? qp->closed_by.exchange({})
                                           : trace::Code();
  if (code == trace::Code()) return;
  const std::string name = words("QP ", trace::hex(number), " of node ", run().node());
  const std::string why =
      left_over ? words(name, " had been in ERR before it was reset or destroyed")
      : code == trace::Code("disconnected") ? words("the connection of ", name, " had been ended")
                                            : words("the program had moved ", name, " to ERR");
  run().trace().write({.kind = trace::Kind::kClue,
                       .name = trace::about::kQp,
                       .conn = connection,
                       .object = number,
                       .detail = why,
                       .cause = code.text()});
}

}  // namespace fabric::interposer
