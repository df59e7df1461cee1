#include "shared/rules/keys.h"

#include <algorithm>
#include <array>
#include <stdexcept>
#include <vector>

#include "shared/rules/names.h"
#include "shared/rules/quantity.h"
#include "shared/rules/spelling.h"

namespace fabric::rules {
namespace {

using Text = std::string_view;

constexpr std::uint32_t kLargest = Range::kOpen - 1;

std::uint32_t read_count(Text text, std::uint32_t least, std::uint32_t most = kLargest) {
  return static_cast<std::uint32_t>(parse_number(text, least, most));
}

// N, N..M or N..
Range read_range(Text text, std::uint32_t most) {
  const std::size_t dots = text.find("..");
  const std::uint32_t first = read_count(text.substr(0, dots), 1, most);
  if (dots == Text::npos) return {first, first};
  const Text last = text.substr(dots + 2);
  return {first, last.empty() ? Range::kOpen : read_count(last, first, most)};
}

// The parts between commas; at least one.
std::vector<Text> items_of(Text list) {
  std::vector<Text> items;
  for (std::size_t start = 0; start <= list.size(); start += items.back().size() + 1) {
    items.push_back(list.substr(start, list.find(',', start) - start));
  }
  return items;
}

Ranges read_ranges(Text text, std::uint32_t most = kLargest) {
  std::vector<Range> given;
  for (const Text item : items_of(text)) given.push_back(read_range(item, most));
  std::ranges::sort(given, {}, &Range::first);
  Ranges ranges(given.front().first, given.front().last);
  for (const Range range : given) {
    if (ranges.append(range)) continue;
    throw std::invalid_argument("a list has at most " + std::to_string(Ranges::kMost) +
                                " numbers or ranges that are apart; use several rules");
  }
  return ranges;
}

std::string write_ranges(const Ranges& ranges) {
  std::string text;
  for (const auto [first, last] : ranges) {
    text.append(text.empty() ? "" : ",").append(std::to_string(first));
    if (last != first) text.append("..").append(last == Range::kOpen ? "" : std::to_string(last));
  }
  return text;
}

template <typename Value>
Value above_zero(Value value) {
  if (value == Value{}) throw std::invalid_argument("zero would make the rule do nothing");
  return value;
}

// A name, or the start of some names and then `*`.
void read_calls(Rule& rule, Text text) {
  const auto wanted = [&](Text name) {
    return text.ends_with('*') ? name.starts_with(text.substr(0, text.size() - 1)) : name == text;
  };
  const auto* first = std::ranges::find_if(kCallNames, wanted);
  if (first == kCallNames.end())
    throw std::invalid_argument(unknown_word("call", text, kCallNames));
  const auto* end = std::find_if_not(first, kCallNames.end(), wanted);
  rule.where.call = {static_cast<std::uint32_t>(first - kCallNames.begin() + 1),
                     static_cast<std::uint32_t>(end - kCallNames.begin())};
}

std::string write_calls(const Rule& rule) {
  const Text first = name_of(static_cast<Call>(rule.where.call.first));
  const Text last = name_of(static_cast<Call>(rule.where.call.last));
  if (first == last) return std::string(first);
  return std::string(first.begin(), std::ranges::mismatch(first, last).in1) + "*";
}

void read_reason(Rule& rule, Text text) {
  constexpr std::uint32_t kLastReason = 0xffff;
  rule.code = is_numeric(text) ? read_count(text, 1, kLastReason)
                               : value_of(Vocabulary::kRejectReason, text);
}

std::string write_reason(const Rule& rule) {
  const Text name = name_of(Vocabulary::kRejectReason, rule.code);
  return name.empty() ? std::to_string(rule.code) : std::string(name);
}

bool read_truth(Text text) {
  constexpr auto kTruths = std::to_array<Text>({"true", "false"});
  if (!same_word(text, "true") && !same_word(text, "false")) {
    throw std::invalid_argument(unknown_word("value", text, kTruths));
  }
  return same_word(text, "true");
}

template <bool Rule::*kField>
constexpr Codec kTruthCodec{
    [](Rule& rule, Text text) { rule.*kField = read_truth(text); },
    [](const Rule& rule) { return std::string(rule.*kField ? "true" : "false"); }};

template <Ranges Selectors::*kField, std::uint32_t kMost = kLargest>
constexpr Codec kRangeCodec{
    [](Rule& rule, Text text) { rule.where.*kField = read_ranges(text, kMost); },
    [](const Rule& rule) { return write_ranges(rule.where.*kField); }};

template <std::uint32_t Schedule::*kField, std::uint32_t kLeast>
constexpr Codec kCountCodec{
    [](Rule& rule, Text text) { rule.when.*kField = read_count(text, kLeast); },
    [](const Rule& rule) { return std::to_string(rule.when.*kField); }};

template <Vocabulary kVocabulary>
constexpr Codec kCodeCodec{
    [](Rule& rule, Text text) { rule.code = value_of(kVocabulary, text); },
    [](const Rule& rule) {
      const Text name = name_of(kVocabulary, rule.code);
      return std::string(kVocabulary == Vocabulary::kDatReturn ? name : short_name(name));
    }};

template <typename Enum, Enum Selectors::*kField, Vocabulary kVocabulary>
constexpr Codec kWordCodec{
    [](Rule& rule, Text text) {
      rule.where.*kField = static_cast<Enum>(value_of(kVocabulary, text));
    },
    [](const Rule& rule) { return std::string(name_of(rule.where.*kField)); }};

template <typename Enum, Set<Enum> Selectors::*kField, Vocabulary kVocabulary>
constexpr Codec kListCodec{
    [](Rule& rule, Text text) {
      for (const Text word : items_of(text)) {
        (rule.where.*kField).add(static_cast<Enum>(value_of(kVocabulary, word)));
      }
    },
    [](const Rule& rule) {
      std::string list;
      for (const Name& name : names(kVocabulary)) {
        if (!(rule.where.*kField).has(static_cast<Enum>(name.value))) continue;
        list.append(list.empty() ? "" : ",").append(name.text);
      }
      return list;
    }};

template <Key kKey>
constexpr Codec kLimitCodec{[](Rule& rule, Text text) {
                              rule.limits[Rule::limit_index(kKey)] =
                                  kKey == Key::kMemlock
                                      ? parse_size(text)
                                      : parse_number(text, 0, std::numeric_limits<int>::max());
                            },
                            [](const Rule& rule) {
                              return kKey == Key::kMemlock ? format_size(rule.limit(kKey))
                                                           : std::to_string(rule.limit(kKey));
                            }};

constexpr Codec kByCodec{[](Rule& rule, Text text) { rule.by = above_zero(parse_duration(text)); },
                         [](const Rule& rule) { return format_duration(rule.by); }};
constexpr Codec kBandwidthCodec{
    [](Rule& rule, Text text) { rule.bits_per_second = above_zero(parse_bandwidth(text)); },
    [](const Rule& rule) { return format_bandwidth(rule.bits_per_second); }};
constexpr Codec kNthCodec{[](Rule& rule, Text text) { rule.when.nth = read_ranges(text); },
                          [](const Rule& rule) { return write_ranges(rule.when.nth); }};
constexpr Codec kRateCodec{
    [](Rule& rule, Text text) { rule.when.rate = above_zero(parse_rate(text)); },
    [](const Rule& rule) { return format_rate(rule.when.rate); }};
constexpr Codec kAtCodec{[](Rule& rule, Text text) { rule.when.at = parse_duration(text); },
                         [](const Rule& rule) { return format_duration(rule.when.at); }};
constexpr Codec kForCodec{
    [](Rule& rule, Text text) { rule.when.length = above_zero(parse_duration(text)); },
    [](const Rule& rule) { return format_duration(rule.when.length); }};

template <Key kKey>
constexpr KeyInfo limit_key(Text name, Text summary) {
  return {kKey,
          name,
          Role::kParameter,
          kKey == Key::kMemlock ? "SIZE" : "N",
          summary,
          kLimitCodec<kKey>};
}

constexpr auto kKeys = std::to_array<KeyInfo>({
    {Key::kCall,
     "call",
     Role::kParameter,
     "NAME",
     "a verbs, rdma_cm or DAT call, or malloc; a final * takes all that begin so",
     {read_calls, write_calls}},
    {Key::kStream, "stream", Role::kParameter, "STREAM", "dto, cr, connection, software or async",
     kWordCodec<Stream, &Selectors::stream, Vocabulary::kStream>},
    {Key::kBy, "by", Role::kParameter, "DURATION", "how long, such as 250us, 50ms or 1.5s",
     kByCodec},
    {Key::kBandwidth, "to", Role::kParameter, "BANDWIDTH", "such as 100mbit, 1gbit or 10MB/s",
     kBandwidthCodec},
    {Key::kReason,
     "reason",
     Role::kParameter,
     "REASON",
     "consumer, no-listener, stale, no-resources..., or the number",
     {read_reason, write_reason}},
    {Key::kCmType, "type", Role::kParameter, "CM_EVENT",
     "an rdma_cm event, such as ADDR_ERROR or UNREACHABLE", kCodeCodec<Vocabulary::kCmEvent>},
    {Key::kEventType, "type", Role::kParameter, "ASYNC_EVENT",
     "a verbs async event, such as DEVICE_FATAL or GID_CHANGE",
     kCodeCodec<Vocabulary::kAsyncEvent>},
    {Key::kStatus, "status", Role::kParameter, "STATUS",
     "a verbs completion status, such as RETRY_EXC_ERR", kCodeCodec<Vocabulary::kWcStatus>},
    {Key::kCatastrophic, "catastrophic", Role::kParameter, "true",
     "leave the async EVD no room to report the overflow", kTruthCodec<&Rule::catastrophic>},
    {Key::kTcp, "tcp", Role::kParameter, "true", "cut the TCP between those nodes too",
     kTruthCodec<&Rule::tcp>},
    {Key::kErrno, "errno", Role::kParameter, "ERRNO", "for a verbs or rdma_cm call, such as ENOMEM",
     kCodeCodec<Vocabulary::kErrno>},
    {Key::kReturn, "return", Role::kParameter, "DAT_RETURN",
     "for a DAT call, such as DAT_INSUFFICIENT_RESOURCES", kCodeCodec<Vocabulary::kDatReturn>},
    limit_key<Key::kMemlock>("memlock",
                             "memory that a process may lock, in regions and queues, such as 64K"),
    limit_key<Key::kMaxQp>("max_qp", "queue pairs"),
    limit_key<Key::kMaxCq>("max_cq", "completion queues"),
    limit_key<Key::kMaxMr>("max_mr", "memory regions"),
    limit_key<Key::kMaxPd>("max_pd", "protection domains"),
    limit_key<Key::kMaxSrq>("max_srq", "shared receive queues"),
    limit_key<Key::kMaxMw>("max_mw", "memory windows"),
    limit_key<Key::kMaxAh>("max_ah", "address handles"),
    limit_key<Key::kMaxQpWr>("max_qp_wr", "work requests in one queue"),
    limit_key<Key::kMaxCqe>("max_cqe", "entries in one completion queue"),
    limit_key<Key::kMaxSge>("max_sge", "segments in one work request"),

    {Key::kCmMessage, "message", Role::kSelector, "MESSAGES",
     "connection messages: req, rep, rtu, dreq, drep, rej, mra",
     kListCodec<CmMessage, &Selectors::cm_message, Vocabulary::kCmMessage>},
    {Key::kNode, "node", Role::kSelector, "RANGE", "the node; on the link, either end",
     kRangeCodec<&Selectors::node, kMaxNodes>},
    {Key::kFrom, "from", Role::kSelector, "RANGE", "the node that sends",
     kRangeCodec<&Selectors::from, kMaxNodes>},
    {Key::kTo, "to", Role::kSelector, "RANGE", "the node that receives",
     kRangeCodec<&Selectors::to, kMaxNodes>},
    {Key::kDevice, "device", Role::kSelector, "DEVICES",
     "which of the node's adapters, such as rxe1",
     kListCodec<Device, &Selectors::device, Vocabulary::kDevice>},
    {Key::kConn, "conn", Role::kSelector, "RANGE", "the connection, by order of creation",
     kRangeCodec<&Selectors::conn>},
    {Key::kSide, "side", Role::kSelector, "SIDE",
     "the end that acts: active (it connected) or passive",
     kWordCodec<Side, &Selectors::side, Vocabulary::kSide>},
    {Key::kOp, "op", Role::kSelector, "OPS",
     "send, write, read, atomic; on the link ack, response; in completions recv, bind",
     kListCodec<Op, &Selectors::op, Vocabulary::kOp>},
    {Key::kMessage, "message", Role::kSelector, "RANGE",
     "the message, counted along one direction of its connection",
     kRangeCodec<&Selectors::message>},
    {Key::kPacket, "packet", Role::kSelector, "RANGE",
     "the packet, counted along one direction of its connection", kRangeCodec<&Selectors::packet>},
    {Key::kAttempt, "attempt", Role::kSelector, "RANGE",
     "1 is the first sending, 2 the first retransmission", kRangeCodec<&Selectors::attempt>},

    {Key::kNth, "nth", Role::kSchedule, "RANGE", "only these matches", kNthCodec},
    {Key::kAfter, "after", Role::kSchedule, "N", "let N matches pass first",
     kCountCodec<&Schedule::after, 0>},
    {Key::kEvery, "every", Role::kSchedule, "N", "every Nth match",
     kCountCodec<&Schedule::every, 1>},
    {Key::kCount, "count", Role::kSchedule, "N", "stop after firing N times",
     kCountCodec<&Schedule::count, 1>},
    {Key::kRate, "rate", Role::kSchedule, "PERCENT",
     "this share of the matches, chosen by the seed", kRateCodec},
    {Key::kAt, "at", Role::kSchedule, "DURATION", "begin this long after the command starts",
     kAtCodec},
    {Key::kFor, "for", Role::kSchedule, "DURATION", "end this long after beginning", kForCodec},
});

}  // namespace

std::span<const KeyInfo> keys() { return kKeys; }

}  // namespace fabric::rules
