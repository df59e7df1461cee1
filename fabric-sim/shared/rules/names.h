// The names of events, statuses and errors, for rules, the trace, --expect and --until.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "shared/rules/actions.h"
#include "shared/rules/site.h"

namespace fabric::rules {

enum class Vocabulary : std::uint8_t {
  kWcStatus,      // IBV_WC_RETRY_EXC_ERR
  kAsyncEvent,    // IBV_EVENT_DEVICE_FATAL
  kCmEvent,       // RDMA_CM_EVENT_REJECTED
  kErrno,         // ENOMEM
  kDatReturn,     // DAT_INVALID_STATE: the type bits, without class and subtype
  kDatEvent,      // DAT_CONNECTION_EVENT_BROKEN
  kDtoStatus,     // DAT_DTO_ERR_TRANSPORT
  kRejectReason,  // consumer (28)
  kOp,            // the rest spell this project's own enumerations
  kCmMessage,
  kStream,
  kSide,
  kDevice,
  kBackend,
};

struct Name {
  std::string_view text;
  std::uint32_t value;
};

std::span<const Name> names(Vocabulary vocabulary);

// The full name; empty if the value has none.
std::string_view name_of(Vocabulary vocabulary, std::uint32_t value);
std::string_view name_of(Op op);
std::string_view name_of(CmMessage message);
std::string_view name_of(Stream stream);
std::string_view name_of(Side side);
std::string_view name_of(Device device);
std::string_view name_of(Backend backend);

// A name without the prefix of its family: BROKEN, DEVICE_FATAL, RETRY_EXC_ERR.
std::string_view short_name(std::string_view full);

// Takes a full or a short name in any case. Throws std::invalid_argument, with the nearest name.
std::uint32_t value_of(Vocabulary vocabulary, std::string_view word);

// The full names that an EVENT of --expect or --until stands for: any event, status or error
// above. A short name may stand for several, as ESTABLISHED does. Throws like value_of().
std::vector<std::string_view> event_names(std::string_view word);

// Whether the full name reports plain success, which only a detailed trace records.
bool is_routine(std::string_view full);

}  // namespace fabric::rules
