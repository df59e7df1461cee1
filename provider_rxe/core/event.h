// An event as it waits in an EVD. The numbers are DAT's; a front lays it out for its version.
#pragma once

#include <cstdint>

#include "core/object.h"

namespace daplrxe::core {

class Srq;

enum class EventNumber : uint32_t {
  kTransferDone = 0x1,
  kBindDone = 0x1001,
  kRequest = 0x2001,
  kEstablished = 0x4001,
  kPeerRejected,
  kNonPeerRejected,
  kAcceptError,
  kDisconnected,
  kBroken,
  kTimedOut,
  kUnreachable,
  kAsyncOverflow = 0x8001,
  kAsyncCatastrophic,
  kAsyncEpBroken,
  kAsyncTimedOut,
  kAsyncInternalError,
  kSoftware = 0x10001,
};

// DAT reads the reason of an asynchronous event by the kind of object that the event names.
enum class Reason : uint32_t {
  kCatastrophic = 0,     // IA
  kOverflow = 0,         // EVD
  kTransferTimeout = 0,  // EP or SRQ
  kMemoryOther = 0,      // LMR, RMR or PZ
  kOther = 1,            // IA, EP, EVD or SRQ
  kWatermark = 2,        // EP or SRQ
};

enum class Operation : uint8_t {
  kSend,
  kWrite,
  kRead,
  kReceive,
  kReceiveInvalidate,
  kBind,
  // The IB extension's.
  kWriteImmediate = 8,
  kReceiveWriteImmediate,
  kFetchAdd,
  kCompareSwap,
  kReceiveImmediate,
};

enum class TransferStatus : uint8_t {
  kDone,
  kFlushed,
  kLocalLength,
  kLocalEp,
  kLocalProtection,
  kBadResponse,
  kRemoteAccess,
  kRemoteResponder,
  kTransport,
  kReceiverNotReady,
  kBindFailed = 11,
};

struct Event {
  EventNumber number;
  Operation operation;
  TransferStatus status;
  Weak<Object> subject;  // The EP, RMR or CR; for an asynchronous event, any object.
  uint64_t value;        // A cookie, or a request's qualifier.
  void* pointer;         // Private data, a request's service point, or a software event's.
  uint32_t length;       // Of the transfer or the private data.
  uint32_t detail;       // A Reason, immediate data, or an invalidated context.
  Weak<Srq> srq;         // Set for a receive whose buffer came from one.
};

}  // namespace daplrxe::core
