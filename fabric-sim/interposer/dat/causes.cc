// A DAT_RETURN says which argument is wrong, and not how. So once a call has failed, we ask the
// provider about the objects that the call named, and compare.
#include "interposer/dat/causes.h"

#include <cstring>
#include <optional>
#include <tuple>
#include <vector>

#include "interposer/dat/records.h"
#include "interposer/inventory.h"
#include "shared/rules/names.h"
#include "shared/trace/clue.h"

namespace fabric::interposer {
namespace {

using rules::call_named;
using trace::because;
using trace::Clue;
using trace::counted;
using trace::hex;
using trace::words;

template <typename Field>
Field field_at(const void* structure, std::size_t offset) {
  Field field;
  std::memcpy(&field, static_cast<const char*>(structure) + offset, sizeof field);
  return field;
}

// An LMR's or an RMR's. In 1.2 the context comes first, and the length is wider.
struct Triplet {
  Triplet(Abi abi, std::uint64_t array, std::size_t index) {
    const bool old = abi == Abi::kDat1;
    const void* at = reinterpret_cast<const void*>(array + index * (old ? 24 : 16));
    address = field_at<std::uint64_t>(at, old ? 8 : 0);
    length = old ? field_at<std::uint64_t>(at, 16) : field_at<std::uint32_t>(at, 8);
    context = field_at<std::uint32_t>(at, old ? 0 : 12);
  }

  std::uint64_t address;
  std::uint64_t length;
  std::uint32_t context;
};

// What a DAT_EP_ATTR says. In 1.2 its two sizes are wider, which moves the counts by 12 bytes.
struct EpSizes {
  EpSizes(Abi abi, const void* attributes) {
    const bool old = abi == Abi::kDat1;
    const auto count = [&](std::size_t offset) {
      return field_at<DAT_COUNT>(attributes, offset + (old ? 12 : 0));
    };
    message = old ? field_at<std::uint64_t>(attributes, 8) : field_at<std::uint32_t>(attributes, 4);
    receives = count(offsetof(DAT_EP_ATTR, max_recv_dtos));
    requests = count(offsetof(DAT_EP_ATTR, max_request_dtos));
    receive_segments = count(offsetof(DAT_EP_ATTR, max_recv_iov));
    request_segments = count(offsetof(DAT_EP_ATTR, max_request_iov));
    reads_in = count(offsetof(DAT_EP_ATTR, max_rdma_read_in));
    reads_out = count(offsetof(DAT_EP_ATTR, max_rdma_read_out));
  }

  std::uint64_t message;
  DAT_COUNT receives, requests, receive_segments, request_segments, reads_in, reads_out;
};

// With room for what 1.2 writes, where that is longer.
template <typename Parameters>
struct Answer {
  Parameters parameters{};
  std::array<char, 64> spare{};
};

// Providers fill in every field whatever the mask, whose bits differ between the versions.
constexpr unsigned kAnyField = 1;

struct LmrFacts {
  std::uint64_t handle;
  DAT_LMR_PARAM parameters;
};

std::optional<LmrFacts> lmr_with(const Ep& ep, std::uint32_t context) {
  std::vector<std::uint64_t> handles;
  for_each_item(Lock(), Object::kLmr, [&](const Item& item) {
    if (item.owner == ep.ia_serial) handles.push_back(item.handle);
  });
  const Abi abi = ep.ia->abi;
  for (const std::uint64_t handle : handles) {
    Answer<DAT_LMR_PARAM> answer;
    if (FABRIC_DAT(abi, dat_lmr_query)(reinterpret_cast<Handle>(handle), DAT_LMR_FIELD_IA_HANDLE,
                                       &answer.parameters) != DAT_SUCCESS) {
      continue;
    }
    // 1.2 lacks va_type, and has the context in its place.
    const std::size_t offset = offsetof(DAT_LMR_PARAM, lmr_context) - (abi == Abi::kDat1 ? 4 : 0);
    if (field_at<std::uint32_t>(&answer, offset) == context)
      return LmrFacts{handle, answer.parameters};
  }
  return std::nullopt;
}

// A post that has failed, with what the provider says of its EP.
class FailedPost {
 public:
  FailedPost(const Ep& ep, rules::Call call, DatArguments arguments, const DAT_EP_PARAM& parameters)
      : ep_(ep),
        abi_(ep.ia->abi),
        receives_(call == call_named("dat_ep_post_recv")),
        reads_(call == call_named("dat_ep_post_rdma_read")),
        count_(static_cast<DAT_COUNT>(arguments.begin()[1])),
        iov_(arguments.begin()[2]),
        remote_(reads_ || call == call_named("dat_ep_post_rdma_write") ? arguments.begin()[4] : 0),
        // 1.2 lacks the member `comm`, which takes 8 bytes before these.
        pz_(field_at<Handle>(&parameters,
                             offsetof(DAT_EP_PARAM, pz_handle) - (abi_ == Abi::kDat1 ? 8 : 0))),
        sizes_(abi_,
               reinterpret_cast<const char*>(&parameters.ep_attr) - (abi_ == Abi::kDat1 ? 8 : 0)) {}

