#include "command/causes/meanings.h"

#include <fmt/core.h>

#include <optional>

#include "shared/trace/clue.h"

namespace fabric::causes {
namespace {

struct Meaning {
  std::string_view name;
  trace::Code code;
  std::string_view why;
  std::optional<std::int64_t> value = {};
};

// The first that fits. Where the code is unknown, the sentence can only list what to look for.
// clang-format off
constexpr auto kMeanings = std::to_array<Meaning>({
    {"IBV_WC_RNR_RETRY_EXC_ERR", "no-receive", "the other end had no receive posted"},
    {"IBV_WC_RETRY_EXC_ERR", "unknown", "no answer came: packets were lost, or the other QP is gone, not ready, or set up for another"},
    {"IBV_WC_REM_ACCESS_ERR", "unknown", "the other end refused the rkey, its rights or its range"},
    {"IBV_WC_REM_INV_REQ_ERR", "unknown", "the other end refused it: for a short receive, a right that its QP lacks, its path MTU or its read depth"},
    {"IBV_WC_REM_OP_ERR", "unknown", "the receive at the other end was too short, or had a bad lkey"},
    {"IBV_WC_LOC_PROT_ERR", "unknown", "an lkey, its rights or its range was refused"},
    {"IBV_WC_LOC_LEN_ERR", "unknown", "the message was too long for its receive, or for the QP"},
    {"IBV_WC_WR_FLUSH_ERR", "unknown", "the device had put the QP in ERR, and did not say why"},
    {"IBV_EVENT_QP_ACCESS_ERR", "unknown", "it refused a request's rkey, its rights or its range"},
    {"IBV_EVENT_CQ_ERR", "cq-overrun", "it had no room for a completion"},
    {"IBV_EVENT_PORT_ERR", "port-down", "the link went down"},
    {"IBV_EVENT_DEVICE_FATAL", "device-lost", "the device failed"},
    {"RDMA_CM_EVENT_DEVICE_REMOVAL", "device-lost", "the device was removed"},
    {"RDMA_CM_EVENT_REJECTED", "no-listener", "nothing listened on that address and port", 8},
    {"RDMA_CM_EVENT_REJECTED", "stale-connection", "one end still had an earlier connection to the other's QP number", 10},
    {"RDMA_CM_EVENT_REJECTED", "rejected", "the other end had given up on the connection", 4},
    {"RDMA_CM_EVENT_REJECTED", "rejected", "the other end no longer knew the connection", 6},
    {"RDMA_CM_EVENT_REJECTED", "rejected", "the other end rejected the connection"},
    {"RDMA_CM_EVENT_UNREACHABLE", "no-listener", "nothing listened on that address and port", 1},
    {"RDMA_CM_EVENT_UNREACHABLE", "rejected", "the other end rejected the lookup", 2},
    {"RDMA_CM_EVENT_UNREACHABLE", "no-answer", "the other end never answered"},
    {"RDMA_CM_EVENT_DISCONNECTED", "no-answer", "the other end never answered the disconnect"},
    {"RDMA_CM_EVENT_ADDR_ERROR", "bad-address", "nothing answered at that address"},
    {"DAT_CONNECTION_EVENT_TIMED_OUT", "no-answer", "the other end had not accepted within the timeout of the connect"},
    {"DAT_CONNECTION_EVENT_UNREACHABLE", "no-answer", "the other end could not be reached"},
    {"DAT_CONNECTION_EVENT_PEER_REJECTED", "rejected", "the other end called dat_cr_reject"},
    {"DAT_DTO_ERR_FLUSHED", "disconnected", "the EP was no longer connected"},
    {"DAT_CONN_QUAL_IN_USE", "address-in-use", "another service point has that qualifier"},
    {"DAT_QUEUE_FULL", "evd-overflow", "the EVD has no room for another event"},
    {"DAT_PROVIDER_NOT_FOUND", "bad-argument", "dat.conf has no such IA for this version of DAT"},
    {"DAT_INVALID_HANDLE", "bad-handle", "a handle is null, has been freed, or is of the wrong kind"},
    {"DAT_INVALID_ADDRESS", "bad-address", "the address is malformed, or of a family that the IA lacks"},
    {"DAT_PROTECTION_VIOLATION", "key-pd", "the objects that it names are not all in one PZ"},
    {"DAT_PRIVILEGES_VIOLATION", "key-rights", "the LMR lacks a privilege that it needs"},
    {"DAT_MODEL_NOT_SUPPORTED", "unsupported", "the provider lacks something that it asks for"},
    {"DAT_NOT_IMPLEMENTED", "unsupported", "the provider lacks the call"},
    {"EADDRINUSE", "address-in-use", "another id has that address and port"},
});
// clang-format on

// A DAT_RETURN has a subtype, such as DAT_INVALID_STATE_EP_UNCONNECTED or DAT_INVALID_ARG3.
std::optional<Reason> meaning_of_subtype(std::string_view subtype) {
  constexpr std::string_view kArgument = "DAT_INVALID_ARG";
  constexpr std::string_view kState = "DAT_INVALID_STATE_";
  if (subtype.starts_with(kArgument)) {
    return Reason{"bad-argument",
                  fmt::format("argument {} is not valid", subtype.substr(kArgument.size()))};
  }
  if (!subtype.starts_with(kState)) return std::nullopt;
  subtype.remove_prefix(kState.size());
  const std::string_view object = subtype.substr(0, subtype.find('_'));
  if (subtype.ends_with("_IN_USE")) {
    return Reason{"in-use", fmt::format("the {} is still in use", object)};
  }
  return Reason{"wrong-state", fmt::format("the state of the {} does not allow it ({})", object,
                                           subtype.substr(subtype.find('_') + 1))};
}

}  // namespace

const std::string& error_name(const trace::Entry& error) {
  return error.kind == trace::Kind::kEvent ? error.name : error.status;
}

Reason meaning_of(const trace::Entry& error) {
  if (error.kind == trace::Kind::kCall) {
    if (auto reason = meaning_of_subtype(error.detail)) return *reason;
  }
  for (const Meaning& meaning : kMeanings) {
    if (meaning.name == error_name(error) && meaning.value.value_or(error.value) == error.value) {
      return {std::string(meaning.code.text()), std::string(meaning.why)};
    }
  }
  return {};
}

}  // namespace fabric::causes
