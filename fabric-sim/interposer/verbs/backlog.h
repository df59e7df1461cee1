// The completions that we have taken from one CQ: what the rules do to each, and when it is ready.
#pragma once

#include "base/hints.h"
#include "interposer/verbs/objects.h"

namespace fabric::interposer {

// kNone for a failed completion whose queue is not known, since its opcode is undefined.
rules::Op op_of(const CqRecord& cq, const QpRecord* qp, const ibv_wc& wc);

// Puts a completion through the rules, and into one of the CQ's lists. True if it is ready.
bool admit(const Lock& lock, CqRecord& cq, const ibv_wc& wc);

// Moves on what is due, keeping the order of each work queue. True if anything became ready.
bool ripen(const Lock& lock, CqRecord& cq);

// Raises CQ_ERR. If that kills the CQ, it gives nothing from now on, and its QPs are put in error.
void overrun(const Lock& lock, CqRecord& cq);

// Drops what we keep for a QP that is being reset or destroyed, as a driver cleans its CQs.
void discard_completions(const Lock& lock, const QpRecord& qp);

FABRIC_RARE void trace_completion(const CqRecord& cq, QpRecord* qp, const ibv_wc& wc,
                                  const Completion* kept);

// Counts and traces a completion on its way to the program.
inline void observe(const CqRecord& cq, const ibv_wc& wc, const Completion* kept = nullptr) {
  QpRecord* qp = find_qp(*cq.context, wc.qp_num);
  const bool succeeded = wc.status == IBV_WC_SUCCESS;
  if (succeeded && qp != nullptr) {
    ((wc.opcode & IBV_WC_RECV) != 0 ? *qp->receives_from : qp->sends).reaped.add_exactly(1);
  }
  if (!succeeded || run().trace().detailed()) [[unlikely]] {
    trace_completion(cq, qp, wc, kept);
  }
}

}  // namespace fabric::interposer