  Clue why(DAT_RETURN result) const {
    if (is(result, DAT_INSUFFICIENT_RESOURCES)) return why_no_room();
    if (is(result, DAT_LENGTH_ERROR)) return why_wrong_length();
    const bool invalid = is(result, DAT_INVALID_PARAMETER);
    const std::uint32_t argument = DAT_GET_SUBTYPE(result) - invalid_first_argument(abi_) + 1;
    const DAT_COUNT most = receives_ ? sizes_.receive_segments : sizes_.request_segments;
    if (invalid && argument == 2 && count_ > most) {
      return because("too-many-segments", "it has ", count_, " segments, and ", name(), " has ",
                     receives_ ? "max_recv_iov " : "max_request_iov ", most);
    }
    const bool about_memory = (invalid && argument == 3) || is(result, DAT_PROTECTION_VIOLATION) ||
                              is(result, DAT_PRIVILEGES_VIOLATION);
    for (DAT_COUNT i = 0; about_memory && iov_ != 0 && i < count_; ++i) {
      if (Clue clue = why_bad_segment(Triplet(abi_, iov_, i))) return clue;
    }
    return {};
  }

 private:
  std::string name() const { return "EP " + hex(handle_of(ep_.handle)); }

  Clue why_no_room() const {
    if (reads_ && sizes_.reads_out == 0)
      return because("read-depth", name(), " has max_rdma_read_out 0");
    return receives_ ? because("receive-queue-full", name(), " has max_recv_dtos ", sizes_.receives,
                               ", and that many receives have not completed")
                     : because("send-queue-full", name(), " has max_request_dtos ", sizes_.requests,
                               ", and that many requests have not completed");
  }

  Clue why_wrong_length() const {
    std::uint64_t length = 0;
    for (DAT_COUNT i = 0; iov_ != 0 && i < count_; ++i) length += Triplet(abi_, iov_, i).length;
    const std::string has = "its segments have " + counted(length, "byte");
    if (remote_ == 0) {
      return because("too-long", has, ", and ", name(), " has max_message_size ", sizes_.message);
    }
    return because("too-long", has, ", and the remote buffer has ",
                   Triplet(abi_, remote_, 0).length);
  }

  Clue why_bad_segment(const Triplet& segment) const {
    if (segment.length == 0) return {};
    const std::string context = "lmr_context " + hex(segment.context);
    const std::optional<LmrFacts> lmr = lmr_with(ep_, segment.context);
    if (!lmr) {
      return because("key-unknown", context,
                     " names no LMR of this IA: it is wrong, or its LMR was freed");
    }
    const DAT_LMR_PARAM& facts = lmr->parameters;
    const std::string it = words(context, " is LMR ", hex(lmr->handle));
    if (facts.pz_handle != pz_) return because("key-pd", it, ", in another PZ than ", name());
    const bool writes = receives_ || reads_;
    const unsigned enough =
        DAT_MEM_PRIV_LOCAL_WRITE_FLAG | (writes ? 0 : DAT_MEM_PRIV_LOCAL_READ_FLAG);
    if ((facts.mem_priv & enough) == 0) {
      return because("key-rights", it, ", without DAT_MEM_PRIV_LOCAL_", writes ? "WRITE" : "READ",
                     "_FLAG");
    }
    const std::uint64_t start = facts.registered_address;
    const std::uint64_t end = start + facts.registered_size;
    if (segment.address >= start && segment.address <= end &&
        segment.length <= end - segment.address) {
      return {};
    }
    return because(
        "key-range", it,
        trace::range_in_words(start, facts.registered_size, segment.address, segment.length));
  }

