// Event dispatchers: queueing, waiting, resizing and merging streams.
#include "harness/suite.h"

namespace conformance {
namespace {

struct Evds : OneIa {
  Result wait(DAT_TIMEOUT timeout, DAT_COUNT threshold, Where where = {}) {
    return dat::evd_wait(evd, timeout, threshold, &event, &more, where);
  }

  Evd evd = ia.new_evd(DAT_EVD_SOFTWARE_FLAG, 8);
  DAT_EVENT event{};
  DAT_COUNT more = -1;
};

REQUIRED(Evds, StartEnabledWaitableAndAtLeastAsLongAsAsked) {
  const DAT_EVD_PARAM param = evd.query();
  EXPECT_EQ(param.ia_handle, ia.handle);
  EXPECT_GE(param.evd_qlen, 8);
  EXPECT_EQ(param.evd_state & 0xF, DAT_EVD_STATE_ENABLED | DAT_EVD_STATE_WAITABLE);
  EXPECT_EQ(param.evd_flags, DAT_EVD_SOFTWARE_FLAG);
  EXPECT_EQ(param.cno_handle, nullptr);
}

OUR_CHOICE(Evds, CreateChecksItsArguments) {
  DAT_HANDLE out = nullptr;
  dat::evd_create(ia, 0, nullptr, DAT_EVD_DTO_FLAG, &out).gives(bad_argument(2));
  dat::evd_create(ia, 8, ia.pz, DAT_EVD_DTO_FLAG, &out).gives(bad_handle(DAT_INVALID_HANDLE_CNO));
  dat::evd_create(ia, 8, nullptr, kUndefined, &out).gives(bad_argument(4));
  dat::evd_create(ia, 8, nullptr, DAT_EVD_DTO_FLAG, nullptr).gives(bad_argument(5));
  dat::evd_create(ia, ia.attr.max_evd_qlen + 1, nullptr, DAT_EVD_DTO_FLAG, &out)
      .gives(out_of(DAT_RESOURCE_TEVD));
  EXPECT_EQ(out, nullptr);
}

OUR_CHOICE(Evds, EverySetOfStreamsMerges) {
  for (const auto& row : ia.provider.evd_stream_merging_supported) {
    for (const DAT_BOOLEAN merges : row) EXPECT_EQ(merges, DAT_TRUE);
  }
  for (int set = 1; set < 64; ++set) {
    const auto streams = static_cast<DAT_EVD_FLAGS>((set & 1) | (set >> 1 << 4));
    const Evd merged = ia.new_evd(streams, 1);
    EXPECT_EQ(merged.query().evd_flags, streams);
    dat::evd_free(merged);
  }
}

REQUIRED(Evds, DeliverInOrderAndOnce) {
  for (uintptr_t n = 1; n <= 20; n += 2) {  // enough to wrap around
    evd.post(n);
    evd.post(n + 1);
    evd.yields(n);
    dat::evd_dequeue(evd, &event);
    EXPECT_EQ(event.event_data.software_event_data.pointer, reinterpret_cast<void*>(n + 1));
  }
  dat::evd_dequeue(evd, &event).gives(DAT_QUEUE_EMPTY);
}

REQUIRED(Evds, PostTakesOnlySoftwareEventsOnSoftwareEvds) {
  event.event_number = DAT_DTO_COMPLETION_EVENT;
  dat::evd_post_se(evd, &event).gives(bad_argument(2));
  if (!beyond_dat()) return;
  dat::evd_post_se(evd, nullptr).gives(bad_argument(2));
  ia.new_evd(DAT_EVD_CR_FLAG).post(1).gives(bad_argument(1));
}

REQUIRED(Evds, WaitAndDequeueCheckTheirArguments) {
  evd.post(1);
  wait(0, 0).gives(bad_argument(3));
  wait(0, evd.query().evd_qlen + 1).gives(bad_argument(3));
  if (beyond_dat()) {
    dat::evd_wait(evd, 0, 1, nullptr, &more).gives(bad_argument(4));
    dat::evd_wait(evd, 0, 1, &event, nullptr).gives(bad_argument(5));
    dat::evd_dequeue(evd, nullptr).gives(bad_argument(2));
  }
  evd.yields(1);
}

REQUIRED(Evds, AWaitTakesOneEventAndCountsTheRest) {
  for (int n = 1; n <= 3; ++n) evd.post(n);
  wait(0, 2);
  EXPECT_EQ(more, 2);
  evd.yields(2);
}

REQUIRED(Evds, AWaitThatTimesOutTakesNothingAndStillCounts) {
  evd.post(1);
  const auto start = std::chrono::steady_clock::now();
  wait(kMoment, 2).gives(DAT_TIMEOUT_EXPIRED);
  EXPECT_TRUE(std::chrono::steady_clock::now() - start >= std::chrono::microseconds(kMoment));
  EXPECT_EQ(more, 1);
  evd.yields(1);
}

REQUIRED(Evds, AWaiterSleepsUntilItsThreshold) {
  Sleeper waiter([&] { wait(DAT_TIMEOUT_INFINITE, 3); });
  evd.post(1);
  evd.post(2);
  waiter.sleeps_on();
  evd.post(3);
  waiter.wakes();
  EXPECT_EQ(more, 2);
}

REQUIRED(Evds, AWaiterOwnsTheEvd) {
  const Sleeper waiter([&] { evd.yields(1); });
  wait(0, 1).gives(bad_state(DAT_INVALID_STATE_EVD_WAITER));
  dat::evd_dequeue(evd, &event).gives(bad_state(DAT_INVALID_STATE_EVD_WAITER));
  evd.post(1);
}

OUR_CHOICE(Evds, ASignalInterruptsAWait) {
  Sleeper waiter([&] { wait_for_ever(evd).gives({DAT_INTERRUPTED_CALL, DAT_SUB_INTERRUPTED}); });
  waiter.interrupt();
  evd.post(1);
  evd.yields(1);
}

OUR_CHOICE(Evds, ASignalInterruptsAWaitForCompletions) {
  const Ep ep(ia);
  Sleeper waiter([&] { wait_for_ever(ep.receives).gives(DAT_INTERRUPTED_CALL); });
  waiter.interrupt();
}

REQUIRED(Evds, UnwaitableEndsThePresentWait) {
  const Sleeper waiter(
      [&] { wait_for_ever(evd).gives(bad_state(DAT_INVALID_STATE_EVD_UNWAITABLE)); });
  dat::evd_set_unwaitable(evd);
}

REQUIRED(Evds, UnwaitableRefusesWaitsButNotArrivalsOrDequeues) {
  dat::evd_set_unwaitable(evd);
  dat::evd_set_unwaitable(evd);
  EXPECT_EQ(evd.query().evd_state & 0xC, DAT_EVD_STATE_UNWAITABLE);
  evd.post(1);
  evd.post(2);
  wait(0, 1).gives(bad_state(DAT_INVALID_STATE_EVD_UNWAITABLE));
  dat::evd_dequeue(evd, &event);
  dat::evd_clear_unwaitable(evd);
  evd.yields(2);
}

REQUIRED(Evds, DisablingDoesNotAffectWaits) {
  dat::evd_disable(evd);
  dat::evd_disable(evd);
  EXPECT_EQ(evd.query().evd_state & 0x3, DAT_EVD_STATE_DISABLED);
  Sleeper waiter([&] { evd.yields(1); });
  evd.post(1);
  waiter.wakes();
  dat::evd_enable(evd);
  dat::evd_enable(evd);
  EXPECT_EQ(evd.query().evd_state & 0x3, DAT_EVD_STATE_ENABLED);
}

REQUIRED(Evds, GrowingKeepsTheEventsInOrder) {
  for (int n = 1; n <= 6; ++n) evd.post(n);
  for (int n = 1; n <= 4; ++n) evd.yields(n);
  for (int n = 7; n <= 12; ++n) evd.post(n);
  dat::evd_resize(evd, 100);
  EXPECT_GE(evd.query().evd_qlen, 100);
  for (int n = 13; n <= 104; ++n) evd.post(n);
  for (int n = 5; n <= 104; ++n) evd.yields(n);
}

OUR_CHOICE(Evds, ShrinkingLosesNoEvent) {
  for (int n = 1; n <= 3; ++n) evd.post(n);
  dat::evd_resize(evd, 2).gives(DAT_INVALID_STATE);
  dat::evd_resize(evd, 3);
  for (int n = 1; n <= 3; ++n) evd.yields(n);
}

OUR_CHOICE(Evds, ResizeChecksTheLength) {
  dat::evd_resize(evd, 0).gives(bad_argument(2));
  const DAT_RETURN_TYPE type = dat::evd_resize(evd, ia.attr.max_evd_qlen + 1).type();
  EXPECT_TRUE(type == DAT_INVALID_PARAMETER || type == DAT_INSUFFICIENT_RESOURCES);
}

REQUIRED(Evds, FreeDiscardsQueuedEvents) {
  evd.post(1);
  dat::evd_free(evd);
}

OUR_CHOICE(Evds, FreeAbortsAWaiter) {
  const Sleeper waiter([&] { wait_for_ever(evd).gives(DAT_ABORT); });
  dat::evd_free(evd);
}

REQUIRED(Evds, AreHeldByWhateverFeedsThem) {
  const Ep ep(ia);
  const Listener listener(ia);
  const Evd fed[] = {ep.receives, ep.requests, ep.connection, listener.evd};
  for (const Evd each : fed) dat::evd_free(each).gives(bad_state(DAT_INVALID_STATE_EVD_IN_USE));
  if (beyond_dat()) dat::evd_free(ia.async).gives(DAT_INVALID_STATE);
  dat::ep_free(ep);
  dat::psp_free(listener.handle);
  for (const Evd each : fed) dat::evd_free(each);
}

using MergedStreams = Unconnected;

OUR_CHOICE(MergedStreams, OneEvdCarriesAWholeConnectionInOrder) {
  const Evd all = server_ia.new_evd(kRequestStreams | DAT_EVD_CONNECTION_FLAG | DAT_EVD_CR_FLAG |
                                    DAT_EVD_SOFTWARE_FLAG);
  server = Ep(server_ia, {.receives = all, .requests = all, .connection = all});
  dat::psp_free(listener.handle);
  listener.evd = all;
  dat::psp_create_any(server_ia, &listener.qualifier, all, DAT_PSP_CONSUMER_FLAG, &listener.handle);
  for (int n = 1; n <= 4; ++n) server.recv(n);

  client.connect(listener);
  server.accept(listener.next_request());
  client.hears(kEstablished);
  for (int n = 1; n <= 3; ++n) client.send(n);
  client.disconnect(DAT_CLOSE_GRACEFUL_FLAG);

  server.hears(kEstablished);
  for (int n = 1; n <= 3; ++n) all.completes(n);
  all.completes(4, kFlushed);
  server.hears(kDisconnected);
  all.post(5);
  all.yields(5);
}

using CompletionEvd = Connected;

REQUIRED(CompletionEvd, ResizingUnderTrafficLosesNothing) {
  for (int n = 0; n < 12; ++n) {
    server.recv(n);
    client.send(n);
    dat::evd_resize(server.receives, n % 2 ? 16 : 500);
  }
  for (int n = 0; n < 12; ++n) server.receives.completes(n);
}

REQUIRED(CompletionEvd, PollingAloneFindsCompletions) {
  server.recv(1);
  client.send(2);
  DAT_EVENT event{};
  eventually([&] { return dat::evd_dequeue(server.receives, &event).type() != DAT_QUEUE_EMPTY; });
  EXPECT_EQ(event.event_data.dto_completion_event_data.user_cookie.as_64, 1);
}

}  // namespace
}  // namespace conformance
