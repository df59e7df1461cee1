// One whole life of a consumer, with each call beneath the provider failed in turn. Whichever it
// is, the consumer either hears of a failure or gets all of its results; nothing hangs or leaks.
#include <cstdlib>

#include "harness/census.h"
#include "harness/suite.h"

namespace conformance {
namespace {

// Thrown at the first sign of failure that the provider gives.
struct Complaint {};

void step(Result&& result) {
  if (result.type() != DAT_SUCCESS) throw Complaint();
}

// Two endpoints of one IA, and one EVD for everything, so that whatever goes wrong ends a wait.
class Life {
 public:
  // True if the provider reported a failure.
  bool complains() {
    bool complained = false;
    try {
      open();
      connect();
      transfer();
      part();
    } catch (const Complaint&) {
      complained = true;
    }
    if (ia_ == nullptr) return complained;
    DAT_EVENT event{};
    complained |= dat::evd_dequeue(async_, &event).type() == DAT_SUCCESS;
    dat::ia_close(ia_, DAT_CLOSE_ABRUPT_FLAG);
    return complained;
  }

 private:
  void open() {
    step(dat::ia_open(8, &async_, &ia_));
    dat::ia_query(ia_, nullptr, DAT_IA_FIELD_ALL, &attributes_, 0, nullptr);
    step(dat::pz_create(ia_, &pz_));
    step(dat::evd_create(ia_, 32, nullptr, DAT_EVD_DEFAULT_FLAG, &events_.handle));
    step(create_lmr(ia_, DAT_MEM_TYPE_VIRTUAL, {bytes_.data()}, bytes_.size(), pz_,
                    DAT_MEM_PRIV_ALL_FLAG, memory_));
    memory_.data = bytes_.data();
    step(dat::rmr_create(pz_, &rmr_));
    DAT_SRQ_ATTR shared{4, 1, DAT_SRQ_LW_DEFAULT};
    step(dat::srq_create(ia_, pz_, &shared, &srq_));
    for (DAT_EP_HANDLE* ep : {&client_, &server_}) {
      step(dat::ep_create(ia_, pz_, events_, events_, events_, nullptr, ep));
    }
    step(dat::psp_create_any(ia_, &qualifier_, events_, DAT_PSP_CONSUMER_FLAG, &psp_));
  }

  void connect() {
    DAT_LMR_TRIPLET buffer = memory_.local(64);
    step(dat::ep_post_recv(server_, 1, &buffer, cookie_of(1), kNoFlags));
    step(dat::ep_connect(client_, attributes_.ia_address_ptr, qualifier_, DAT_TIMEOUT_INFINITE, 64,
                         bytes_.data(), DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG));
    const DAT_EVENT request = await(DAT_CONNECTION_REQUEST_EVENT);
    step(dat::cr_accept(request.event_data.cr_arrival_event_data.cr_handle, server_, 0, nullptr));
    await(kEstablished, 2);
  }

  void transfer() {
    std::fill_n(bytes_.begin(), 64, 'x');
    DAT_LMR_TRIPLET message = memory_.local();
    DAT_LMR_TRIPLET window = memory_.local(128);
    step(dat::ep_post_send(client_, 1, &message, cookie_of(2), kNoFlags));
    await(DAT_DTO_COMPLETION_EVENT, 2);
    step(dat::ep_post_recv(server_, 1, &window, cookie_of(3), kNoFlags));
    step(dat::srq_post_recv(srq_, 1, &window, cookie_of(4)));

    DAT_RMR_CONTEXT context = 0;
#if SUITE_DAT == 2
    step(dat::rmr_bind(rmr_, memory_.handle, &window, DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA,
                       server_, cookie_of(5), kNoFlags, &context));
#else
    step(dat::rmr_bind(rmr_, &window, DAT_MEM_PRIV_ALL_FLAG, server_, cookie_of(5), kNoFlags,
                       &context));
#endif
    await(DAT_RMR_BIND_COMPLETION_EVENT);
    const DAT_RMR_TRIPLET target = memory_.through(context, 128);
    step(dat::ep_post_rdma_write(client_, 1, &message, cookie_of(6), &target, kNoFlags));
    await(DAT_DTO_COMPLETION_EVENT);
    EXPECT_EQ(memory_.bytes(0, 192), std::string(192, 'x'));

    step(dat::ep_post_send(client_, 1, &message, cookie_of(7), kNoFlags));
    await(DAT_DTO_COMPLETION_EVENT, 2);
  }

