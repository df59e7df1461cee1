#include "session.h"

#include <stdexcept>
#include <string>

namespace demo {

void check(DAT_RETURN result, const char* call) {
  if (result == DAT_SUCCESS) return;
  const char* type = "an unknown error";
  const char* subtype = "";
  dat_strerror(result, &type, &subtype);
  throw std::runtime_error(std::string(call) + " returned " + type);
}

Session::Session() : memory_(kMessages * kMessageSize) {
  char name[] = "fabric";
  DAT_IA_HANDLE ia = DAT_HANDLE_NULL;
  check(dat_ia_open(name, 8, &async_errors_, &ia), "dat_ia_open");
  ia_.reset(ia);

  DAT_PZ_HANDLE zone = DAT_HANDLE_NULL;
  check(dat_pz_create(ia, &zone), "dat_pz_create");

  DAT_LMR_HANDLE region = DAT_HANDLE_NULL;
  DAT_RMR_CONTEXT remote_key = 0;
  DAT_VLEN length = 0;
  DAT_VADDR address = 0;
  check(dat_lmr_create(ia, DAT_MEM_TYPE_VIRTUAL, {.for_va = memory_.data()}, memory_.size(), zone,
                       DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, &region, &memory_key_, &remote_key,
                       &length, &address),
        "dat_lmr_create");

  transfers_ = make_evd(kMessages, DAT_EVD_DTO_FLAG);
  connection_ = make_evd(4, DAT_EVD_CONNECTION_FLAG);
  DAT_EP_ATTR attributes{};
  attributes.service_type = DAT_SERVICE_TYPE_RC;
  attributes.max_message_size = kMessageSize;
  attributes.max_recv_dtos = attributes.max_request_dtos = kMessages;
  attributes.max_recv_iov = attributes.max_request_iov = 1;
  check(dat_ep_create(ia, zone, transfers_, transfers_, connection_, &attributes, &ep_),
        "dat_ep_create");
}

DAT_EVD_HANDLE Session::make_evd(int length, DAT_EVD_FLAGS streams) const {
  DAT_EVD_HANDLE evd = DAT_HANDLE_NULL;
  check(dat_evd_create(ia(), length, DAT_HANDLE_NULL, streams, &evd), "dat_evd_create");
  return evd;
}

std::span<std::uint8_t> Session::bytes(int message) {
  return std::span(memory_).subspan(message * kMessageSize, kMessageSize);
}

DAT_LMR_TRIPLET Session::segment(int message) {
  return {.virtual_address = reinterpret_cast<DAT_VADDR>(bytes(message).data()),
          .segment_length = kMessageSize,
          .lmr_context = memory_key_};
}

void Session::post_send(int message) {
  DAT_LMR_TRIPLET from = segment(message);
  check(dat_ep_post_send(ep_, 1, &from, {.as_64 = static_cast<DAT_UINT64>(message)},
                         DAT_COMPLETION_DEFAULT_FLAG),
        "dat_ep_post_send");
}

void Session::post_receive(int message) {
  DAT_LMR_TRIPLET into = segment(message);
  check(dat_ep_post_recv(ep_, 1, &into, {.as_64 = static_cast<DAT_UINT64>(message)},
                         DAT_COMPLETION_DEFAULT_FLAG),
        "dat_ep_post_recv");
}

// An EVD that overflows loses an event, so a program that never looks at the asynchronous EVD can
// wait for ever. A larger one would give that EVD a thread, or wait for both through a CNO.
DAT_EVENT Session::next_event(DAT_EVD_HANDLE evd) const {
  constexpr DAT_TIMEOUT kMicroseconds = 50'000;
  for (;;) {
    check_async_errors();
    DAT_EVENT event{};
    DAT_COUNT more = 0;
    const DAT_RETURN result = dat_evd_wait(evd, kMicroseconds, 1, &event, &more);
    if (DAT_GET_TYPE(result) == DAT_TIMEOUT_EXPIRED) continue;
    check(result, "dat_evd_wait");
    return event;
  }
}

void Session::check_async_errors() const {
  DAT_EVENT event{};
  const DAT_RETURN result = dat_evd_dequeue(async_errors_, &event);
  if (DAT_GET_TYPE(result) == DAT_QUEUE_EMPTY) return;
  check(result, "dat_evd_dequeue on the asynchronous EVD");
  throw std::runtime_error(event.event_number == DAT_ASYNC_ERROR_EVD_OVERFLOW
                               ? "an EVD overflowed"
                               : "the adapter reported an asynchronous error");
}

void Session::await(DAT_EVENT_NUMBER wanted) const {
  const DAT_EVENT_NUMBER event = next_event(connection_).event_number;
  if (event == wanted) return;
  throw std::runtime_error(event == DAT_CONNECTION_EVENT_BROKEN ? "the connection broke"
                                                                : "the connection failed");
}

}  // namespace demo
