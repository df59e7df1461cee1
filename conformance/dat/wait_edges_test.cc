// Rare meetings of waiters, agents and pollers.
#include "harness/suite.h"

namespace conformance {
namespace {

using Edge = Unconnected;
using ConnectedEdge = Connected;

OUR_CHOICE(Edge, ShrinkingBelowAWaitersThresholdIsRefused) {
  const Evd evd = ia.new_evd();
  const Sleeper waiter([&] { wait_for_ever(evd, 2); });
  dat::evd_resize(evd, 1).gives(DAT_INVALID_STATE);
  dat::evd_resize(evd, 2);
  evd.post(1);
  evd.post(2);
}

OUR_CHOICE(Edge, AnAgentCannotCloseItsIa) {
  static std::atomic<bool> refused;
  const auto close = [](void* handle, DAT_EVD_HANDLE evd) {
    if (evd) refused = dat::ia_close(handle, DAT_CLOSE_ABRUPT_FLAG).type() == DAT_INVALID_STATE;
  };
  ia.new_evd(DAT_EVD_SOFTWARE_FLAG, 4, ia.new_cno({ia.handle, close})).post(1);
  eventually([] { return refused.load(); });
}

REQUIRED(ConnectedEdge, TwoThreadsMayWaitForCompletionsOfOneIa) {
  client.recv(1);
  server.recv(2);
  Sleeper first([&] { client.requests.completes(3); });
  const Sleeper second([&] { client.receives.completes(1); });
  client.send(3);
  first.wakes();
  server.send(4);
}

REQUIRED(ConnectedEdge, ABusyEndpointIsHeardAmongManyCompletionQueues) {
  const DAT_COUNT deep = std::min(ia.attr.max_dto_per_ep, 2000);
  client = Ep(ia, {.attributes = with(&DAT_EP_ATTR::max_recv_dtos, deep)});
  server = Ep(server_ia);
  connect();
  DAT_EVENT event{};
  for (int poll = 0; poll < 5000; ++poll) {
    dat::evd_dequeue(client.receives, &event).gives(DAT_QUEUE_EMPTY);
  }
  client.recv(1);
  server.send(2);
  eventually([&] { return dat::evd_dequeue(client.receives, &event).type() == DAT_SUCCESS; });
}

}  // namespace
}  // namespace conformance
