// Traces DAT's events and failed calls, and notices the provider's reports of overflow.
#include "interposer/dat/records.h"

#include <cstring>

#include "interposer/agent.h"
#include "interposer/check/graveyard.h"
#include "interposer/dat/causes.h"
#include "interposer/verbs/objects.h"
#include "shared/rules/names.h"

namespace fabric::interposer {
namespace {

using rules::Stream;
using rules::Vocabulary;

constexpr unsigned kIbDtoEvent = 0x40000;  // of the IB extensions, and laid out like any other

// 1.2 has no such field, and OFA's provider does not fill it in.
std::string_view operation_of(const Evd& evd, const Ep* ep) {
  const bool only_receives = ep != nullptr && ep->receives == &evd && ep->requests != &evd;
  return only_receives ? rules::name_of(rules::Op::kRecv) : std::string_view();
}

FABRIC_RARE void trace_transfer(const Evd& evd, const DAT_EVENT& event, bool rare) {
  const bool bind = event.event_number == DAT_RMR_BIND_COMPLETION_EVENT;
  const DAT_DTO_COMPLETION_EVENT_DATA& data = event.event_data.dto_completion_event_data;
  Ep* ep = bind ? nullptr : eps.find(data.ep_handle);
  const bool has_length = !bind && data.status == DAT_DTO_SUCCESS;
  const trace::Record record{
      .kind = trace::Kind::kCompletion,
      .name = "dat",
      .status = rules::name_of(Vocabulary::kDtoStatus, data.status),
      .op = bind ? rules::name_of(rules::Op::kBind) : operation_of(evd, ep),
      .conn = ep != nullptr ? conn_of(*ep) : 0,
      .object = handle_of(data.ep_handle),
      .value = has_length ? static_cast<std::int64_t>(transferred_length(evd.abi, event)) : 0,
      .id = data.status == DAT_DTO_SUCCESS ? 0 : data.user_cookie.as_64};
  rare ? run().trace().write(record) : run().trace().write_detail(record);
}

FABRIC_RARE void count_dat_flush(const DAT_EVENT& event) {
  const DAT_EP_HANDLE handle = event.event_data.dto_completion_event_data.ep_handle;
  Ep* ep = eps.find(handle);
  const std::uint64_t key =
      board::flush_key(run().node(), ep != nullptr ? conn_of(*ep) : 0, handle_of(handle));
  if (auto* count = run().board().flushes().at(key)) ++*count;
}

// At the usual level the trace has every failure, but only the first of a series of flushes.
void record_completion(Evd& evd, const DAT_EVENT& event) {
  const DAT_DTO_COMPLETION_STATUS status = event.event_data.dto_completion_event_data.status;
  const bool flush = status == DAT_DTO_ERR_FLUSHED;
  const bool rare =
      status != DAT_DTO_SUCCESS && !(flush && evd.flushing.load(std::memory_order_relaxed));
  if (flush) count_dat_flush(event);
  evd.flushing.store(flush, std::memory_order_relaxed);
  if (rare || run().trace().detailed()) trace_transfer(evd, event, rare);
}

// OFA's provider names the IA rather than the EVD, which could then be any that we have filled.
void note_overflow(const Evd& async, Evd* named) {
  if (named != nullptr) {
    named->lost = true;
  } else {
    async.ia->overflowed = true;
  }
  if (run().listens(rules::Point::kEvdEvent)) wake_agent();
}

FABRIC_RARE void record_event(const Evd& evd, const DAT_EVENT& event, Stream stream) {
  trace::Record record{.kind = trace::Kind::kEvent,
                       .name = rules::name_of(Vocabulary::kDatEvent, event.event_number),
                       .object = handle_of(evd.handle)};
  if (stream == Stream::kConnection) {
    record.object = handle_of(event.event_data.connect_event_data.ep_handle);
  } else if (stream == Stream::kAsync) {
    record.object = handle_of(event.event_data.asynch_error_event_data.dat_handle);
    record.value = event.event_data.asynch_error_event_data.reason;
  }
  if (Ep* ep = eps.find(record.object)) record.conn = conn_of(*ep);
  if (event.event_number == DAT_ASYNC_ERROR_EVD_OVERFLOW) {
    Evd* named = evds.find(record.object);
    if (named != nullptr) record.detail = describe(*named);
    explain_overflow(evd, named, record.object);
    note_overflow(evd, named);
  }
  if (!record.name.empty()) run().trace().write(record);
}

// OFA's provider gives no subtype, but then neither does it for an EVD that has a waiter.
bool tells_of_death(const CallInfo& call, const void* object, DAT_RETURN result,
                    const char* subtype) {
  const Evd* evd = evds.find(object);
  const bool takes = call.id == rules::call_named("dat_evd_dequeue") ||
                     call.id == rules::call_named("dat_evd_wait");
  if (evd == nullptr || !is_async(*evd) || !takes || !is(result, DAT_INVALID_STATE)) return false;
  return subtype != nullptr ? std::string_view(subtype) == "DAT_INVALID_STATE_EVD_ASYNC"
                            : evd->consumers == 0;
}

}  // namespace

std::string_view describe(const Evd& evd) {
  if (is_async(evd)) return "the async EVD";
  if ((evd.flags & DAT_EVD_DTO_FLAG) != 0) return "a DTO EVD";
  if ((evd.flags & DAT_EVD_CR_FLAG) != 0) return "a CR EVD";
  return (evd.flags & DAT_EVD_CONNECTION_FLAG) != 0 ? "a connection EVD" : "an EVD";
}

std::uint64_t transferred_length(Abi abi, const DAT_EVENT& event) {
  if (abi == Abi::kDat2) return event.event_data.dto_completion_event_data.transfered_length;
  constexpr std::size_t kOffset = 24;
  std::uint64_t length = 0;
  std::memcpy(&length, reinterpret_cast<const char*>(&event.event_data) + kOffset, sizeof length);
  return length;
}

Stream stream_of(const DAT_EVENT& event) {
  const unsigned number = event.event_number;
  if (number < DAT_CONNECTION_REQUEST_EVENT || number == kIbDtoEvent) return Stream::kDto;
  if (number == DAT_CONNECTION_REQUEST_EVENT) return Stream::kCr;
  if (number < DAT_ASYNC_ERROR_EVD_OVERFLOW) return Stream::kConnection;
  if (number < DAT_SOFTWARE_EVENT) return Stream::kAsync;
  return number == DAT_SOFTWARE_EVENT ? Stream::kSoftware : Stream::kNone;
}

std::uint32_t conn_of(Ep& ep) {
  if (const QpRecord* qp = ep.qp; qp != nullptr && ep.conn == 0) ep.conn = qp->link().number;
  return ep.conn;
}

FABRIC_RARE void record_ep_state(Handle handle) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"UNCONNECTED", "UNCONFIGURED_UNCONNECTED", "RESERVED", "UNCONFIGURED_RESERVED",
       "PASSIVE_CONNECTION_PENDING", "UNCONFIGURED_PASSIVE", "ACTIVE_CONNECTION_PENDING",
       "TENTATIVE_CONNECTION_PENDING", "UNCONFIGURED_TENTATIVE", "CONNECTED", "DISCONNECT_PENDING",
       "DISCONNECTED", "COMPLETION_PENDING"});
  // To ask takes the provider's lock, and the schedule of an exact run must not depend on --out.
  const bool wanted = run().trace().detailed() || run().settings().exact;
  if (!wanted || Lock::held_by_this_thread()) return;
  const Lock lock(Domain::kDat);
  Ep* ep = eps.find(handle);
  if (ep == nullptr || ep->freeing || ep->ia->closing || ep->ia->serial != ep->ia_serial) return;
  const Unobserved unobserved;
  DAT_EP_STATE state{};
  DAT_BOOLEAN idle[2];
  if (FABRIC_DAT(ep->ia->abi, dat_ep_get_status)(handle, &state, &idle[0], &idle[1]) !=
          DAT_SUCCESS ||
      std::exchange(ep->state, state) == state || state >= kNames.size()) {
    return;
  }
  run().trace().write_detail({.kind = trace::Kind::kState,
                              .name = "ep",
                              .status = kNames[state],
                              .conn = conn_of(*ep),
                              .object = handle_of(handle)});
}

