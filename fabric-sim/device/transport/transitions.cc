#include "device/transport/transitions.h"

#include <array>
#include <bit>

#include "device/transport/work.h"

namespace fabric::transport {
namespace {

struct Masks {
  unsigned required = 0;
  unsigned optional = 0;
};

struct Transition {
  ibv_qp_state from;
  ibv_qp_state to;
  Masks rc, uc, ud;
};

constexpr unsigned kWhere = IBV_QP_PKEY_INDEX | IBV_QP_PORT;
constexpr unsigned kAccess = IBV_QP_ACCESS_FLAGS;
constexpr unsigned kPeer = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
constexpr unsigned kResponding = IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
constexpr unsigned kRetrying =
    IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;
constexpr unsigned kAtRtr = IBV_QP_ALT_PATH | IBV_QP_PKEY_INDEX | kAccess;
constexpr unsigned kMigration = IBV_QP_ALT_PATH | IBV_QP_PATH_MIG_STATE;
constexpr unsigned kLiveUc = IBV_QP_CUR_STATE | kAccess | kMigration;
constexpr unsigned kLiveRc = kLiveUc | IBV_QP_MIN_RNR_TIMER;
constexpr unsigned kLiveUd = IBV_QP_CUR_STATE | IBV_QP_QKEY;
constexpr unsigned kDrainedUc = IBV_QP_AV | IBV_QP_PKEY_INDEX | kAccess | kMigration;
constexpr Masks kDrain = {0, IBV_QP_EN_SQD_ASYNC_NOTIFY};

// Besides these, any state can go to RESET, and any but RESET to ERR, with no attributes.
// clang-format off
constexpr std::array<Transition, 9> kTransitions = {{
    // from         to            RC, UC and UD: required, optional
    {IBV_QPS_RESET, IBV_QPS_INIT, {kWhere | kAccess, 0}, {kWhere | kAccess, 0}, {kWhere | IBV_QP_QKEY, 0}},
    {IBV_QPS_INIT,  IBV_QPS_INIT, {0, kWhere | kAccess}, {0, kWhere | kAccess}, {0, kWhere | IBV_QP_QKEY}},
    {IBV_QPS_INIT,  IBV_QPS_RTR,  {kPeer | kResponding, kAtRtr}, {kPeer, kAtRtr}, {0, IBV_QP_PKEY_INDEX | IBV_QP_QKEY}},
    {IBV_QPS_RTR,   IBV_QPS_RTS,  {IBV_QP_SQ_PSN | kRetrying, kLiveRc}, {IBV_QP_SQ_PSN, kLiveUc}, {IBV_QP_SQ_PSN, kLiveUd}},
    {IBV_QPS_RTS,   IBV_QPS_RTS,  {0, kLiveRc}, {0, kLiveUc}, {0, kLiveUd}},
    {IBV_QPS_RTS,   IBV_QPS_SQD,  kDrain, kDrain, kDrain},
    {IBV_QPS_SQD,   IBV_QPS_RTS,  {0, kLiveRc}, {0, kLiveUc}, {0, kLiveUd}},
    {IBV_QPS_SQD,   IBV_QPS_SQD,  {0, kDrainedUc | IBV_QP_PORT | kRetrying | kResponding}, {0, kDrainedUc}, {0, IBV_QP_PKEY_INDEX | IBV_QP_QKEY}},
    {IBV_QPS_SQE,   IBV_QPS_RTS,  {}, {0, IBV_QP_CUR_STATE | kAccess}, {0, kLiveUd}},
}};
// clang-format on

std::string first_attribute_name(unsigned mask) {
  constexpr std::array kNames = {"STATE",
                                 "CUR_STATE",
                                 "EN_SQD_ASYNC_NOTIFY",
                                 "ACCESS_FLAGS",
                                 "PKEY_INDEX",
                                 "PORT",
                                 "QKEY",
                                 "AV",
                                 "PATH_MTU",
                                 "TIMEOUT",
                                 "RETRY_CNT",
                                 "RNR_RETRY",
                                 "RQ_PSN",
                                 "MAX_QP_RD_ATOMIC",
                                 "ALT_PATH",
                                 "MIN_RNR_TIMER",
                                 "SQ_PSN",
                                 "MAX_DEST_RD_ATOMIC",
                                 "PATH_MIG_STATE",
                                 "CAP",
                                 "DEST_QPN"};
  const auto bit = static_cast<std::size_t>(std::countr_zero(mask));
  return bit < kNames.size() ? std::string("IBV_QP_") + kNames[bit] : "bit " + std::to_string(bit);
}

std::optional<Masks> masks_for(wire::Service service, ibv_qp_state from, ibv_qp_state to) {
  if (to == IBV_QPS_RESET || (to == IBV_QPS_ERR && from != IBV_QPS_RESET)) return Masks{};
  for (const Transition& transition : kTransitions) {
    if (transition.from != from || transition.to != to) continue;
    if (service == wire::Service::kUd) return transition.ud;
    return service == wire::Service::kRc ? transition.rc : transition.uc;
  }
  return std::nullopt;
}

trace::Clue find_bad_value(ibv_qp_state from, const ibv_qp_attr& wanted, unsigned mask,
                           const Quirks& adapter) {
  using trace::because;
  const auto has = [&](unsigned bit) { return (mask & bit) != 0; };
  if (has(IBV_QP_CUR_STATE) && wanted.cur_qp_state != from) {
    return because("wrong-state", "cur_qp_state is ", state_name(wanted.cur_qp_state),
                   ", and the QP is in ", state_name(from));
  }
  if (has(IBV_QP_PORT) && wanted.port_num != 1) {
    return because("bad-argument", "port_num is ", wanted.port_num, ", and the only port is 1");
  }
  if (has(IBV_QP_PATH_MTU) && (wanted.path_mtu < IBV_MTU_256 || wanted.path_mtu > IBV_MTU_4096)) {
    return because("bad-argument", "path_mtu is ", +wanted.path_mtu, ", which is not an ibv_mtu");
  }
  struct Bound {
    unsigned bit;
    const char* name;
    unsigned value;
    unsigned most;
  };
  for (const Bound& bound :
       {Bound{IBV_QP_PKEY_INDEX, "pkey_index", wanted.pkey_index, adapter.pkeys - 1},
        {IBV_QP_PATH_MTU, "path_mtu", 128U << (wanted.path_mtu & 7), adapter.max_mtu},
        {IBV_QP_TIMEOUT, "timeout", wanted.timeout, 31},
        {IBV_QP_MIN_RNR_TIMER, "min_rnr_timer", wanted.min_rnr_timer, 31},
        {IBV_QP_MAX_QP_RD_ATOMIC, "max_rd_atomic", wanted.max_rd_atomic, adapter.max_rd_atomic},
        {IBV_QP_MAX_DEST_RD_ATOMIC, "max_dest_rd_atomic", wanted.max_dest_rd_atomic,
         adapter.max_dest_rd_atomic}}) {
    if (has(bound.bit) && bound.value > bound.most) {
      return because("over-limit", bound.name, " is ", bound.value, ", and can be at most ",
                     bound.most);
    }
  }
  return {};
}

}  // namespace

std::string state_name(ibv_qp_state state) {
  constexpr std::array kNames = {"RESET", "INIT", "RTR", "RTS", "SQD", "SQE", "ERR"};
  return static_cast<unsigned>(state) < kNames.size() ? kNames[state] : "an unknown state";
}

trace::Clue find_fault(wire::Service service, ibv_qp_state from, const ibv_qp_attr& wanted,
                       unsigned mask, const Quirks& adapter) {
  const ibv_qp_state to = mask & IBV_QP_STATE ? wanted.qp_state : from;
  const auto change = [&] { return "going from " + state_name(from) + " to " + state_name(to); };
  const std::optional<Masks> masks = masks_for(service, from, to);
  if (!masks) return {"wrong-state", change() + " is not possible"};
  if (const unsigned missing = masks->required & ~mask) {
    return {"bad-argument", change() + " needs " + first_attribute_name(missing)};
  }
  if (const unsigned extra = mask & ~(masks->required | masks->optional | IBV_QP_STATE)) {
    return {"bad-argument", change() + " does not take " + first_attribute_name(extra)};
  }
  return find_bad_value(from, wanted, mask, adapter);
}

void copy_attributes(const ibv_qp_attr& wanted, unsigned mask, ibv_qp_attr& into) {
  const auto copy = [&](unsigned bit, auto member) {
    if (mask & bit) into.*member = wanted.*member;
  };
  copy(IBV_QP_EN_SQD_ASYNC_NOTIFY, &ibv_qp_attr::en_sqd_async_notify);
  copy(IBV_QP_ACCESS_FLAGS, &ibv_qp_attr::qp_access_flags);
  copy(IBV_QP_PKEY_INDEX, &ibv_qp_attr::pkey_index);
  copy(IBV_QP_PORT, &ibv_qp_attr::port_num);
  copy(IBV_QP_QKEY, &ibv_qp_attr::qkey);
  copy(IBV_QP_AV, &ibv_qp_attr::ah_attr);
  copy(IBV_QP_PATH_MTU, &ibv_qp_attr::path_mtu);
  copy(IBV_QP_TIMEOUT, &ibv_qp_attr::timeout);
  copy(IBV_QP_RETRY_CNT, &ibv_qp_attr::retry_cnt);
  copy(IBV_QP_RNR_RETRY, &ibv_qp_attr::rnr_retry);
  copy(IBV_QP_MAX_QP_RD_ATOMIC, &ibv_qp_attr::max_rd_atomic);
  copy(IBV_QP_MIN_RNR_TIMER, &ibv_qp_attr::min_rnr_timer);
  copy(IBV_QP_MAX_DEST_RD_ATOMIC, &ibv_qp_attr::max_dest_rd_atomic);
  copy(IBV_QP_PATH_MIG_STATE, &ibv_qp_attr::path_mig_state);
  copy(IBV_QP_DEST_QPN, &ibv_qp_attr::dest_qp_num);
  // Hardware keeps only as many bits as the wire has.
  into.retry_cnt &= 7;
  into.rnr_retry &= 7;
  into.dest_qp_num &= 0xffffff;
}

}  // namespace fabric::transport
