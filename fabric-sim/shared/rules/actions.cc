#include "shared/rules/actions.h"

#include <algorithm>
#include <array>
#include <vector>

#include "shared/rules/decision.h"
#include "shared/rules/keys.h"
#include "shared/rules/names.h"
#include "shared/rules/spelling.h"

namespace fabric::rules {
namespace {

using Keys = Set<Key>;

constexpr Keys kWindow{Key::kAt, Key::kFor};
constexpr Keys kAnySchedule =
    kWindow | Keys{Key::kNth, Key::kAfter, Key::kEvery, Key::kCount, Key::kRate};
constexpr Keys kPath{Key::kNode, Key::kFrom, Key::kTo, Key::kDevice, Key::kConn};
constexpr Keys kEnd{Key::kNode, Key::kConn, Key::kSide};

constexpr Keys kPacketKeys =
    kPath | kAnySchedule | Keys{Key::kSide, Key::kOp, Key::kMessage, Key::kPacket, Key::kAttempt};
constexpr Keys kStretchKeys = kPath | kWindow | Keys{Key::kAfter};
constexpr Keys kCmKeys = kPath | kAnySchedule | Keys{Key::kSide, Key::kCmMessage, Key::kAttempt};
constexpr Keys kEndKeys = kEnd | kAnySchedule;
constexpr Keys kCompletionKeys = kEndKeys | Keys{Key::kDevice, Key::kOp};
constexpr Keys kNodeKeys = kAnySchedule | Keys{Key::kNode};
constexpr Keys kCallKeys = kNodeKeys | Keys{Key::kConn};
// conn= and op= choose the completions that nth= and after= count.
constexpr Keys kMomentKeys{Key::kNode, Key::kConn, Key::kOp, Key::kNth, Key::kAfter, Key::kAt};
constexpr Keys kSpellKeys = kMomentKeys | kWindow;
constexpr Keys kDeviceKeys = kSpellKeys | Keys{Key::kDevice};
constexpr Keys kLimitKeys{Key::kNode,  Key::kMemlock, Key::kMaxQp,  Key::kMaxCq,
                          Key::kMaxMr, Key::kMaxPd,   Key::kMaxSrq, Key::kMaxMw,
                          Key::kMaxAh, Key::kMaxQpWr, Key::kMaxCqe, Key::kMaxSge};

// The filter in front of netem knows neither connections nor sequence numbers.
constexpr Keys kBeyondNetem{Key::kConn, Key::kSide, Key::kMessage, Key::kPacket, Key::kAttempt};

constexpr Set<Backend> kOwnLink{Backend::kSim, Backend::kRxe, Backend::kVm};
constexpr Set<Backend> kEverywhere = kOwnLink | Set<Backend>{Backend::kHca};

constexpr Performer kByLink = Performer::kLink;
constexpr Performer kByInterposer = Performer::kInterposer;
constexpr Performer kBySupervisor = Performer::kSupervisor;

// In the order of Action.
// clang-format off
constexpr auto kActions = std::to_array<ActionInfo>({
    {Action::kDrop, "drop", Layer::kLink, kByLink, Point::kPacket, Trigger::kEach,
     {}, kPacketKeys, kOwnLink,
     "lose a packet", "drop rate=2%"},
    {Action::kDelay, "delay", Layer::kLink, kByLink, Point::kPacket, Trigger::kEach,
     {Key::kBy}, kPacketKeys, kOwnLink,
     "deliver a packet late", "delay by=5ms from=1"},
    {Action::kDuplicate, "duplicate", Layer::kLink, kByLink, Point::kPacket, Trigger::kEach,
     {}, kPacketKeys, kOwnLink,
     "deliver a packet twice", "duplicate rate=10%"},
    {Action::kReorder, "reorder", Layer::kLink, kByLink, Point::kPacket, Trigger::kEach,
     {}, kPacketKeys, kOwnLink,
     "let the next packet overtake this one", "reorder rate=5%"},
    {Action::kCorrupt, "corrupt", Layer::kLink, kByLink, Point::kPacket, Trigger::kEach,
     {}, kPacketKeys, kOwnLink,
     "damage a packet, so that its checksum fails", "corrupt rate=1%"},
    {Action::kThrottle, "throttle", Layer::kLink, kByLink, Point::kPacket, Trigger::kEach,
     {Key::kBandwidth}, kStretchKeys - Keys{Key::kTo}, kOwnLink,
     "limit the bandwidth", "throttle to=100mbit"},
    {Action::kPartition, "partition", Layer::kLink, kByLink, Point::kPacket, Trigger::kEach,
     {}, kStretchKeys | Keys{Key::kTcp}, kOwnLink,
     "lose everything, both ways, connection messages too", "partition after=100"},

    {Action::kDropCm, "drop-cm", Layer::kConnection, kByLink, Point::kCmMessage, Trigger::kEach,
     {}, kCmKeys, kOwnLink,
     "lose a connection message", "drop-cm message=rep"},
    {Action::kDelayCm, "delay-cm", Layer::kConnection, kByLink, Point::kCmMessage, Trigger::kEach,
     {Key::kBy}, kCmKeys, kOwnLink,
     "deliver a connection message late", "delay-cm by=100ms message=rtu"},
    {Action::kReject, "reject", Layer::kConnection, kByInterposer, Point::kConnectRequest,
     Trigger::kEach, {}, kCallKeys | Keys{Key::kReason}, kEverywhere,
     "refuse a connection request", "reject reason=stale nth=1"},
    {Action::kCmEvent, "cm-event", Layer::kConnection, kByInterposer, Point::kCmEvent,
     Trigger::kEachOrTimed, {Key::kCmType}, kEndKeys, kEverywhere,
     "report an rdma_cm event", "cm-event type=ADDR_ERROR node=1"},

    {Action::kDelayCompletion, "delay-completion", Layer::kCompletion, kByInterposer,
     Point::kCompletion, Trigger::kEach, {Key::kBy}, kCompletionKeys, kEverywhere,
     "report a completion late", "delay-completion by=50ms op=recv nth=3"},
    {Action::kHoldCompletion, "hold-completion", Layer::kCompletion, kByInterposer,
     Point::kCompletion, Trigger::kEach, {}, kCompletionKeys, kEverywhere,
     "keep a completion back until it is released", "hold-completion op=write nth=1"},
    {Action::kFailCompletion, "fail-completion", Layer::kCompletion, kByInterposer,
     Point::kCompletion, Trigger::kEach, {Key::kStatus}, kCompletionKeys, kEverywhere,
     "fail a work request, and flush those behind it", "fail-completion status=REM_OP_ERR nth=5"},

    {Action::kOverflowEvd, "overflow-evd", Layer::kQueue, kByInterposer, Point::kEvdEvent,
     Trigger::kEach, {Key::kStream}, kNodeKeys | Keys{Key::kCatastrophic}, kEverywhere,
     "make an EVD of the DAT provider overflow", "overflow-evd stream=dto after=10"},
    {Action::kOverrunCq, "overrun-cq", Layer::kQueue, kByInterposer, Point::kCompletion,
     Trigger::kEach, {}, kCompletionKeys, kEverywhere,
     "overrun the CQ that a completion arrives on", "overrun-cq node=1 nth=20"},
    {Action::kStarveRecv, "starve-recv", Layer::kQueue, kByInterposer, Point::kPostRecv,
     Trigger::kEach, {}, kEndKeys | Keys{Key::kDevice, Key::kBy}, kEverywhere,
     "hide a posted receive until it is released", "starve-recv node=2 for=200ms"},

    {Action::kFail, "fail", Layer::kCall, kByInterposer, Point::kCall, Trigger::kEach,
     {Key::kCall}, kCallKeys | Keys{Key::kErrno, Key::kReturn}, kEverywhere,
     "fail a call without making it", "fail call=ibv_reg_mr errno=ENOMEM nth=2"},
    {Action::kStall, "stall", Layer::kCall, kByInterposer, Point::kCall, Trigger::kEach,
     {Key::kCall, Key::kBy}, kCallKeys, kEverywhere,
     "wait before making a call", "stall call=rdma_accept by=2s"},
    {Action::kLimit, "limit", Layer::kCall, kByInterposer, Point::kNone, Trigger::kStanding,
     {}, kLimitKeys, kEverywhere,
     "lower a limit of the device or the process", "limit memlock=64K"},

    {Action::kPortDown, "port-down", Layer::kDevice, kByInterposer, Point::kCompletion,
     Trigger::kOnce, {}, kDeviceKeys, kEverywhere,
     "take the port down", "port-down node=1 at=1s for=200ms"},
    {Action::kEvent, "event", Layer::kDevice, kByInterposer, Point::kCompletion,
     Trigger::kOnce, {Key::kEventType}, kDeviceKeys, kEverywhere,
     "raise a verbs async event", "event type=DEVICE_FATAL at=200ms"},
    {Action::kRemoveDevice, "remove-device", Layer::kDevice, kByInterposer, Point::kCompletion,
     Trigger::kOnce, {}, kDeviceKeys, kEverywhere,
     "unplug the device", "remove-device node=1 after=50"},
    {Action::kRevokeKey, "revoke-key", Layer::kDevice, kByInterposer, Point::kRemoteAccess,
     Trigger::kEach, {}, kCallKeys | Keys{Key::kOp}, kEverywhere,
     "let a request find its remote key dead", "revoke-key op=read nth=2"},
    {Action::kDelayFetch, "delay-fetch", Layer::kDevice, kByLink, Point::kTiming, Trigger::kEach,
     {Key::kBy}, kCompletionKeys, {Backend::kSim},
     "read the buffer of a send or a write late", "delay-fetch by=1ms"},
    {Action::kDelayPlacement, "delay-placement", Layer::kDevice, kByLink, Point::kTiming,
     Trigger::kEach, {Key::kBy}, kCompletionKeys, {Backend::kSim},
     "acknowledge a message, and place its data late", "delay-placement by=1ms op=write"},
    {Action::kReorderPlacement, "reorder-placement", Layer::kDevice, kByLink, Point::kTiming,
     Trigger::kEach, {Key::kBy}, kCompletionKeys, {Backend::kSim},
     "place a message's last 8 bytes at once, and the rest late", "reorder-placement by=1ms node=2"},

    {Action::kKill, "kill", Layer::kNode, kBySupervisor, Point::kCompletion, Trigger::kOnce,
     {Key::kNode}, kMomentKeys, kEverywhere,
     "kill the node's processes; its kernel tells the peers", "kill node=2 after=100"},
    {Action::kCrash, "crash", Layer::kNode, kBySupervisor, Point::kCompletion, Trigger::kOnce,
     {Key::kNode}, kMomentKeys, kOwnLink,
     "cut the node's power; the peers hear nothing", "crash node=2 at=1s"},
    {Action::kPause, "pause", Layer::kNode, kBySupervisor, Point::kCompletion, Trigger::kOnce,
     {Key::kNode}, kSpellKeys, kEverywhere,
     "stop the node's processes", "pause node=2 at=1s for=500ms"},
});
// clang-format on
static_assert(kActions.size() == static_cast<std::size_t>(Action::kPause) + 1);

std::string backend_names(Set<Backend> backends) {
  std::vector<std::string_view> able;
  for (const Name& name : names(Vocabulary::kBackend)) {
    if (backends.has(static_cast<Backend>(name.value))) able.push_back(name.text);
  }
  return listed(able);
}

}  // namespace

std::span<const ActionInfo> actions() { return kActions; }

const ActionInfo& info(Action action) { return kActions.at(static_cast<std::size_t>(action)); }

Set<Action> actions_of(Performer performer) {
  Set<Action> own;
  for (const ActionInfo& action : kActions) {
    if (action.performer == performer) own.add(action.action);
  }
  return own;
}

bool happens_once(const Rule& rule) {
  const Trigger trigger = info(rule.action).trigger;
  return trigger == Trigger::kOnce || (trigger == Trigger::kEachOrTimed && rule.has(Key::kAt));
}

Point point_of(const Rule& rule) {
  if (!happens_once(rule)) return info(rule.action).point;
  return waits_for_a_match(rule) ? Point::kCompletion : Point::kNone;
}

std::string refusal(const Rule& rule, Backend backend) {
  const ActionInfo& action = info(rule.action);
  std::string cannot = "the ";
  cannot.append(name_of(backend)).append(" back end cannot do ").append(action.name);
  if (!action.backends.has(backend)) {
    return cannot + ": it has no control of the " +
           (action.point == Point::kTiming ? "device" : "link") + " (use " +
           backend_names(action.backends) + ")";
  }
  if (backend == Backend::kSim) return {};
  if (rule.has(Key::kDevice)) return cannot + " with device=: its nodes have one each (use sim)";
  if (action.performer != Performer::kLink) return {};
  for (const KeyInfo& key : keys()) {
    if (!rule.has(key.key) || !kBeyondNetem.has(key.key)) continue;
    return cannot.append(" with ").append(key.name) +
           "=: netem knows no connections or packet numbers (use sim)";
  }
  return {};
}

std::string refusal(std::span<const Rule> rules, Backend backend) {
  if (backend == Backend::kSim) return {};
  const auto at_most = [&](std::size_t most, const char* what) {
    return "the " + std::string(name_of(backend)) + " back end takes at most " +
           std::to_string(most) + what + " rules at once (use sim)";
  };
  const auto by_link = [](const Rule& rule) { return info(rule.action).performer == kByLink; };
  if (std::ranges::count_if(rules, shapes) > std::ptrdiff_t{kMostNetemShapers}) {
    return at_most(kMostNetemShapers, " delay, delay-cm, reorder, corrupt and throttle");
  }
  if (std::ranges::count_if(rules, by_link) > std::ptrdiff_t{kMostNetemRules}) {
    return at_most(kMostNetemRules, " link and connection message");
  }
  return {};
}

bool shapes(const Rule& rule) {
  constexpr Set<Action> kShaping{Action::kDelay, Action::kDelayCm, Action::kReorder,
                                 Action::kCorrupt, Action::kThrottle};
  return kShaping.has(rule.action);
}

std::string_view name_of(Layer layer) {
  constexpr auto kLayers = std::to_array<std::string_view>(
      {"link", "connection", "completion", "queue", "call", "device", "node"});
  return kLayers.at(static_cast<std::size_t>(layer));
}

}  // namespace fabric::rules
