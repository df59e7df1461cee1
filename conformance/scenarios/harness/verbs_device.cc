#include "harness/verbs_device.h"

#include <gtest/gtest.h>
#include <poll.h>
#include <rdma/rdma_cma.h>

#include <system_error>
#include <thread>

#include "harness/play.h"

namespace scenarios {
namespace {

constexpr int kAllAccess =
    IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE;

bool readable_within(int fd, std::chrono::milliseconds time) {
  pollfd source{.fd = fd, .events = POLLIN};
  return TEMP_FAILURE_RETRY(::poll(&source, 1, static_cast<int>(time.count()))) == 1;
}

ibv_context* own_context(ibv_context** contexts) {
  for (; *contexts != nullptr; ++contexts) {
    if (std::string_view(ibv_get_device_name((*contexts)->device)) == std::getenv("FABRIC_DEVICE"))
      return *contexts;
  }
  throw std::runtime_error("the node's device is missing");
}

}  // namespace

void check_call(int result, const char* call) {
  if (result != 0)
    throw std::system_error(result < 0 ? errno : result, std::generic_category(), call);
}

bool readable(int fd) { return readable_within(fd, {}); }

void await_readable(int fd, const char* what) {
  if (!readable_within(fd, kPatience))
    throw std::runtime_error(std::string("gave up waiting for ") + what);
}

VerbsDevice::VerbsDevice(int cq_depth)
    : contexts_(made(rdma_get_devices(nullptr), "rdma_get_devices")),
      pd_(made(ibv_alloc_pd(own_context(contexts_)), "ibv_alloc_pd")),
      mr_(made(ibv_reg_mr(pd_, messages_.all().data(), messages_.all().size(), kAllAccess),
               "ibv_reg_mr")),
      channel_(made(ibv_create_comp_channel(context()), "ibv_create_comp_channel")),
      cq_(made(ibv_create_cq(context(), cq_depth, nullptr, channel_, 0), "ibv_create_cq")) {}

VerbsDevice::~VerbsDevice() {
  EXPECT_EQ(ibv_destroy_cq(cq_), 0);
  EXPECT_EQ(ibv_destroy_comp_channel(channel_), 0);
  EXPECT_EQ(ibv_dereg_mr(mr_), 0);
  EXPECT_EQ(ibv_dealloc_pd(pd_), 0);
  rdma_free_devices(contexts_);
}

ibv_qp_init_attr VerbsDevice::qp_attributes(ibv_qp_type type) const {
  return {.send_cq = cq_,
          .recv_cq = cq_,
          .cap = {.max_send_wr = kMostMessages,
                  .max_recv_wr = kMostMessages,
                  .max_send_sge = 1,
                  .max_recv_sge = 2},
          .qp_type = type,
          .sq_sig_all = 1};
}

ibv_port_state VerbsDevice::port_state() const {
  ibv_port_attr port{};
  check_call(ibv_query_port(context(), 1, &port), "ibv_query_port");
  return port.state;
}

void VerbsDevice::post_all(ibv_qp* qp, int first, int last,
                           const std::function<ibv_send_wr(int)>& request) {
  std::vector<ibv_sge> segments(last + 1);
  std::vector<ibv_send_wr> requests(last + 1);
  for (int n = first; n <= last; ++n) {
    messages_.fill(n);
    segments[n] = segment(n);
    requests[n] = request(n);
    requests[n].wr_id = n;
    requests[n].next = n < last ? &requests[n + 1] : nullptr;
    requests[n].sg_list = &segments[n];
    requests[n].num_sge = 1;
  }
  ibv_send_wr* refused = nullptr;
  check_call(ibv_post_send(qp, &requests[first], &refused), "ibv_post_send");
}

std::optional<ibv_wc> VerbsDevice::poll() const {
  ibv_wc completion{};
  const int count = ibv_poll_cq(cq_, 1, &completion);
  if (count < 0) throw std::runtime_error("ibv_poll_cq failed");
  return count == 0 ? std::nullopt : std::optional(completion);
}

ibv_wc VerbsDevice::next_completion() const {
  ibv_wc next{};
  await("a completion", [&] {
    const std::optional<ibv_wc> completion = poll();
    next = completion.value_or(next);
    return completion.has_value();
  });
  return next;
}

void VerbsDevice::completes(int first, int last, ibv_wc_status status) const {
  for (int n = first; n <= last; ++n) {
    const ibv_wc completion = next_completion();
    if (completion.wr_id == static_cast<std::uint64_t>(n) && completion.status == status) continue;
    throw std::runtime_error(
        "expected message " + std::to_string(n) + ": " + ibv_wc_status_str(status) + "; got " +
        std::to_string(completion.wr_id) + ": " + ibv_wc_status_str(completion.status));
  }
}

void VerbsDevice::receives(int first, int last) {
  completes(first, last);
  for (int n = first; n <= last; ++n) EXPECT_TRUE(messages_.holds(n)) << "message " << n;
}

void VerbsDevice::stays_empty() const {
  std::this_thread::sleep_for(kQuiet);
  if (const std::optional<ibv_wc> completion = poll())
    ADD_FAILURE() << "message " << completion->wr_id << " completed";
}

ibv_event_type VerbsDevice::next_async_event(bool with_comm_est) const {
  for (;;) {
    await_readable(context()->async_fd, "an async event");
    ibv_async_event event{};
    check_call(ibv_get_async_event(context(), &event), "ibv_get_async_event");
    ibv_ack_async_event(&event);
    if (with_comm_est || event.event_type != IBV_EVENT_COMM_EST) return event.event_type;
  }
}

void VerbsDevice::raises_nothing() const {
  while (readable_within(context()->async_fd, kQuiet))
    EXPECT_EQ(next_async_event(true), IBV_EVENT_COMM_EST);
}

}  // namespace scenarios
