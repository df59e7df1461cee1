// The outcome of a call. The numbers are those of DAT 2.0; each front checks or converts them.
//
// Calls on the data path return a Status. All others throw it, or a verbs::Error.
#pragma once

#include <cstdint>

#include "verbs/owned.h"

namespace daplrxe::core {

enum class Type : uint16_t {
  kSuccess,
  kAbort,
  kQualifierInUse,
  kInsufficientResources,
  kInternalError,
  kInvalidHandle,
  kInvalidParameter,
  kInvalidState,
  kLengthError,
  kModelNotSupported,
  kProviderNotFound,
  kPrivilegesViolation,
  kProtectionViolation,
  kQueueEmpty,
  kQueueFull,
  kTimeoutExpired,
  kInvalidAddress = 0x12,
  kInterruptedCall,
  kQualifierUnavailable,
  kPortInUse = 0x16,
  kCommNotSupported,
  kNotImplemented = 0x3FFF,
};

enum class Subtype : uint16_t {
  kNone,
  kInterrupted,

  kMemory,
  kDevice,
  kTransportEndpoint,
  kTransportEvd,
  kProtectionDomain,
  kMemoryRegion,
  kErrorHandler,
  kCredits,
  kSharedQueue,

  kIa,
  kEp,
  kLmr,
  kRmr,
  kPz,
  kPsp,
  kRsp,
  kCr,
  kCno,
  kCrEvd,
  kRequestEvd,
  kReceiveEvd,
  kConnectEvd,
  kAsyncEvd,
  kSrq,
  kCsp,
  kFirstHandle,
  kSecondHandle,

  kFirstArgument = 37,

  kEpUnconnected = 47,
  kEpActivePending,
  kEpPassivePending,
  kEpTentativePending,
  kEpConnected,
  kEpDisconnected,
  kEpReserved,
  kEpCompletionPending,
  kEpDisconnectPending,
  kEpNotReady = 57,
  kEpReceivesPosted,
  kEpPz,
  kEpRequestEvd,
  kEpReceiveEvd,
  kEpConnectEvd,
  kEpUnconfigured,
  kEpUnconfiguredReserved,
  kEpUnconfiguredPassive,
  kEpUnconfiguredTentative,
  kCnoInUse,
  kCnoDead,
  kEvdOpen,
  kEvdUnwaitable = 73,
  kEvdInUse,
  kEvdConfigNotify,
  kEvdConfigSolicited,
  kEvdConfigThreshold,
  kEvdWaiter,
  kEvdAsync,
  kIaInUse,
  kLmrInUse,
  kLmrFree,
  kPzInUse,
  kSrqOperational = 85,
  kSrqError,
  kSrqInUse,
  kSrqShutdown,

  kPrivilegesRead,
  kPrivilegesWrite,
  kPrivilegesRdmaRead,
  kPrivilegesRdmaWrite,
  kProtectionRead,
  kProtectionWrite,
  kProtectionRdmaRead,
  kProtectionRdmaWrite,

  kAddressUnsupported,
  kAddressUnreachable,
  kAddressMalformed,
  kNameNotRegistered,
};

struct [[nodiscard]] Status {
  Type type = Type::kSuccess;
  Subtype subtype = Subtype::kNone;

  bool failed() const { return type != Type::kSuccess; }
};

constexpr Status kSuccess{};
constexpr Status kNotSupported{Type::kModelNotSupported};

// Arguments count from 1.
constexpr Status bad_argument(int position) {
  return {Type::kInvalidParameter,
          static_cast<Subtype>(static_cast<int>(Subtype::kFirstArgument) + position - 1)};
}
constexpr Status bad_handle(Subtype which) { return {Type::kInvalidHandle, which}; }
constexpr Status bad_state(Subtype which) { return {Type::kInvalidState, which}; }
constexpr Status bad_address(Subtype why) { return {Type::kInvalidAddress, why}; }
constexpr Status out_of(Subtype what) { return {Type::kInsufficientResources, what}; }

Status status_of(const verbs::Error& error);

// For the errno value of a call that failed to post work.
inline Status status_of_post(int code) { return status_of({"post", code}); }

}  // namespace daplrxe::core
