// The actions delay-completion, hold-completion, fail-completion and overrun-cq.
//
// The rules judge each completion once, as it is admitted. It is then ready, or waits with a time
// and a list of holds. ripen() goes through those that wait, oldest first: one that is not due
// blocks the rest of its work queue, while other queues pass it.
#include "interposer/verbs/backlog.h"

#include <algorithm>
#include <unordered_map>

#include "interposer/agent.h"
#include "interposer/verbs/async_events.h"
#include "interposer/verbs/causes.h"
#include "interposer/verbs/queue_pairs.h"
#include "shared/rules/names.h"

namespace fabric::interposer {
namespace {

using rules::Action;
using rules::Op;

// The supervisor strikes the node. On a busy machine the program could otherwise run far beyond the
// completion that the rule names, or even finish.
void await_strike(board::RuleId id) {
  board::Board& board = run().board();
  const Instant deadline = Clock::now() + std::chrono::seconds(10);  // it may have been killed
  for (auto seen = board.generation();
       !board.rules().find(id)->carried_out && Clock::now() < deadline; seen = board.generation()) {
    board.wait_for_change(seen, deadline);
  }
}

// As adapters do, leave nothing in a failed completion that the verbs do not promise.
void forge_failure(Completion& completion, ibv_wc_status status) {
  completion.wc = {.wr_id = completion.wc.wr_id, .status = status, .qp_num = completion.wc.qp_num};
  completion.forged = true;
}

// The work queues of its QP in whose order a completion stands. A failure stands in both, since
// nothing that was done before it may be reported after it.
unsigned queues_of(const Completion& completion) {
  if (completion.wc.status != IBV_WC_SUCCESS) return 0b11;
  return completion.op == Op::kRecv ? 0b10 : 0b01;
}

Instant due_time(const Completion& completion) {
  Instant due = completion.due;
  for (const board::Firing& hold : completion.holds) due = std::max(due, run().holds_until(hold));
  return due;
}

// At the usual level the trace has every failure, but only the first flush of each QP.
bool is_rare(QpRecord* qp, ibv_wc_status status) {
  if (status == IBV_WC_WR_FLUSH_ERR && qp != nullptr) return !qp->flush_recorded.exchange(true);
  return status != IBV_WC_SUCCESS;
}

}  // namespace

Op op_of(const CqRecord& cq, const QpRecord* qp, const ibv_wc& wc) {
  if (wc.status != IBV_WC_SUCCESS) {
    return qp != nullptr && qp->send_cq != cq.raw ? Op::kRecv : Op::kNone;
  }
  if ((wc.opcode & IBV_WC_RECV) != 0) return Op::kRecv;
  switch (wc.opcode) {
    case IBV_WC_SEND:
    case IBV_WC_TSO: return Op::kSend;
    case IBV_WC_RDMA_READ: return Op::kRead;
    case IBV_WC_COMP_SWAP:
    case IBV_WC_FETCH_ADD: return Op::kAtomic;
    case IBV_WC_BIND_MW:
    case IBV_WC_LOCAL_INV: return Op::kBind;
    default: return Op::kWrite;
  }
}

bool admit(const Lock& lock, CqRecord& cq, const ibv_wc& wc) {
  QpRecord* qp = find_qp(*cq.context, wc.qp_num);
  const auto lose = [&] {
    overrun(lock, cq);
    if (qp != nullptr) qp->failed = true;
    return false;
  };
  // What we keep takes up room in the CQ, as it would have done there.
  if (cq.dead() || std::ssize(cq.waiting) + std::ssize(cq.ready) >= cq.raw->cqe) {
    if (!cq.overrun) explain_overrun(cq);
    return lose();
  }
  Completion completion{.wc = wc, .op = op_of(cq, qp, wc)};
  if (qp != nullptr && qp->failed_on == &cq && wc.status == IBV_WC_SUCCESS) {
    forge_failure(completion, IBV_WC_WR_FLUSH_ERR);
  }

  for (const board::Firing& firing :
       run().decide(transfer_site(rules::Point::kCompletion, qp, completion.op))) {
    const rules::Rule& rule = *firing.rule;
    if (rule.action == Action::kDelayCompletion) {
      completion.due = std::max(completion.due, Clock::now()) + rule.by;
      completion.kept_by = firing.id;
    } else if (rule.action == Action::kHoldCompletion) {
      completion.holds.push_back(firing);
      completion.kept_by = firing.id;
    } else if (rule.action == Action::kFailCompletion && completion.wc.status == IBV_WC_SUCCESS) {
      forge_failure(completion, static_cast<ibv_wc_status>(rule.code));
      if (qp != nullptr) {
        qp->failed_on = &cq;
        cq.forges_flushes = true;
        fail_qp(lock, *qp);
      }
    } else if (rule.action == Action::kOverrunCq) {
      return lose();
    } else if (rules::info(rule.action).performer == rules::Performer::kSupervisor) {
      await_strike(firing.id);
    }
  }

  cq.diverted = true;
  if (completion.kept_by == 0 && cq.waiting.empty()) {
    cq.ready.push_back(completion);
    return true;
  }
  cq.waiting.push_back(completion);
  cq.next_due = Instant::min();
  if (cq.channel != nullptr) wake_agent();
  return false;
}

bool ripen(const Lock& /*lock*/, CqRecord& cq) {
  if (cq.waiting.empty()) return false;
  const std::uint32_t generation = run().board().generation();
  const Instant now = Clock::now();
  if (now < cq.next_due && generation == cq.generation) return false;

  cq.generation = generation;
  cq.next_due = rules::kNever;
  bool ripened = false;
  std::unordered_map<std::uint32_t, unsigned> blocked;  // work queues, by QP number
  for (auto next = cq.waiting.begin(); next != cq.waiting.end();) {
    const auto completion = next++;
    unsigned& queues = blocked[completion->wc.qp_num];
    if ((queues & queues_of(*completion)) == 0) {
      const Instant due = due_time(*completion);
      if (due <= now) {
        cq.ready.splice(cq.ready.end(), cq.waiting, completion);
        ripened = true;
        continue;
      }
      cq.next_due = std::min(cq.next_due, due);
    }
    queues |= queues_of(*completion);
  }
  return ripened;
}

void overrun(const Lock& lock, CqRecord& cq) {
  if (std::exchange(cq.overrun, true)) return;
  raise_event(lock, *cq.context, {.element = {.cq = cq.raw}, .event_type = IBV_EVENT_CQ_ERR});
  if (!cq.dead()) return;
  cq.diverted = true;
  cq.waiting.clear();
  cq.ready.clear();
  qps.for_each([&](QpRecord& qp) {
    if (qp.send_cq == cq.raw || qp.recv_cq == cq.raw) break_qp(lock, qp, IBV_EVENT_QP_FATAL);
  });
}

void discard_completions(const Lock& /*lock*/, const QpRecord& qp) {
  const auto belongs = [&](const Completion& kept) { return kept.wc.qp_num == qp.number; };
  for (const ibv_cq* raw : {qp.send_cq, qp.recv_cq}) {
    if (CqRecord* cq = cqs.find(raw)) {
      cq->waiting.remove_if(belongs);
      cq->ready.remove_if(belongs);
    }
  }
}

void trace_completion(const CqRecord& cq, QpRecord* qp, const ibv_wc& wc, const Completion* kept) {
  if (qp != nullptr && wc.status != IBV_WC_SUCCESS) {
    qp->failed = true;
    // Perhaps it was a send. But an SRQ lives on, and must never seem fuller than it is.
    if (qp->srq != nullptr && qp->recv_cq == cq.raw) qp->receives_from->reaped.add_exactly(1);
  }
  if (wc.status == IBV_WC_WR_FLUSH_ERR) count_flush(qp, wc.qp_num);
  const trace::Writer& trace = run().trace();
  const bool rare = is_rare(qp, wc.status);
  if (!rare && !trace.detailed()) return;
  const Op op = kept != nullptr ? kept->op : op_of(cq, qp, wc);
  const rules::Site site = transfer_site(rules::Point::kCompletion, qp, op);
  const trace::Record record{.kind = trace::Kind::kCompletion,
                             .name = "verbs",
                             .status = rules::name_of(rules::Vocabulary::kWcStatus, wc.status),
                             .op = op == Op::kNone ? std::string_view() : rules::name_of(op),
                             .conn = site.conn,
                             .from = site.from,
                             .to = site.to,
                             .object = wc.qp_num,
                             .value = wc.status == IBV_WC_SUCCESS ? wc.byte_len : 0,
                             .forged = kept != nullptr && kept->forged,
                             .id = wc.status == IBV_WC_SUCCESS ? 0 : wc.wr_id};
  rare ? trace.write(record) : trace.write_detail(record);
}

}  // namespace fabric::interposer
