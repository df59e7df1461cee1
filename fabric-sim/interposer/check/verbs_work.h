// Work requests and completions of verbs, in both forms of the calls.
#pragma once

#include <infiniband/verbs.h>

#include <vector>

#include "interposer/check/ledger.h"
#include "interposer/verbs/objects.h"

namespace fabric::interposer::check {

void wrap_data_path(ibv_context_ops& ops);

// The requests of an extended QP, from ibv_wr_start on. The driver's lock guards it.
class Batch {
 public:
  void clear();
  FABRIC_RARE void add(const QpRecord& qp, Op op, std::uint32_t rkey = 0, std::uint64_t remote = 0);
  void add_segment(const ibv_sge& segment, Work::Data data);
  // Call it before the driver has them, and then Post::end().
  void enter(const ibv_qp& qp, Post& post);

 private:
  std::vector<Work> works_;
  std::vector<std::size_t> starts_;  // of each one's segments
  std::vector<ibv_sge> segments_;
};

// Puts our functions in place of those that give a request its data.
std::shared_ptr<Batch> follow_batches(ibv_qp& qp);

}  // namespace fabric::interposer::check