  const Ep& ep_;
  Abi abi_;
  bool receives_;
  bool reads_;
  DAT_COUNT count_;
  std::uint64_t iov_;
  std::uint64_t remote_;
  Handle pz_;
  EpSizes sizes_;
};

Clue why_not_posted(rules::Call call, DAT_RETURN result, DatArguments arguments) {
  const Ep* ep = eps.find(*arguments.begin());
  Answer<DAT_EP_PARAM> answer;
  if (ep == nullptr || FABRIC_DAT(ep->ia->abi, dat_ep_query)(ep->handle, kAnyField,
                                                             &answer.parameters) != DAT_SUCCESS) {
    return {};
  }
  return FailedPost(*ep, call, arguments, answer.parameters).why(result);
}

// The limits that we read lie alike in both versions.
std::optional<DAT_IA_ATTR> limits_of(Abi abi, std::uint64_t handle) {
  const Ia* ia = ias.find(ia_key(abi, reinterpret_cast<Handle>(handle)));
  Answer<DAT_IA_ATTR> answer;
  Handle async = nullptr;
  if (ia == nullptr ||
      FABRIC_DAT(abi, dat_ia_query)(ia->handle, &async, kAnyField, &answer.parameters, 0,
                                    nullptr) != DAT_SUCCESS) {
    return std::nullopt;
  }
  return answer.parameters;
}

struct Bound {
  const char* name;
  DAT_COUNT value;
  const char* limit;
  DAT_COUNT most;
};

Clue why_beyond(std::initializer_list<Bound> bounds) {
  for (const Bound& bound : bounds) {
    if (bound.value <= bound.most) continue;
    return because("over-limit", bound.name, " is ", bound.value, ", and the IA's ", bound.limit,
                   " is ", bound.most);
  }
  return {};
}

Clue why_no_ep(Abi abi, std::uint64_t ia, std::uint64_t attributes) {
  const std::optional<DAT_IA_ATTR> limits = limits_of(abi, ia);
  if (!limits || attributes == 0) return {};
  const EpSizes sizes(abi, reinterpret_cast<const void*>(attributes));
  const DAT_COUNT segments = limits->max_iov_segments_per_dto;
  return why_beyond(
      {{"max_recv_dtos", sizes.receives, "max_dto_per_ep", limits->max_dto_per_ep},
       {"max_request_dtos", sizes.requests, "max_dto_per_ep", limits->max_dto_per_ep},
       {"max_recv_iov", sizes.receive_segments, "max_iov_segments_per_dto", segments},
       {"max_request_iov", sizes.request_segments, "max_iov_segments_per_dto", segments},
       {"max_rdma_read_in", sizes.reads_in, "max_rdma_read_per_ep_in",
        limits->max_rdma_read_per_ep_in},
       {"max_rdma_read_out", sizes.reads_out, "max_rdma_read_per_ep_out",
        limits->max_rdma_read_per_ep_out}});
}

Clue why_srq_is_full(Abi abi, std::uint64_t srq) {
  Answer<DAT_SRQ_PARAM> answer;
  if (FABRIC_DAT(abi, dat_srq_query)(reinterpret_cast<Handle>(srq), DAT_SRQ_FIELD_MAX_RECV_DTO,
                                     &answer.parameters) != DAT_SUCCESS) {
    return {};
  }
  return because("receive-queue-full", "SRQ ", hex(srq), " has max_recv_dtos ",
                 answer.parameters.max_recv_dtos, ", and that many receives have not completed");
}

Clue why_dat_failed(Abi abi, rules::Call call, DAT_RETURN result, DatArguments arguments) {
  const auto argument = [&](std::size_t index) { return arguments.begin()[index]; };
  if (call == call_named("dat_ep_post_send") || call == call_named("dat_ep_post_recv") ||
      call == call_named("dat_ep_post_rdma_read") || call == call_named("dat_ep_post_rdma_write") ||
      call == call_named("dat_ep_post_send_with_invalidate")) {
    return why_not_posted(call, result, arguments);
  }
  if (call == call_named("dat_srq_post_recv") && is(result, DAT_INSUFFICIENT_RESOURCES)) {
    return why_srq_is_full(abi, argument(0));
  }
  if (!is(result, DAT_INVALID_PARAMETER)) return {};
  if (call == call_named("dat_ep_create")) return why_no_ep(abi, argument(0), argument(5));
  if (call == call_named("dat_ep_create_with_srq")) return why_no_ep(abi, argument(0), argument(6));
  const auto limits =
      call == call_named("dat_evd_create") ? limits_of(abi, argument(0)) : std::nullopt;
  if (!limits) return {};
  return why_beyond({{"evd_min_qlen", static_cast<DAT_COUNT>(argument(1)), "max_evd_qlen",
                      limits->max_evd_qlen}});
}

// " has room for 8 events", if the provider will say.
std::string room_of(const Evd& evd) {
  DAT_EVD_PARAM parameters{};
  if (FABRIC_DAT(evd.abi, dat_evd_query)(evd.handle, DAT_EVD_FIELD_ALL, &parameters) !=
      DAT_SUCCESS) {
    return " was full";
  }
  return " has room for " +
         counted(evd.clamped_from != 0 ? evd.clamped_from : parameters.evd_qlen, "event");
}

Clue why_overflowed(const Evd& evd, board::RuleId rule) {
  return {"evd-overflow",
          words(describe(evd), " of node ", run().node(), " (", hex(handle_of(evd.handle)), ")",
                room_of(evd), ", and ",
                rule != 0 ? "a rule had filled it"
                          : trace::process_named(getpid()) + " had stopped taking them"),
          rule};
}

}  // namespace

void explain_dat_failure(Abi abi, rules::Call call, DAT_RETURN result, DatArguments arguments) {
  if (current_run() == nullptr || InsideRegistry::active() || Unobserved::active()) return;
  // A program may spin on a full queue.
  using Failure = std::tuple<rules::Call, DAT_RETURN, std::uint64_t>;
  static constinit thread_local Failure last{};
  const Failure failure{call, result, *arguments.begin()};
  if (std::exchange(last, failure) == failure) return;
  const InsideRegistry unseen;
  if (const Clue clue = why_dat_failed(abi, call, result, arguments)) {
    trace::explain_call(run().trace(), clue,
                        rules::name_of(rules::Vocabulary::kDatReturn, DAT_GET_TYPE(result)));
  }
}

void explain_overflow(const Evd& async, const Evd* named, std::uint64_t object) {
  const Lock lock(Domain::kDat);
  board::RuleId earlier = 0;  // its reports may outlast it
  if (named == nullptr) {     // OFA's provider names the IA
    evds.for_each([&](const Evd& evd) {
      if (evd.ia != async.ia || evd.doomed_by == 0) return;
      earlier = evd.doomed_by;
      if (evd.doom != Evd::Doom::kNone) named = &evd;
    });
  }
  const Clue clue =
      named != nullptr
          ? why_overflowed(*named, named->doom != Evd::Doom::kNone ? named->doomed_by : 0)
          : Clue{"evd-overflow",
                 words("an EVD of ", trace::process_named(getpid()), " on node ", run().node(),
                       " was full; its provider does not say which",
                       earlier != 0 ? ", and a rule had filled one before" : ""),
                 earlier};
  run().trace().write({.kind = trace::Kind::kClue,
                       .name = trace::about::kQueue,
                       .status = "DAT_ASYNC_ERROR_EVD_OVERFLOW",
                       .object = object,
                       .rule = clue.rule,
                       .detail = clue.why,
                       .cause = clue.code.text()});
}

void explain_dead_async(const Evd& async) {
  const Lock lock(Domain::kDat);
  board::RuleId rule = 0;
  evds.for_each([&](const Evd& evd) {
    const bool ruled = async.filled || async.ia->async_dead;
    if (ruled && evd.ia == async.ia && evd.doomed_by != 0) rule = evd.doomed_by;
  });
  Clue clue = why_overflowed(async, rule);
  clue.why += ": an overflow of that one is catastrophic";
  trace::explain_call(run().trace(), clue, "DAT_INVALID_STATE");
}

}  // namespace fabric::interposer
