// The table of hazards, and a plan as a command line.
#include "walk/plan.h"

#include <algorithm>
#include <stdexcept>

namespace conformance::walk {
namespace {

Harm harm_of(std::string_view rule) {
  for (const Hazard& hazard : hazards()) {
    const size_t mark = hazard.pattern.find('#');
    if (rule.starts_with(hazard.pattern.substr(0, mark)) &&
        rule.ends_with(hazard.pattern.substr(mark + 1))) {
      return hazard.harm;
    }
  }
  throw std::invalid_argument("the model does not know what '" + std::string(rule) + "' may do");
}

}  // namespace

std::string Hazard::rule(int strength) const {
  return std::string(pattern).replace(pattern.find('#'), 1, std::to_string(strength));
}

std::span<const Hazard> hazards() {
  using enum Harm;
  static constexpr Hazard kHazards[] = {
      {"duplicate rate=#%", 50, kNone},
      {"delay-cm by=2ms rate=#%", 60, kNone},
      {"delay-cm by=3ms message=rtu rate=#%", 100, kNone},
      {"delay-completion by=1ms rate=#%", 40, kNone},
      {"delay-completion by=3ms op=recv rate=#%", 40, kNone},
      {"starve-recv by=2ms rate=#%", 30, kNone},
      {"stall call=ibv_reg_mr by=1ms rate=#%", 50, kNone},

      {"drop rate=#%", 40, kBrokenConnections},
      {"drop op=ack rate=#%", 60, kBrokenConnections},
      {"corrupt rate=#%", 20, kBrokenConnections},
      {"reorder rate=#%", 40, kBrokenConnections},
      {"delay by=1ms rate=#%", 30, kBrokenConnections},
      {"drop-cm rate=#%", 15, kBrokenConnections},
      {"partition after=# for=3ms", 100, kBrokenConnections},
      {"partition after=# for=30ms", 100, kBrokenConnections},
      {"reject rate=#% reason=stale", 30, kBrokenConnections},
      {"cm-event type=UNREACHABLE rate=#%", 30, kBrokenConnections},
      {"revoke-key rate=#%", 20, kBrokenConnections},
      {"event type=QP_FATAL after=#", 100, kBrokenConnections},

      {"fail-completion status=RETRY_EXC_ERR rate=#%", 10, kLostCompletions},
      {"fail-completion status=LOC_PROT_ERR op=recv rate=#%", 20, kLostCompletions},
      {"overrun-cq nth=#", 100, kLostCompletions},
      {"fail call=ibv_poll_cq nth=#", 1000, kLostCompletions},

      {"fail call=malloc rate=#%", 10, kRefusedCalls},
      {"fail call=ibv_alloc_* rate=#%", 30, kRefusedCalls},
      {"fail call=ibv_create_* rate=#%", 30, kRefusedCalls},
      {"fail call=ibv_reg_mr rate=#%", 30, kRefusedCalls},
      {"fail call=ibv_modify_qp errno=ENOMEM rate=#%", 15, kRefusedCalls},
      {"fail call=ibv_post_* errno=ENOMEM rate=#%", 20, kRefusedCalls},
      {"fail call=ibv_req_notify_cq errno=ENOMEM rate=#%", 20, kRefusedCalls},
      {"fail call=rdma_create_id rate=#%", 30, kRefusedCalls},
      {"fail call=rdma_resolve_* errno=ENOMEM rate=#%", 30, kRefusedCalls},
      {"fail call=rdma_connect errno=ENOMEM rate=#%", 30, kRefusedCalls},
      {"fail call=rdma_accept errno=ENOMEM rate=#%", 30, kRefusedCalls},
      {"fail call=rdma_disconnect errno=ENOMEM rate=#%", 50, kRefusedCalls},
  };
  return kHazards;
}

Plan Plan::parse(std::span<const std::string> words) {
  const auto number = [&](size_t at) {
    if (at >= words.size() || words[at].empty() || words[at].size() > 9 ||
        words[at].find_first_not_of("0123456789") != std::string::npos) {
      throw std::invalid_argument(
          "the arguments are none, 'short', or SEED THREADS STEPS [RULE...]");
    }
    return std::stoi(words[at]);
  };
  Plan plan{static_cast<uint32_t>(number(0)), number(1), number(2)};
  plan.rules.assign(words.begin() + 3, words.end());
  for (const std::string& rule : plan.rules) harm_of(rule);
  return plan;
}

std::ostream& operator<<(std::ostream& out, const Plan& plan) {
  out << plan.seed << ' ' << plan.threads << ' ' << plan.steps;
  for (const std::string& rule : plan.rules) out << " '" << rule << '\'';
  return out;
}

Harm Plan::harm() const {
  Harm worst = Harm::kNone;
  for (const std::string& rule : rules) worst = std::max(worst, harm_of(rule));
  return worst;
}

}  // namespace conformance::walk
