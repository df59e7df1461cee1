#include "harness/verbs_end.h"

#include <gtest/gtest.h>

#include <thread>

namespace scenarios {
namespace {

constexpr int kResolveTimeoutMs = 2000;

}  // namespace

VerbsEnd::VerbsEnd(Partner& partner, Tuning tuning)
    : VerbsDevice(tuning.cq_depth),
      partner_(partner),
      tuning_(tuning),
      events_(made(rdma_create_event_channel(), "rdma_create_event_channel")) {}

VerbsEnd::~VerbsEnd() {
  for (rdma_cm_id* each : ids_) {
    if (each->qp != nullptr) rdma_destroy_qp(each);
    EXPECT_EQ(rdma_destroy_id(each), 0);
  }
  rdma_destroy_event_channel(events_);
}

void VerbsEnd::connect() {
  find_listener();
  request();
  hears(RDMA_CM_EVENT_ESTABLISHED);
  partner_.meet();
}

void VerbsEnd::serve(int receives) {
  listen();
  accept(receives);
  hears(RDMA_CM_EVENT_ESTABLISHED);
  partner_.meet();
}

rdma_cm_id* VerbsEnd::new_id() {
  rdma_cm_id* fresh = nullptr;
  check_call(rdma_create_id(events_, &fresh, nullptr, RDMA_PS_TCP), "rdma_create_id");
  return ids_.emplace_back(fresh);
}

void VerbsEnd::listen() {
  check_call(rdma_bind_addr(new_id(), SocketAddress(std::getenv("FABRIC_ADDR"), kPort).get()),
             "rdma_bind_addr");
  check_call(rdma_listen(id(), 8), "rdma_listen");
  remote_ = partner_.exchange(exposed());
}

void VerbsEnd::find_listener() { remote_ = partner_.exchange(exposed()); }

void VerbsEnd::resolve() {
  check_call(rdma_resolve_addr(new_id(), nullptr, SocketAddress(partner_.address(), kPort).get(),
                               kResolveTimeoutMs),
             "rdma_resolve_addr");
}

void VerbsEnd::request() {
  resolve();
  hears(RDMA_CM_EVENT_ADDR_RESOLVED);
  check_call(rdma_resolve_route(id(), kResolveTimeoutMs), "rdma_resolve_route");
  hears(RDMA_CM_EVENT_ROUTE_RESOLVED);
  make_qp();
  rdma_conn_param wanted = parameters();
  check_call(rdma_connect(id(), &wanted), "rdma_connect");
}

void VerbsEnd::accept(int receives) {
  hears(RDMA_CM_EVENT_CONNECT_REQUEST);
  make_qp();
  post_receives(1, receives);
  rdma_conn_param wanted = parameters();
  check_call(rdma_accept(id(), &wanted), "rdma_accept");
}

void VerbsEnd::disconnect() const { check_call(rdma_disconnect(id()), "rdma_disconnect"); }

void VerbsEnd::make_qp() {
  check_call(rdma_set_option(id(), RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT, &tuning_.ack_timeout,
                             sizeof tuning_.ack_timeout),
             "rdma_set_option");
  ibv_qp_init_attr attributes = qp_attributes(IBV_QPT_RC);
  check_call(rdma_create_qp(id(), pd(), &attributes), "rdma_create_qp");
}

rdma_conn_param VerbsEnd::parameters() const {
  return {.responder_resources = 1,
          .initiator_depth = 1,
          .retry_count = tuning_.retries,
          .rnr_retry_count = tuning_.rnr_retries};
}

int VerbsEnd::hears(rdma_cm_event_type type) {
  rdma_cm_event heard{};
  do {
    await_readable(events_->fd, rdma_event_str(type));
    rdma_cm_event* event = nullptr;
    check_call(rdma_get_cm_event(events_, &event), "rdma_get_cm_event");
    heard = *event;
    rdma_ack_cm_event(event);
  } while (heard.event == RDMA_CM_EVENT_TIMEWAIT_EXIT);
  if (heard.event == RDMA_CM_EVENT_CONNECT_REQUEST) ids_.push_back(heard.id);
  if (heard.event == type) return heard.status;
  throw std::runtime_error(std::string("expected ") + rdma_event_str(type) + "; got " +
                           rdma_event_str(heard.event) + ", status " +
                           std::to_string(heard.status));
}

void VerbsEnd::hears_nothing() const {
  std::this_thread::sleep_for(kQuiet);
  EXPECT_FALSE(readable(events_->fd)) << "there is an rdma_cm event";
}

void VerbsEnd::post(ibv_wr_opcode opcode, int first, int last) {
  post_all(id()->qp, first, last, [&](int n) -> ibv_send_wr {
    return {.opcode = opcode, .wr = {.rdma = {remote_.address + Messages::offset(n), remote_.key}}};
  });
}

void VerbsEnd::post_receives(int first, int last) {
  for (int n = first; n <= last; ++n) {
    ibv_sge into = segment(n);
    ibv_recv_wr request{.wr_id = static_cast<std::uint64_t>(n), .sg_list = &into, .num_sge = 1};
    ibv_recv_wr* refused = nullptr;
    check_call(ibv_post_recv(id()->qp, &request, &refused), "ibv_post_recv");
  }
}

ibv_qp_state VerbsEnd::qp_state() const {
  ibv_qp_attr now{};
  ibv_qp_init_attr initial{};
  check_call(ibv_query_qp(id()->qp, &now, IBV_QP_STATE, &initial), "ibv_query_qp");
  return now.qp_state;
}

Part verbs_server(int receives, Tuning tuning) {
  return [=](Partner& client) {
    VerbsEnd end(client, tuning);
    end.serve(receives);
    client.meet();
  };
}

void unvisited_listener(Partner& client) {
  VerbsEnd end(client);
  end.listen();
  client.meet();
  end.hears_nothing();
}

}  // namespace scenarios