void observe_event(Evd& evd, const DAT_EVENT& event) {
  const Stream stream = stream_of(event);
  stream == Stream::kDto ? record_completion(evd, event) : record_event(evd, event, stream);
}

void record_dat_failure(Abi abi, const CallInfo& call, const void* object, DAT_RETURN result,
                        bool forged, bool passed_on) {
  trace::Record record{.object = handle_of(object), .forged = forged, .passed_on = passed_on};
  const char* type = nullptr;
  const char* subtype = nullptr;
  if (DAT_GET_SUBTYPE(result) != 0 &&
      FABRIC_DAT(abi, dat_strerror)(result, &type, &subtype) == DAT_SUCCESS) {
    record.detail = subtype;
  } else if (const Evd* evd = evds.find(object)) {
    record.detail = describe(*evd);
  }
  if (!forged && tells_of_death(call, object, result, subtype))
    explain_dead_async(*evds.find(object));
  if (!forged && is(result, DAT_INVALID_HANDLE) && check::checking()) {
    check::is_buried(rules::name_of(call.id), object, /*of_dat=*/true);
  }
  if (Ep* ep = eps.find(object)) record.conn = conn_of(*ep);
  record_failure(call, record, DAT_GET_TYPE(result));
}

}  // namespace fabric::interposer
