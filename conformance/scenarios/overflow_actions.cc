// overflow-evd on each stream, against a program that takes every event as soon as it can.
#include <fabric-sim/gtest.h>

#include <array>
#include <atomic>
#include <thread>

#include "harness/dat_end.h"

namespace scenarios {
namespace {

void reports_overflow_of(const DatEnd& end, DAT_EVD_HANDLE evd) {
  const DAT_EVENT report = DatEnd::hears(end.async, DAT_ASYNC_ERROR_EVD_OVERFLOW);
  EXPECT_EQ(report.event_data.asynch_error_event_data.dat_handle, evd);
  DatEnd::hears_nothing(evd);
}

DAT_RETURN outcome_of_waiting(DAT_EVD_HANDLE evd) {
  DAT_EVENT event{};
  DAT_COUNT more = 0;
  return DAT_GET_TYPE(dat_evd_wait(evd, DAT_TIMEOUT_INFINITE, 1, &event, &more));
}

DAT_EVD_PARAM parameters_of(DAT_EVD_HANDLE evd) {
  DAT_EVD_PARAM parameters{};
  EXPECT_EQ(dat_evd_query(evd, DAT_EVD_FIELD_ALL, &parameters), DAT_SUCCESS);
  return parameters;
}

TEST(OverflowEvd, LosesOneCompletionAndLeavesTheEvdUsable) {
  play(
      fault("overflow-evd stream=dto node=1 nth=3"),
      [](Partner& server) {
        DatEnd end(server);
        end.connect();
        for (int n = 1; n <= 4; ++n) {
          end.write(n, n);
          n == 3 ? reports_overflow_of(end, end.transfers) : end.completes(n, n);
        }
        DatEnd::hears_nothing(end.async);

        // Nothing shows of how it was done.
        EXPECT_EQ(parameters_of(end.transfers).evd_flags & DAT_EVD_SOFTWARE_FLAG, 0);
        const DAT_EVENT event{.event_number = DAT_SOFTWARE_EVENT};
        EXPECT_EQ(DAT_GET_TYPE(dat_evd_post_se(end.transfers, &event)), DAT_INVALID_PARAMETER);
        server.meet();
      },
      dat_server());
}

TEST(OverflowEvd, LosesAConnectionEvent) {
  play(
      fault("overflow-evd stream=connection node=2 nth=2"),
      [](Partner& server) {
        DatEnd end(server);
        end.connect();
        server.meet();
        end.disconnect();
        server.meet();
      },
      [](Partner& client) {
        DatEnd end(client);
        end.serve();
        DatEnd::hears_nothing(end.connection);
        client.meet();
        reports_overflow_of(end, end.connection);
        EXPECT_EQ(end.state(), DAT_EP_STATE_DISCONNECTED);
        client.meet();
      });
}

TEST(OverflowEvd, RefusesASoftwareEvent) {
  play(fault("overflow-evd stream=software nth=2"), [](Partner& server) {
    const DatEnd end(server);
    DAT_EVD_HANDLE evd = nullptr;
    ASSERT_EQ(dat_evd_create(end.ia(), 4, nullptr, DAT_EVD_SOFTWARE_FLAG, &evd), DAT_SUCCESS);
    std::array<char, 3> subjects{};
    for (char& subject : subjects) {
      DAT_EVENT event{.event_number = DAT_SOFTWARE_EVENT};
      event.event_data.software_event_data.pointer = &subject;
      EXPECT_EQ(DAT_GET_TYPE(dat_evd_post_se(evd, &event)),
                &subject == &subjects[1] ? DAT_QUEUE_FULL : DAT_SUCCESS);
    }
    for (const int n : {0, 2}) {
      EXPECT_EQ(DatEnd::hears(evd, DAT_SOFTWARE_EVENT).event_data.software_event_data.pointer,
                &subjects[n]);
    }
    DatEnd::hears_nothing(evd);
    EXPECT_EQ(dat_evd_free(evd), DAT_SUCCESS);
  });
}

TEST(OverflowEvd, KillsTheAsyncEvdByItself) {
  play(fault("overflow-evd stream=async"), [](Partner& server) {
    const DatEnd end(server);
    EXPECT_EQ(outcome_of_waiting(end.async), DAT_INVALID_STATE);
  });
}

TEST(OverflowEvd, WakesTheThreadThatWatchesTheAsyncEvd) {
  play(
      fault("overflow-evd stream=dto node=1 catastrophic=true"),
      [](Partner& server) {
        DatEnd end(server);
        end.connect();
        std::atomic<bool> woken{false};
        std::jthread watcher([&] {
          EXPECT_EQ(outcome_of_waiting(end.async), DAT_INVALID_STATE);
          woken = true;
        });
        std::this_thread::sleep_for(kQuiet);
        DatEnd::hears_nothing(end.transfers);
        EXPECT_FALSE(woken) << "both EVDs are full, but nothing has been lost yet";
        end.write(1, 1);
        watcher.join();
        server.meet();
      },
      dat_server());
}

// The async EVD is long, so that the second completion is likely to come while it is being filled.
TEST(OverflowEvd, IsCatastrophicWheneverTheEventComes) {
  play(
      fault("overflow-evd stream=dto node=1 nth=2 catastrophic=true"),
      [](Partner& server) {
        DatEnd end(server);
        ASSERT_EQ(dat_evd_resize(end.async, 1 << 18), DAT_SUCCESS);
        end.connect();
        const fabric_sim::Fault late("delay-completion node=1 op=write nth=2 by=5ms");
        end.write(1, 2);
        end.completes(1, 1);
        DAT_EVENT second{};
        dat_evd_dequeue(end.transfers, &second);  // The rule fires here.
        end.write(3, 3);
        EXPECT_EQ(outcome_of_waiting(end.async), DAT_INVALID_STATE);
        server.meet();
      },
      dat_server());
}

TEST(OverflowEvd, TriggersNoCnoWithWhatFillsTheEvd) {
  play(
      fault("overflow-evd stream=dto node=1 nth=1"),
      [](Partner& server) {
        DatEnd end(server);
        DAT_CNO_HANDLE cno = nullptr;
        ASSERT_EQ(dat_cno_create(end.ia(), {}, &cno), DAT_SUCCESS);
        ASSERT_EQ(dat_evd_modify_cno(end.transfers, cno), DAT_SUCCESS);
        end.connect();
        end.write(1, 1);
        reports_overflow_of(end, end.transfers);
        DAT_EVD_HANDLE triggered = nullptr;
        EXPECT_EQ(DAT_GET_TYPE(dat_cno_wait(cno, 0, &triggered)), DAT_QUEUE_EMPTY);

        end.write(2, 2);
        EXPECT_EQ(dat_cno_wait(cno, DAT_TIMEOUT_INFINITE, &triggered), DAT_SUCCESS);
        end.completes(2, 2);
        EXPECT_EQ(dat_evd_modify_cno(end.transfers, nullptr), DAT_SUCCESS);
        EXPECT_EQ(dat_cno_free(cno), DAT_SUCCESS);
        server.meet();
      },
      dat_server());
}

TEST(OverflowEvd, AddedLaterTakesTheSecondEvent) {
  play(
      {},
      [](Partner& server) {
        DatEnd end(server);
        end.connect();
        const DAT_COUNT length = parameters_of(end.transfers).evd_qlen;
        const fabric_sim::Fault overflow("overflow-evd stream=dto node=1 count=1");
        end.write(1, 2);
        DatEnd::hears(end.async, DAT_ASYNC_ERROR_EVD_OVERFLOW);
        end.completes(1, 1);
        end.write(3, 3);
        end.completes(3, 3);
        EXPECT_EQ(parameters_of(end.transfers).evd_qlen, length);
        server.meet();
      },
      dat_server());
}

}  // namespace
}  // namespace scenarios
