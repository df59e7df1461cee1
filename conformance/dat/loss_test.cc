// What the consumer is told when the link loses everything, and real retransmissions run out. That
// takes over a minute, so `fabric-sim conformance` gives this topic a run with fast timers.
#include "harness/suite.h"

namespace conformance {
namespace {

using Loss = Unconnected;

REQUIRED(Loss, OfEveryConnectionRequestEndsInUnreachable) {
  const Fault fault("drop-cm message=req");
  client.recv(1);
  client.connect(listener);
  client.hears(DAT_CONNECTION_EVENT_UNREACHABLE);
  if (!beyond_dat()) return;
  EXPECT_GT(fault.fired(), 1);
  client.receives.completes(1, kFlushed);
  client.connection.stays_empty();
}

OUR_CHOICE(Loss, OfEveryPacketIsATransportErrorThatBreaksOnce) {
  connect();
  const Fault fault("drop op=write");
  for (int n = 1; n <= 2; ++n) client.write(n, server.memory.remote());
  client.requests.completes(1, DAT_DTO_ERR_TRANSPORT);
  client.requests.completes(2, kFlushed);
  client.hears(kBroken);
  client.connection.stays_empty();
  EXPECT_GT(fault.fired(), 2);
}

}  // namespace
}  // namespace conformance
