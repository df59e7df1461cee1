#include "command/supervisor/hang.h"

#include <fmt/core.h>

#include "shared/snapshot/survey.h"

namespace fabric::supervisor {
namespace {

template <typename Record>
void note_about(const board::Run& run, const Record& record, const std::string& text) {
  run.trace().write(
      {.kind = trace::Kind::kNote,
       .detail = fmt::format("node {}, process {}: {}", record.node, record.pid, text)});
}

std::string outstanding_on(const fabric_sim_stat_qp& qp) {
  const std::string which = qp.conn != 0 ? fmt::format("the QP of connection {}", qp.conn)
                                         : fmt::format("QP {}", qp.qp_num);
  if (qp.sends == 0 && qp.receives == 0) {
    return fmt::format("{} is in {}, with nothing outstanding", which, qp.state);
  }
  return fmt::format("{} is in {}, with {} send{} and {} receive{} outstanding", which, qp.state,
                     qp.sends, qp.sends == 1 ? "" : "s", qp.receives, qp.receives == 1 ? "" : "s");
}

}  // namespace

void record_hang(const board::Run& run) {
  const snapshot::Survey survey = snapshot::survey(run, std::chrono::seconds(2));
  for (const auto& wait : survey.find("waits")->records<fabric_sim_stat_wait>()) {
    run.trace().write({.kind = trace::Kind::kWait,
                       .node = static_cast<std::uint32_t>(wait.node),
                       .pid = static_cast<std::uint32_t>(wait.pid),
                       .name = wait.call,
                       .object = wait.object,
                       .detail = wait.what});
  }
  for (const std::string& gap : survey.gaps) {
    run.trace().write({.kind = trace::Kind::kNote, .detail = gap});
  }
  for (const auto& cq : survey.find("cqs")->records<fabric_sim_stat_cq>()) {
    if (cq.held == 0) continue;
    note_about(run, cq, fmt::format("rules keep back {} of a CQ's completions", cq.held));
  }
  // The summary has room for only so many, and the busy ones matter most.
  auto qps = survey.find("qps")->records<fabric_sim_stat_qp>();
  std::ranges::stable_sort(qps, std::greater(), &fabric_sim_stat_qp::sends);
  for (const auto& qp : qps) note_about(run, qp, outstanding_on(qp));
}

}  // namespace fabric::supervisor
