#include "shared/rules/names.h"

#include <dat2/udat.h>
#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>

#include <array>
#include <cerrno>
#include <stdexcept>

#include "shared/rules/spelling.h"

namespace fabric::rules {
namespace {

// clang-format off
#define NAMED(constant) {#constant, constant}
constexpr auto kWcStatuses = std::to_array<Name>({
    NAMED(IBV_WC_SUCCESS), NAMED(IBV_WC_LOC_LEN_ERR), NAMED(IBV_WC_LOC_QP_OP_ERR),
    NAMED(IBV_WC_LOC_EEC_OP_ERR), NAMED(IBV_WC_LOC_PROT_ERR), NAMED(IBV_WC_WR_FLUSH_ERR),
    NAMED(IBV_WC_MW_BIND_ERR), NAMED(IBV_WC_BAD_RESP_ERR), NAMED(IBV_WC_LOC_ACCESS_ERR),
    NAMED(IBV_WC_REM_INV_REQ_ERR), NAMED(IBV_WC_REM_ACCESS_ERR), NAMED(IBV_WC_REM_OP_ERR),
    NAMED(IBV_WC_RETRY_EXC_ERR), NAMED(IBV_WC_RNR_RETRY_EXC_ERR), NAMED(IBV_WC_LOC_RDD_VIOL_ERR),
    NAMED(IBV_WC_REM_INV_RD_REQ_ERR), NAMED(IBV_WC_REM_ABORT_ERR), NAMED(IBV_WC_INV_EECN_ERR),
    NAMED(IBV_WC_INV_EEC_STATE_ERR), NAMED(IBV_WC_FATAL_ERR), NAMED(IBV_WC_RESP_TIMEOUT_ERR),
    NAMED(IBV_WC_GENERAL_ERR),
});

constexpr auto kAsyncEvents = std::to_array<Name>({
    NAMED(IBV_EVENT_CQ_ERR), NAMED(IBV_EVENT_QP_FATAL), NAMED(IBV_EVENT_QP_REQ_ERR),
    NAMED(IBV_EVENT_QP_ACCESS_ERR), NAMED(IBV_EVENT_COMM_EST), NAMED(IBV_EVENT_SQ_DRAINED),
    NAMED(IBV_EVENT_PATH_MIG), NAMED(IBV_EVENT_PATH_MIG_ERR), NAMED(IBV_EVENT_DEVICE_FATAL),
    NAMED(IBV_EVENT_PORT_ACTIVE), NAMED(IBV_EVENT_PORT_ERR), NAMED(IBV_EVENT_LID_CHANGE),
    NAMED(IBV_EVENT_PKEY_CHANGE), NAMED(IBV_EVENT_SM_CHANGE), NAMED(IBV_EVENT_SRQ_ERR),
    NAMED(IBV_EVENT_SRQ_LIMIT_REACHED), NAMED(IBV_EVENT_QP_LAST_WQE_REACHED),
    NAMED(IBV_EVENT_CLIENT_REREGISTER), NAMED(IBV_EVENT_GID_CHANGE),
});

constexpr auto kCmEvents = std::to_array<Name>({
    NAMED(RDMA_CM_EVENT_ADDR_RESOLVED), NAMED(RDMA_CM_EVENT_ADDR_ERROR),
    NAMED(RDMA_CM_EVENT_ROUTE_RESOLVED), NAMED(RDMA_CM_EVENT_ROUTE_ERROR),
    NAMED(RDMA_CM_EVENT_CONNECT_REQUEST), NAMED(RDMA_CM_EVENT_CONNECT_RESPONSE),
    NAMED(RDMA_CM_EVENT_CONNECT_ERROR), NAMED(RDMA_CM_EVENT_UNREACHABLE),
    NAMED(RDMA_CM_EVENT_REJECTED), NAMED(RDMA_CM_EVENT_ESTABLISHED),
    NAMED(RDMA_CM_EVENT_DISCONNECTED), NAMED(RDMA_CM_EVENT_DEVICE_REMOVAL),
    NAMED(RDMA_CM_EVENT_MULTICAST_JOIN), NAMED(RDMA_CM_EVENT_MULTICAST_ERROR),
    NAMED(RDMA_CM_EVENT_ADDR_CHANGE), NAMED(RDMA_CM_EVENT_TIMEWAIT_EXIT),
    // Newer than the headers that we can count on.
    {"RDMA_CM_EVENT_ADDRINFO_RESOLVED", 16}, {"RDMA_CM_EVENT_ADDRINFO_ERROR", 17},
    {"RDMA_CM_EVENT_USER", 18},
});

constexpr auto kErrnos = std::to_array<Name>({
    NAMED(EPERM), NAMED(ENOENT), NAMED(EINTR), NAMED(EIO), NAMED(ENXIO), NAMED(E2BIG), NAMED(EBADF),
    NAMED(EAGAIN), NAMED(ENOMEM), NAMED(EACCES), NAMED(EFAULT), NAMED(EBUSY), NAMED(EEXIST),
    NAMED(ENODEV), NAMED(EINVAL), NAMED(ENFILE), NAMED(EMFILE), NAMED(ENOTTY), NAMED(ENOSPC),
    NAMED(EPIPE), NAMED(ERANGE), NAMED(ENOSYS), NAMED(ENODATA), NAMED(EPROTO), NAMED(EOVERFLOW),
    NAMED(EMSGSIZE), NAMED(EPROTONOSUPPORT), NAMED(EOPNOTSUPP), NAMED(EAFNOSUPPORT),
    NAMED(EADDRINUSE), NAMED(EADDRNOTAVAIL), NAMED(ENETDOWN), NAMED(ENETUNREACH),
    NAMED(ECONNABORTED), NAMED(ECONNRESET), NAMED(ENOBUFS), NAMED(EISCONN), NAMED(ENOTCONN),
    NAMED(ETIMEDOUT), NAMED(ECONNREFUSED), NAMED(EHOSTUNREACH), NAMED(EALREADY), NAMED(ECANCELED),
});

constexpr auto kDatReturns = std::to_array<Name>({
    NAMED(DAT_ABORT), NAMED(DAT_CONN_QUAL_IN_USE), NAMED(DAT_INSUFFICIENT_RESOURCES),
    NAMED(DAT_INTERNAL_ERROR), NAMED(DAT_INVALID_HANDLE), NAMED(DAT_INVALID_PARAMETER),
    NAMED(DAT_INVALID_STATE), NAMED(DAT_LENGTH_ERROR), NAMED(DAT_MODEL_NOT_SUPPORTED),
    NAMED(DAT_PROVIDER_NOT_FOUND), NAMED(DAT_PRIVILEGES_VIOLATION), NAMED(DAT_PROTECTION_VIOLATION),
    NAMED(DAT_QUEUE_EMPTY), NAMED(DAT_QUEUE_FULL), NAMED(DAT_TIMEOUT_EXPIRED),
    NAMED(DAT_PROVIDER_ALREADY_REGISTERED), NAMED(DAT_PROVIDER_IN_USE), NAMED(DAT_INVALID_ADDRESS),
    NAMED(DAT_INTERRUPTED_CALL), NAMED(DAT_CONN_QUAL_UNAVAILABLE), NAMED(DAT_PORT_IN_USE),
    NAMED(DAT_COMM_NOT_SUPPORTED), NAMED(DAT_NOT_IMPLEMENTED),
});

constexpr auto kDatEvents = std::to_array<Name>({
    NAMED(DAT_DTO_COMPLETION_EVENT), NAMED(DAT_RMR_BIND_COMPLETION_EVENT),
    NAMED(DAT_CONNECTION_REQUEST_EVENT), NAMED(DAT_CONNECTION_EVENT_ESTABLISHED),
    NAMED(DAT_CONNECTION_EVENT_PEER_REJECTED), NAMED(DAT_CONNECTION_EVENT_NON_PEER_REJECTED),
    NAMED(DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR), NAMED(DAT_CONNECTION_EVENT_DISCONNECTED),
    NAMED(DAT_CONNECTION_EVENT_BROKEN), NAMED(DAT_CONNECTION_EVENT_TIMED_OUT),
    NAMED(DAT_CONNECTION_EVENT_UNREACHABLE), NAMED(DAT_ASYNC_ERROR_EVD_OVERFLOW),
    NAMED(DAT_ASYNC_ERROR_IA_CATASTROPHIC), NAMED(DAT_ASYNC_ERROR_EP_BROKEN),
    NAMED(DAT_ASYNC_ERROR_TIMED_OUT), NAMED(DAT_ASYNC_ERROR_PROVIDER_INTERNAL_ERROR),
    NAMED(DAT_SOFTWARE_EVENT),
});

constexpr auto kDtoStatuses = std::to_array<Name>({
    NAMED(DAT_DTO_SUCCESS), NAMED(DAT_DTO_ERR_FLUSHED), NAMED(DAT_DTO_ERR_LOCAL_LENGTH),
    NAMED(DAT_DTO_ERR_LOCAL_EP), NAMED(DAT_DTO_ERR_LOCAL_PROTECTION),
    NAMED(DAT_DTO_ERR_BAD_RESPONSE), NAMED(DAT_DTO_ERR_REMOTE_ACCESS),
    NAMED(DAT_DTO_ERR_REMOTE_RESPONDER), NAMED(DAT_DTO_ERR_TRANSPORT),
    NAMED(DAT_DTO_ERR_RECEIVER_NOT_READY), NAMED(DAT_DTO_ERR_PARTIAL_PACKET),
    NAMED(DAT_RMR_OPERATION_FAILED),
});
#undef NAMED

// The reasons of a REJ message that a program can meet, as the InfiniBand CM numbers them.
constexpr auto kRejectReasons = std::to_array<Name>({
    {"no-qp", 1}, {"no-resources", 3}, {"timeout", 4}, {"unsupported", 5}, {"no-listener", 8},
    {"stale", 10}, {"invalid-gid", 12}, {"invalid-mtu", 26}, {"consumer", 28},
});
// clang-format on

template <typename Enum>
constexpr Name spelt(std::string_view text, Enum value) {
  return {text, static_cast<std::uint32_t>(value)};
}

constexpr std::array kOps{spelt("send", Op::kSend),     spelt("recv", Op::kRecv),
                          spelt("write", Op::kWrite),   spelt("read", Op::kRead),
                          spelt("atomic", Op::kAtomic), spelt("bind", Op::kBind),
                          spelt("ack", Op::kAck),       spelt("response", Op::kResponse)};
constexpr std::array kCmMessages{spelt("req", CmMessage::kReq),   spelt("rep", CmMessage::kRep),
                                 spelt("rtu", CmMessage::kRtu),   spelt("dreq", CmMessage::kDreq),
                                 spelt("drep", CmMessage::kDrep), spelt("rej", CmMessage::kRej),
                                 spelt("mra", CmMessage::kMra)};
constexpr std::array kStreams{spelt("dto", Stream::kDto), spelt("cr", Stream::kCr),
                              spelt("connection", Stream::kConnection),
                              spelt("software", Stream::kSoftware), spelt("async", Stream::kAsync)};
constexpr std::array kSides{spelt("active", Side::kActive), spelt("passive", Side::kPassive)};
constexpr std::array kDevices{spelt("rxe0", device_at(0)), spelt("rxe1", device_at(1)),
                              spelt("rxe2", device_at(2)), spelt("rxe3", device_at(3))};
static_assert(kDevices.size() == kMaxDevices);
constexpr std::array kBackends{spelt("sim", Backend::kSim), spelt("rxe", Backend::kRxe),
                               spelt("vm", Backend::kVm), spelt("hca", Backend::kHca)};

struct Glossary {
  std::string_view kind;
  std::span<const Name> names;
};

// In the order of Vocabulary.
constexpr auto kGlossaries = std::to_array<Glossary>({
    {"completion status", kWcStatuses},
    {"async event", kAsyncEvents},
    {"rdma_cm event", kCmEvents},
    {"errno", kErrnos},
    {"DAT return type", kDatReturns},
    {"DAT event", kDatEvents},
    {"DTO status", kDtoStatuses},
    {"reject reason", kRejectReasons},
    {"operation", kOps},
    {"connection message", kCmMessages},
    {"event stream", kStreams},
    {"side", kSides},
    {"device", kDevices},
    {"back end", kBackends},
});
static_assert(kGlossaries.size() == static_cast<std::size_t>(Vocabulary::kBackend) + 1);

constexpr std::array kEventVocabularies{
    Vocabulary::kDatEvent,   Vocabulary::kDtoStatus, Vocabulary::kDatReturn, Vocabulary::kWcStatus,
    Vocabulary::kAsyncEvent, Vocabulary::kCmEvent,   Vocabulary::kErrno};

constexpr auto kFamilies = std::to_array<std::string_view>(
    {"IBV_WC_", "IBV_EVENT_", "RDMA_CM_EVENT_", "DAT_CONNECTION_EVENT_", "DAT_ASYNC_ERROR_",
     "DAT_DTO_ERR_", "DAT_"});

const Glossary& glossary(Vocabulary vocabulary) {
  return kGlossaries[static_cast<std::size_t>(vocabulary)];
}

// Every name that the word stands for; at least one.
std::vector<Name> look_up(std::string_view kind, std::span<const Vocabulary> vocabularies,
                          std::string_view word) {
  std::vector<Name> found;
  std::vector<std::string_view> known;
  for (const Vocabulary vocabulary : vocabularies) {
    for (const Name& name : names(vocabulary)) {
      const std::string_view brief = short_name(name.text);
      if (same_word(word, name.text) || same_word(word, brief)) found.push_back(name);
      known.push_back(brief);
      if (brief != name.text) known.push_back(name.text);
    }
  }
  if (found.empty()) throw std::invalid_argument(unknown_word(kind, word, known));
  return found;
}

}  // namespace

std::span<const Name> names(Vocabulary vocabulary) { return glossary(vocabulary).names; }

std::string_view name_of(Vocabulary vocabulary, std::uint32_t value) {
  for (const Name& name : names(vocabulary)) {
    if (name.value == value) return name.text;
  }
  return {};
}

std::string_view name_of(Op op) { return name_of(Vocabulary::kOp, static_cast<std::uint32_t>(op)); }
std::string_view name_of(CmMessage message) {
  return name_of(Vocabulary::kCmMessage, static_cast<std::uint32_t>(message));
}
std::string_view name_of(Stream stream) {
  return name_of(Vocabulary::kStream, static_cast<std::uint32_t>(stream));
}
std::string_view name_of(Side side) {
  return name_of(Vocabulary::kSide, static_cast<std::uint32_t>(side));
}
std::string_view name_of(Device device) {
  return name_of(Vocabulary::kDevice, static_cast<std::uint32_t>(device));
}
std::string_view name_of(Backend backend) {
  return name_of(Vocabulary::kBackend, static_cast<std::uint32_t>(backend));
}

std::string_view short_name(std::string_view full) {
  for (const std::string_view family : kFamilies) {
    if (full.starts_with(family)) return full.substr(family.size());
  }
  return full;
}

std::uint32_t value_of(Vocabulary vocabulary, std::string_view word) {
  return look_up(glossary(vocabulary).kind, {&vocabulary, 1}, word).front().value;
}

std::vector<std::string_view> event_names(std::string_view word) {
  std::vector<std::string_view> full;
  for (const Name& name : look_up("event", kEventVocabularies, word)) full.push_back(name.text);
  return full;
}

bool is_routine(std::string_view full) {
  return full.ends_with("_SUCCESS") || full.ends_with("_COMPLETION_EVENT");
}

}  // namespace fabric::rules
