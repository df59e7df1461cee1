#include "command/backends/rxe/filter.h"

#include <linux/if_ether.h>
#include <linux/pkt_cls.h>
#include <netinet/in.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>

#include "command/backends/rxe/bpf.h"
#include "shared/rules/actions.h"

namespace fabric::backends::rxe {
namespace {

using rules::Action;
using rules::CmMessage;
using rules::Key;
using rules::Op;
using Label = Assembler::Label;
using Word = std::atomic<std::uint64_t>;

// Places in a frame: Ethernet, IPv4 without options, UDP, the BTH; then for rdma_cm a DETH and a
// MAD.
constexpr int kEtherType = 12;
constexpr int kIpProtocol = 23;
constexpr int kSenderNode = 29;  // the last byte of its address
constexpr int kDestination = 30;
constexpr int kUdpPort = 36;
constexpr int kOpcode = 42;
constexpr int kDestinationQp = 46;
constexpr int kEndOfPsn = 53;
constexpr int kMadAttribute = 78;
constexpr int kRocePort = 4791;

// A packet's type is the low five bits of its opcode, or 32 plus the low four of its MAD attribute.
constexpr int kOpcodeTypes = 32;
constexpr int kPacketTypes = kOpcodeTypes + 16;

constexpr rules::Site site_of(int type) {
  if (type >= kOpcodeTypes) {
    constexpr std::array<CmMessage, kPacketTypes - kOpcodeTypes>
        kMessages{CmMessage::kReq,  CmMessage::kMra, CmMessage::kRej,
                  CmMessage::kRep,  CmMessage::kRtu, CmMessage::kDreq,
                  CmMessage::kDrep, CmMessage::kReq, CmMessage::kRep};  // the last two: SIDR
    return {.point = rules::Point::kCmMessage, .cm_message = kMessages[type - kOpcodeTypes]};
  }
  const Op op = type <= 5 || type == 22 || type == 23 ? Op::kSend
                : type <= 11 || type == 29            ? Op::kWrite
                : type == 12                          ? Op::kRead
                : type <= 16 || type == 18            ? Op::kResponse
                : type == 17                          ? Op::kAck
                : type <= 20                          ? Op::kAtomic
                                                      : Op::kNone;
  return {.point = rules::Point::kPacket, .op = op};
}

// Sets of packet types, a bit for each.
struct Reach {
  std::uint64_t counted = 0;  // these advance the schedule
  std::uint64_t taken = 0;    // and these are taken while the rule stands open
};

Reach reach_of(const rules::Rule& rule) {
  const rules::Selectors by_type{.op = rule.where.op, .cm_message = rule.where.cm_message};
  Reach reach;
  for (int type = 0; type < kPacketTypes; ++type) {
    const rules::Site site = site_of(type);
    const bool direct = site.point == rules::point_of(rule) && rules::selects(by_type, site);
    if (direct && rules::counts(rule, site)) reach.counted |= std::uint64_t{1} << type;
    if (direct || rule.action == Action::kPartition) reach.taken |= std::uint64_t{1} << type;
  }
  return reach;
}

// Each rule that fires adds its weight to a packet's verdict: its lane's bit, or one of these.
constexpr std::int32_t kVerdictTwice = 1 << 8;
constexpr std::int32_t kVerdictLost = 1 << 16;
constexpr std::int32_t kVerdictCut = 1 << 24;

struct Cell {
  Word opens, closes;  // on the monotonic clock
  Word weight;         // not a constant, or the verifier would follow every possible verdict
  Word matched, picked, fired;
};

// The memory that the program shares with us.
struct State {
  std::array<Word, 256> first_verdict;  // by node
  std::array<Cell, board::kMaxRules + 1> cells;
};

// The kernel starts the clock of such a rule, when it first fires.
bool times_itself(const rules::Rule& rule) {
  return rules::waits_for_a_match(rule) && rule.has(Key::kFor);
}

class Compiler : Assembler {
 public:
  explicit Compiler(int map) : map_(map) {}