  void part() {
    step(dat::ep_disconnect(client_, DAT_CLOSE_GRACEFUL_FLAG));
    await(kDisconnected, 2);
    step(dat::ep_reset(client_));
    step(dat::ep_free(client_));
    step(dat::ep_free(server_));
    step(dat::psp_free(psp_));
    step(dat::srq_free(srq_));
    step(dat::rmr_free(rmr_));
    step(dat::lmr_free(memory_.handle));
    step(dat::evd_free(events_));
    step(dat::pz_free(pz_));
  }

  DAT_EVENT await(DAT_EVENT_NUMBER number, int count = 1) const {
    DAT_EVENT event{};
    while (count-- > 0) {
      event = events_.next();
      const DAT_EVENT_DATA& data = event.event_data;
      if (event.event_number != number ||
          (number == DAT_DTO_COMPLETION_EVENT && data.dto_completion_event_data.status != 0) ||
          (number == DAT_RMR_BIND_COMPLETION_EVENT && data.rmr_completion_event_data.status != 0)) {
        throw Complaint();
      }
    }
    return event;
  }

  std::array<uint8_t, 192> bytes_{};
  DAT_HANDLE ia_{}, async_{}, pz_{}, rmr_{}, srq_{}, client_{}, server_{}, psp_{};
  DAT_IA_ATTR attributes_{};
  DAT_CONN_QUAL qualifier_ = 0;
  Evd events_;
  Memory memory_;
};

struct Beneath {
  const char* call;
  // Its failure can cost the consumer nothing: the provider has another way, or tries again.
  bool may_go_unnoticed = false;
  bool needed_on_iwarp = true;
};

// Without ibv_dealloc_pd: librdmacm calls that too, and leaks its own domain if it fails.
constexpr Beneath kCalls[] = {
    {"malloc"},
    {"ibv_get_device_list"},
    {"ibv_open_device"},
    {"ibv_query_device"},
    {"ibv_query_port"},
    {"ibv_alloc_pd"},
    {"ibv_reg_mr"},
    {"ibv_alloc_mw"},
    {"ibv_create_comp_channel"},
    {"ibv_create_cq"},
    {"ibv_create_srq"},
    {"ibv_create_qp"},
    {"ibv_modify_qp", true},
    {"ibv_query_qp", true, false},
    {"ibv_post_send"},
    {"ibv_post_recv"},
    {"ibv_post_srq_recv"},
    {"ibv_bind_mw"},
    {"ibv_poll_cq", true},
    {"ibv_req_notify_cq", true},
    {"ibv_get_cq_event", true},
    {"ibv_destroy_qp", true},
    {"ibv_destroy_srq"},
    {"ibv_dealloc_mw"},
    {"ibv_dereg_mr"},
    {"ibv_destroy_cq", true},
    {"ibv_destroy_comp_channel", true},
    {"ibv_close_device", true},
    {"rdma_create_event_channel"},
    {"rdma_create_id"},
    {"rdma_bind_addr"},
    {"rdma_listen"},
    {"rdma_resolve_addr"},
    {"rdma_resolve_route"},
    {"rdma_connect"},
    {"rdma_init_qp_attr"},
    {"rdma_accept"},
    {"rdma_establish", false, false},
    {"rdma_reject", false, false},
    {"rdma_get_cm_event", true},
    {"rdma_disconnect", true},
    {"rdma_destroy_id", true},
};

void fail_in_turn(const Beneath& beneath) {
  setenv("DAPL_WAIT_SPIN_US", "0", 1);  // or the polls would be beyond counting
  const Ia keeps_the_library_loaded;
  Fault("event type=GID_CHANGE").fires();  // starts the fault layer's thread before we count
  EXPECT_FALSE(Life().complains());
  const int descriptors = entries_of("/proc/self/fd");
  const int threads = entries_of("/proc/self/task");

  int nth = 1;
  for (;; ++nth) {
    const Fault fault(
        std::string("fail errno=ENOMEM call=") + beneath.call + " nth=" + std::to_string(nth),
        Fault::kMayNotFire);
    std::printf("failing call number %d\n", nth);
    const bool complained = Life().complains();
    if (fault.fired() == 0) {
      EXPECT_FALSE(complained);
      break;
    }
    EXPECT_TRUE(complained || beneath.may_go_unnoticed);
  }
  EXPECT_EQ(nth > 1, beneath.needed_on_iwarp || !on_iwarp());
  eventually([&] { return entries_of("/proc/self/fd") <= descriptors; });
  eventually([&] { return entries_of("/proc/self/task") <= threads; });
}

const bool kLifecycleTests = [] {
  for (const Beneath& beneath : kCalls) {
    add_test(kOurChoice, "Lifecycle", std::string("SurvivesEachFailureOf_") + beneath.call,
             [&] { fail_in_turn(beneath); });
  }
  return true;
}();

}  // namespace
}  // namespace conformance
