// The IB extension: atomics, immediate data, counters, and opening an IA only to query it.
//
// Argument positions count as in dat_extension_op, where the operation is the second.
#include <cinttypes>
#include <cstdio>

#include "core/ep.h"
#include "front/calls.h"
#include "front/provider.h"

namespace daplrxe::front {
namespace {

using core::Operation;

static_assert(static_cast<int>(core::IaCounter::kAsyncCqError) == DCNT_IA_ASYNC_CQ_ERROR);
static_assert(static_cast<int>(core::IaCounter::kEnd) == DCNT_IA_ALL_COUNTERS);
static_assert(static_cast<int>(core::EpCounter::kReceiveWriteImmediate) == DCNT_EP_RECV_RDMA_IMM);
static_assert(static_cast<int>(core::EpCounter::kEnd) == DCNT_EP_ALL_COUNTERS);
static_assert(static_cast<int>(core::EvdCounter::kEnd) == DCNT_EVD_ALL_COUNTERS);

class Arguments {
 public:
  explicit Arguments(va_list list) { va_copy(list_, list); }
  Arguments(const Arguments&) = delete;
  ~Arguments() { va_end(list_); }

  template <class T>
  T next() {
    return va_arg(list_, T);
  }

 private:
  va_list list_;
};

DAT_RETURN post_atomic(DAT_EP_HANDLE handle, Operation operation, Arguments& arguments) {
  const bool swaps = operation == Operation::kCompareSwap;
  core::Request request{.operation = operation, .operand = arguments.next<DAT_UINT64>()};
  if (swaps) request.swap = arguments.next<DAT_UINT64>();
  const auto* local = arguments.next<DAT_LMR_TRIPLET*>();
  request.cookie = arguments.next<DAT_DTO_COOKIE>().as_64;
  const auto* remote = arguments.next<DAT_RMR_TRIPLET*>();
  request.flags = arguments.next<unsigned>();
  const int first = swaps ? 5 : 4;
  request.positions = {.count = first, .local = first, .remote = first + 2, .flags = first + 3};
  return post_remote(handle, 1, local, remote, request);
}

DAT_RETURN post_write_immediate(DAT_EP_HANDLE handle, Arguments& arguments) {
  core::Request request{.operation = Operation::kWriteImmediate,
                        .positions = {.count = 3, .local = 4, .remote = 6, .flags = 8}};
  const auto count = arguments.next<DAT_COUNT>();
  const auto* local = arguments.next<DAT_LMR_TRIPLET*>();
  request.cookie = arguments.next<DAT_DTO_COOKIE>().as_64;
  const auto* remote = arguments.next<DAT_RMR_TRIPLET*>();
  request.immediate = arguments.next<DAT_UINT32>();
  request.flags = arguments.next<unsigned>();
  return post_remote(handle, count, local, remote, request);
}

using Named = std::pair<int, const char*>;
constexpr Named kIaCounterNames[] = {
#include "dat_ia_counters.inc"
};
constexpr Named kEpCounterNames[] = {
#include "dat_ep_counters.inc"
};
constexpr Named kEvdCounterNames[] = {
#include "dat_evd_counters.inc"
};

struct CounterSet {
  std::span<uint64_t> values;
  std::span<const Named> names;
};

CounterSet counters_of(Object& object) {
  switch (object.kind()) {
    case Kind::kIa: return {object.ia().counters().values(), kIaCounterNames};
    case Kind::kEp: return {static_cast<core::Ep&>(object).counters().values(), kEpCounterNames};
    case Kind::kEvd: return {static_cast<core::Evd&>(object).counters().values(), kEvdCounterNames};
    default: throw bad_handle(Subtype::kFirstHandle);
  }
}

// Calls `visit` with the number and value of one counter or, for the number past the last, of each.
template <class Visit>
void read_counters(Object& object, int which, bool resets, Visit visit) {
  const std::span<uint64_t> values = counters_of(object).values;
  const auto count = static_cast<int>(values.size());
  if (which < 0 || which > count) throw bad_argument(3);
  for (int number = 0; number < count; ++number) {
    if (which != number && which != count) continue;
    visit(number, values[number]);
    if (resets) values[number] = 0;
  }
}

DAT_RETURN query_counters(DAT_HANDLE handle, Arguments& arguments) {
  const auto which = arguments.next<int>();
  auto* results = arguments.next<DAT_UINT64*>();
  const bool resets = arguments.next<int>() != 0;
  return with<Object>(handle, std::nullopt, [&](Object& object) {
    if (results == nullptr) throw bad_argument(4);
    read_counters(object, which, resets,
                  [&](int number, uint64_t value) { results[number] = value; });
  });
}

DAT_RETURN print_counters(DAT_HANDLE handle, Arguments& arguments) {
  const auto which = arguments.next<int>();
  const bool resets = arguments.next<int>() != 0;
  return with<Object>(handle, std::nullopt, [&](Object& object) {
    const CounterSet set = counters_of(object);
    read_counters(object, which, resets, [&](int number, uint64_t value) {
      if (value != 0) std::printf("%s = %" PRIu64 "\n", set.names[number].second, value);
    });
  });
}

// Ours always run. The link and diagnostic sets are files of particular hardware.
DAT_RETURN start_or_stop_counters(DAT_IA_HANDLE handle, Arguments& arguments) {
  const auto type = arguments.next<unsigned>();
  return with<core::Ia>(handle, [&](core::Ia&) {
    if (type > DCNT_IA_DIAG) return bad_argument(3);
    return type == DCNT_IA_CM ? kSuccess : kNotSupported;
  });
}

// libdat2 passes the name where the handle would be, and has taken it from the arguments.
DAT_RETURN open_query(const char* name, Arguments& arguments) {
  auto* result = arguments.next<DAT_IA_HANDLE*>();
  const auto ia_mask = arguments.next<DAT_IA_ATTR_MASK>();
  auto* ia_attributes = arguments.next<DAT_IA_ATTR*>();
  const auto provider_mask = arguments.next<DAT_PROVIDER_ATTR_MASK>();
  auto* provider_attributes = arguments.next<DAT_PROVIDER_ATTR*>();

  DAT_EVD_HANDLE async_evd = DAT_HANDLE_NULL;
  DAT_RETURN code = Provider::open(name, false, 1, &async_evd, result);
  if (code != DAT_SUCCESS) return code;
  code = ia_query(*result, nullptr, ia_mask, ia_attributes, provider_mask, provider_attributes);
  if (code != DAT_SUCCESS) ia_close(std::exchange(*result, nullptr), DAT_CLOSE_ABRUPT_FLAG);
  return code;
}

}  // namespace

DAT_RETURN extended_operation(DAT_HANDLE handle, DAT_EXTENDED_OP operation, va_list list) {
  Arguments arguments(list);
  switch (operation) {
    case DAT_IB_FETCH_AND_ADD_OP: return post_atomic(handle, Operation::kFetchAdd, arguments);
    case DAT_IB_CMP_AND_SWAP_OP: return post_atomic(handle, Operation::kCompareSwap, arguments);
    case DAT_IB_RDMA_WRITE_IMMED_OP: return post_write_immediate(handle, arguments);
    case DAT_IB_QUERY_COUNTERS_OP: return query_counters(handle, arguments);
    case DAT_IB_PRINT_COUNTERS_OP: return print_counters(handle, arguments);
    case DAT_IB_START_COUNTERS_OP:
    case DAT_IB_STOP_COUNTERS_OP: return start_or_stop_counters(handle, arguments);
    case DAT_IB_OPEN_QUERY_OP: return open_query(static_cast<const char*>(handle), arguments);
    case DAT_IB_CLOSE_QUERY_OP: return ia_close(handle, DAT_CLOSE_ABRUPT_FLAG);
    default: break;
  }
  // Datagrams and collectives need other transports than reliable connections.
  const bool defined = operation >= 0 && operation <= DAT_IB_UD_AH_FREE_OP;
  return with<Object>(handle, std::nullopt, [&](Object&) {
    return defined ? kNotSupported : Status{core::Type::kNotImplemented};
  });
}

}  // namespace daplrxe::front