  std::vector<bpf_insn> compile(std::span<const FilterRule> rules) {
    const Label choose = label();
    const Label leave = label();
    read_packet(leave);
    begin_verdict(choose);
    for (const FilterRule& rule : rules) judge(rule);
    corrupt(rules, choose);
    place(choose);
    choose_lane(leave);
    place(leave);
    finish(TC_ACT_UNSPEC);
    return assemble();
  }

 private:
  static constexpr Register kPacket = R6, kFrom = R7, kTo = R8, kTypeBit = R9;
  static constexpr int kVerdict = -8, kNow = -16, kByte = -24;  // on the stack
  static constexpr int kPriority = offsetof(__sk_buff, priority);

  void read_packet(Label leave) {
    set(kPacket, R1);
    // The copy that `duplicate` made comes this way too, with its lane.
    load(BPF_W, R0, kPacket, kPriority);
    jump_if(R0, BPF_JGT, kLaneMajor, leave);
    for (const auto& [size, offset, value] : {std::array{BPF_H, kEtherType, ETH_P_IP},
                                              {BPF_B, kIpProtocol, IPPROTO_UDP},
                                              {BPF_H, kUdpPort, kRocePort}}) {
      load_packet(static_cast<std::uint8_t>(size), offset);
      jump_if(R0, BPF_JNE, value, leave);
    }
    read_nodes();
    read_type();
  }

  void read_nodes() {
    load_packet(BPF_B, kSenderNode);
    set(kFrom, R0);
    compute(BPF_AND, kFrom, 0xff);

    const Label multicast = label();  // which is to no node
    set(kTo, 0);
    load_packet(BPF_B, kDestination);
    jump_if(R0, BPF_JGE, 224, multicast);
    load_packet(BPF_B, kDestination + 3);
    set(kTo, R0);
    compute(BPF_AND, kTo, 0xff);
    place(multicast);
  }

