// Completion flags: which transfers give an event, and which events wake a waiter.
#include "harness/suite.h"

namespace conformance {
namespace {

struct Flags : Unconnected {
  void connect_with(DAT_COMPLETION_FLAGS client_requests, DAT_COMPLETION_FLAGS server_receives) {
    ia.needs_notification_flags();
    client = Ep(ia, {with(&DAT_EP_ATTR::request_completion_flags, client_requests)});
    server = Ep(server_ia, {with(&DAT_EP_ATTR::recv_completion_flags, server_receives)});
    connect();
  }

  static int mode_of(const Evd& evd) {
    return evd.query().evd_state & DAT_EVD_STATE_CONFIG_THRESHOLD;
  }
};

constexpr auto kSuppress = DAT_COMPLETION_SUPPRESS_FLAG;
constexpr auto kUnsignalled = DAT_COMPLETION_UNSIGNALLED_FLAG;
constexpr auto kSolicited = DAT_COMPLETION_SOLICITED_WAIT_FLAG;

REQUIRED(Flags, ASuppressedSuccessGivesNoEvent) {
  connect();
  server.recv(1);
  client.send(2, kSuppress);
  client.write(3, server.memory.remote(64), {client.memory.local()}, kSuppress);
  client.read(4, server.memory.remote(64), {client.memory.local(64)}, kSuppress);
  client.write(5, server.memory.remote(128));
  client.requests.completes(5);
  server.receives.completes(1);
}

// On iWARP a write has succeeded before the peer can refuse it.
void post_what_fails(const Pair& pair, DAT_COMPLETION_FLAGS flags) {
  const DAT_RMR_TRIPLET beyond = pair.server.memory.remote(4090);
  const Segments local{pair.client.memory.local()};
  on_iwarp() ? pair.client.read(1, beyond, local, flags)
             : pair.client.write(1, beyond, local, flags);
}

REQUIRED(Flags, ASuppressedFailureStillGivesOne) {
  connect();
  post_what_fails(*this, kSuppress);
  client.is_refused(1);
}

OUR_CHOICE(Flags, SuppressedRequestsGiveTheirQueueSlotsBack) {
  connect();
  for (int n = 0; n < 100; ++n) {
    const bool signalled = n % 10 == 9;
    client.write(n, server.memory.remote(), {client.memory.local()},
                 signalled ? kNoFlags : kSuppress);
    if (signalled) client.requests.completes(n);
  }
}

REQUIRED(Flags, AGracefulDisconnectDrainsSuppressedRequestsToo) {
  connect();
  client.write(1, server.memory.remote(), {client.memory.local()}, kSuppress);
  client.disconnect(DAT_CLOSE_GRACEFUL_FLAG);
  client.hears(kDisconnected);
  client.requests.stays_empty();
  EXPECT_EQ(server.memory.bytes(), client.memory.bytes());
}

OUR_CHOICE(Flags, ARequestThatFailsInAGracefulDisconnectBreaksTheConnection) {
  connect();
  post_what_fails(*this, kSuppress);
  client.disconnect(DAT_CLOSE_GRACEFUL_FLAG);
  client.hears(kBroken);
}

OUR_CHOICE(Flags, ReceivesTakeNeitherSuppressNorFence) {
  server.recv(1, kSuppress).gives(bad_argument(5));
  server.recv(1, DAT_COMPLETION_BARRIER_FENCE_FLAG).gives(bad_argument(5));
}

REQUIRED(Flags, AFencedSendCarriesWhatAnEarlierReadFetched) {
  connect();
  server.recv(1, {server.memory.local(64)});
  client.read(2, server.memory.remote());
  client.send(3, DAT_COMPLETION_BARRIER_FENCE_FLAG);
  server.receives.completes(1);
  EXPECT_EQ(server.memory.bytes(64), server.memory.bytes(0));
}

OPTIONAL(Flags, AnUnsignalledRequestIsQueuedButWakesNobody) {
  connect_with(kUnsignalled, kNoFlags);
  Sleeper waiter([&] { client.requests.completes(1); });
  client.write(1, server.memory.remote(), {client.memory.local()}, kUnsignalled);
  waiter.sleeps_on();
  client.write(2, server.memory.remote());
  waiter.wakes();
  client.requests.completes(2);
}

OPTIONAL(Flags, AnUnsignalledReceiveIsQueuedButWakesNobody) {
  connect_with(kNoFlags, kUnsignalled);
  server.recv(1, kUnsignalled);
  server.recv(2);
  Sleeper waiter([&] { server.receives.completes(1); });
  client.send(3);
  client.requests.completes(3);
  waiter.sleeps_on();
  client.send(4);
  waiter.wakes();
  server.receives.completes(2);
}

OUR_CHOICE(Flags, AnUnsignalledFailureWakes) {
  connect_with(kUnsignalled, kNoFlags);
  const Sleeper waiter([&] { client.is_refused(1); });
  post_what_fails(*this, kUnsignalled);
}

OPTIONAL(Flags, OnlyASolicitedMessageWakesASolicitedWait) {
  connect_with(kNoFlags, kSolicited);
  server.recv(1);
  server.recv(2);
  Sleeper waiter([&] { server.receives.completes(1); });
  client.send(3);
  client.requests.completes(3);
  waiter.sleeps_on();
  client.send(4, kSolicited);
  waiter.wakes();
  server.receives.completes(2);
}

OPTIONAL(Flags, ConsumerControlledNotificationForcesAThresholdOfOne) {
  connect_with(kUnsignalled, kSolicited);
  EXPECT_EQ(mode_of(client.requests), DAT_EVD_STATE_CONFIG_NOTIFY);
  EXPECT_EQ(mode_of(server.receives), DAT_EVD_STATE_CONFIG_SOLICITED);
  wait_for_ever(client.requests, 2).gives(bad_state(DAT_INVALID_STATE_EVD_CONFIG_NOTIFY));
  wait_for_ever(server.receives, 2).gives(bad_state(DAT_INVALID_STATE_EVD_CONFIG_SOLICITED));
}

OPTIONAL(Flags, InThresholdModeTheWaitDecides) {
  connect_with(kNoFlags, DAT_COMPLETION_EVD_THRESHOLD_FLAG);
  EXPECT_EQ(mode_of(server.receives), DAT_EVD_STATE_CONFIG_THRESHOLD);
  for (int n = 1; n <= 3; ++n) server.recv(n);
  Sleeper waiter([&] { wait_for_ever(server.receives, 3); });
  client.send(1);
  client.send(2);
  client.requests.fills_to(2);
  waiter.sleeps_on();
  client.send(3);
  waiter.wakes();
  server.receives.completes(2);
}

OPTIONAL(Flags, StreamsThatShareAnEvdMustShareAMode) {
  ia.needs_notification_flags();
  const auto refused = [&](DAT_COMPLETION_FLAGS mode, DAT_HANDLE receives, DAT_HANDLE requests,
                           Where where = {}) {
    const DAT_EP_ATTR attributes = with(&DAT_EP_ATTR::recv_completion_flags, mode);
    DAT_HANDLE out = nullptr;
    dat::ep_create(ia, ia.pz, receives, requests, nullptr, &attributes, &out, where)
        .gives(DAT_INVALID_PARAMETER);
  };
  const Ep threshold(
      ia, {with(&DAT_EP_ATTR::recv_completion_flags, DAT_COMPLETION_EVD_THRESHOLD_FLAG)});
  refused(kUnsignalled, threshold.receives, nullptr);
  const Evd both = ia.new_evd(DAT_EVD_DTO_FLAG);
  refused(kSolicited, both, both);
  refused(kUnsignalled, ia.new_evd(DAT_EVD_DTO_FLAG | DAT_EVD_CONNECTION_FLAG), nullptr);
}

}  // namespace
}  // namespace conformance