  void read_type() {
    const Label management = label();
    const Label known = label();
    load_packet(BPF_W, kDestinationQp);
    compute(BPF_AND, R0, 0xff'ffff);
    jump_if(R0, BPF_JEQ, 1, management);
    load_packet(BPF_B, kOpcode);
    compute(BPF_AND, R0, kOpcodeTypes - 1);
    jump(known);

    place(management);
    load_packet(BPF_H, kMadAttribute);
    compute(BPF_AND, R0, kPacketTypes - kOpcodeTypes - 1);
    compute(BPF_ADD, R0, kOpcodeTypes);

    place(known);
    set(kTypeBit, 1);
    compute(BPF_LSH, kTypeBit, R0);
  }

  // No rule sees a packet that has an end down.
  void begin_verdict(Label choose) {
    call(BPF_FUNC_ktime_get_ns);
    store(BPF_DW, kFrame, kNow, R0);
    set(R0, 0);
    for (const Register node : {kFrom, kTo}) {
      point_into_map(R1, map_, offsetof(State, first_verdict));
      set(R2, node);
      compute(BPF_MUL, R2, sizeof(Word));
      compute(BPF_ADD, R1, R2);
      load(BPF_DW, R1, R1, 0);
      compute(BPF_ADD, R0, R1);
    }
    store(BPF_DW, kFrame, kVerdict, R0);
    jump_if(R0, BPF_JGE, kVerdictCut, choose);
  }

  // Throughout, R1 points at the rule's cell.
  void judge(const FilterRule& entry) {
    const rules::Rule& rule = entry.rule;
    const Reach reach = reach_of(rule);
    const Label fires = label();
    const Label uncounted = label();
    const Label next = label();

    point_at_cell(entry.id);
    load(BPF_DW, R0, kFrame, kNow);
    load(BPF_DW, R2, R1, offsetof(Cell, opens));
    jump_if(R0, BPF_JLT, R2, next);
    load(BPF_DW, R2, R1, offsetof(Cell, closes));
    jump_if(R0, BPF_JGE, R2, next);

    need_type(reach.counted, uncounted);
    need_path(rule.where, kFrom, kTo, uncounted);
    need_schedule(entry, next);
    jump(fires);

    place(uncounted);
    if (rules::steady(rule)) {
      need_standing_open(rule, reach, next);
    } else {
      jump(next);
    }

    place(fires);
    fire(entry, next);
    place(next);
  }

  void point_at_cell(board::RuleId id) {
    point_into_map(R1, map_, offsetof(State, cells) + id * sizeof(Cell));
  }

  // Each of these goes to `otherwise` unless the packet has what it needs.
  void need_type(std::uint64_t types, Label otherwise) {
    set_wide(R0, types);
    compute(BPF_AND, R0, kTypeBit);
    jump_if(R0, BPF_JEQ, 0, otherwise);
  }

  void need_at_most(Register value, std::uint64_t most, Label otherwise) {
    set_wide(R2, most);
    jump_if(value, BPF_JGT, R2, otherwise);
  }

  void need_above(Register value, std::uint64_t floor, Label otherwise) {
    set_wide(R2, floor);
    jump_if(value, BPF_JLE, R2, otherwise);
  }

  // By a difference, from which the verifier learns nothing about `value`. It would go through the
  // rest of the program once for each range that it could tell apart.
  void need_within(Register value, const rules::Ranges& ranges, Label otherwise) {
    if (ranges.everything()) return;
    const Label met = label();
    for (const rules::Range range : ranges) {
      set(R3, value);
      set_wide(R2, range.first);
      compute(BPF_SUB, R3, R2);
      set_wide(R2, range.last == rules::Range::kOpen ? INT64_MAX : range.last - range.first);
      const bool last = range == ranges.back();
      jump_if(R3, last ? BPF_JGT : BPF_JLE, R2, last ? otherwise : met);
    }
    place(met);
  }

  template <typename First, typename Second>
  void need_either(First first, Second second) {
    const Label other = label();
    const Label met = label();
    first(other);
    jump_if(kPacket, BPF_JNE, 0, met);  // always; but a plain jump could leave code unreachable
    place(other);
    second();
    place(met);
  }

  void need_path(const rules::Selectors& where, Register from, Register to, Label otherwise) {
    need_within(from, where.from, otherwise);
    need_within(to, where.to, otherwise);
    need_either([&](Label other) { need_within(from, where.node, other); },
                [&] { need_within(to, where.node, otherwise); });
  }

  void need_schedule(const FilterRule& entry, Label otherwise) {
    const rules::Schedule& when = entry.rule.when;
    increment(R1, offsetof(Cell, matched), R0);
    need_within(R0, when.nth, otherwise);
    need_above(R0, when.after, otherwise);
    if (when.every != 0) {
      compute(BPF_SUB, R0, R2);
      set_wide(R2, when.every);
      compute(BPF_MOD, R0, R2);
      jump_if(R0, BPF_JNE, 0, otherwise);
    }
    if (when.rate != rules::kAlways) {
      call(BPF_FUNC_get_prandom_u32);
      set_wide(R2, (std::uint64_t{when.rate} << 32) / rules::kAlways);
      jump_if(R0, BPF_JGE, R2, otherwise);
      point_at_cell(entry.id);
    }
    if (when.count != 0) {
      increment(R1, offsetof(Cell, picked), R0);
      need_at_most(R0, when.count, otherwise);
    }
  }

  void need_standing_open(const rules::Rule& rule, const Reach& reach, Label otherwise) {
    need_type(reach.taken, otherwise);
    if (rule.action == Action::kPartition) {
      need_either([&](Label other) { need_path(rule.where, kFrom, kTo, other); },
                  [&] { need_path(rule.where, kTo, kFrom, otherwise); });
    } else {
      need_path(rule.where, kFrom, kTo, otherwise);
    }
    if (rule.when.after != 0) {
      load(BPF_DW, R0, R1, offsetof(Cell, matched));
      need_above(R0, rule.when.after, otherwise);
    }
  }

  void fire(const FilterRule& entry, Label done) {
    const rules::Rule& rule = entry.rule;
    load(BPF_DW, R0, kFrame, kVerdict);
    load(BPF_DW, R2, R1, offsetof(Cell, weight));
    compute(BPF_ADD, R0, R2);
    store(BPF_DW, kFrame, kVerdict, R0);

    increment(R1, offsetof(Cell, fired), R0);
    if (!times_itself(rule)) return;
    jump_if(R0, BPF_JNE, 1, done);
    load(BPF_DW, R0, kFrame, kNow);
    set_wide(R2, rule.when.length.count());
    compute(BPF_ADD, R0, R2);
    store(BPF_DW, R1, offsetof(Cell, closes), R0);
  }

  // netem would flip any bit of the frame, even one that the ICRC does not cover.
  void corrupt(std::span<const FilterRule> rules, Label done) {
    Lane lanes = 0;
    for (const FilterRule& entry : rules)
      lanes |= entry.rule.action == Action::kCorrupt ? entry.mask : 0;
    if (lanes == 0) return;
    load(BPF_DW, R0, kFrame, kVerdict);
    compute(BPF_AND, R0, static_cast<std::int32_t>(lanes));
    jump_if(R0, BPF_JEQ, 0, done);
    load_packet(BPF_B, kEndOfPsn);
    compute(BPF_XOR, R0, 1);
    store(BPF_B, kFrame, kByte, R0);
    set(R1, kPacket);
    set(R2, kEndOfPsn);
    set(R3, kFrame);
    compute(BPF_ADD, R3, kByte);
    set(R4, 1);
    set(R5, 0);
    call(BPF_FUNC_skb_store_bytes);
  }

  void choose_lane(Label done) {
    const Label chosen = label();
    load(BPF_DW, R0, kFrame, kVerdict);
    set(R1, kLaneMajor + kCut);
    jump_if(R0, BPF_JGE, kVerdictCut, chosen);
    set(R1, kLaneMajor + kLost);
    jump_if(R0, BPF_JGE, kVerdictLost, chosen);
    set(R1, R0);
    compute(BPF_AND, R1, kVerdictTwice - 1);
    compute(BPF_ADD, R1, kLaneMajor + kShaped);
    place(chosen);
    store(BPF_W, kPacket, kPriority, R1);

    need_within(R0, {kVerdictTwice, kVerdictLost - 1}, done);
    set(R1, kPacket);
    load(BPF_W, R2, kPacket, offsetof(__sk_buff, ifindex));
    set(R3, 0);
    call(BPF_FUNC_clone_redirect);
  }

  int map_;
};

std::uint64_t kernel_time(Instant instant) {
  return std::max<std::int64_t>(Duration(instant.time_since_epoch()).count(), 0);
}

}  // namespace

Effect effect_of(const rules::Rule& rule) {
  constexpr Duration kTimeToBeOvertaken = std::chrono::milliseconds(3);
  switch (rule.action) {
    case Action::kDrop:
    case Action::kDropCm:
    case Action::kPartition: return {.lose = true};
    case Action::kDelay:
    case Action::kDelayCm: return {.delay = rule.by};
    case Action::kReorder: return {.delay = kTimeToBeOvertaken};
    case Action::kThrottle: return {.bits_per_second = rule.bits_per_second};
    default: return {};
  }
}

Filter::Filter()
    : map_(make_shared_map(sizeof(State))), memory_(Mapping::shared(map_.get(), sizeof(State))) {}

Fd Filter::load(std::span<const FilterRule> rules) const {
  for (const FilterRule& entry : rules) {
    memory_.as<State>().cells.at(entry.id).weight = effect_of(entry.rule).lose ? kVerdictLost
                                                    : entry.rule.action == Action::kDuplicate
                                                        ? kVerdictTwice
                                                        : entry.mask;
  }
  return load_classifier(Compiler(map_.get()).compile(rules));
}

void Filter::set_window(const FilterRule& rule, rules::Window window) const {
  Cell& cell = memory_.as<State>().cells.at(rule.id);
  cell.opens = kernel_time(window.opens);
  if (!times_itself(rule.rule) || cell.closes == 0) cell.closes = kernel_time(window.closes);
}

void Filter::set_cut(int node, bool cut) const {
  memory_.as<State>().first_verdict.at(node) = cut ? kVerdictCut : 0;
}

Filter::Tally Filter::tally(board::RuleId id) const {
  const Cell& cell = memory_.as<State>().cells.at(id);
  return {cell.matched, cell.fired};
}

}  // namespace fabric::backends::rxe
