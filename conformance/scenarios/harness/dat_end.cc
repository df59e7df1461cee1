#include "harness/dat_end.h"

#include <gtest/gtest.h>

#include <stdexcept>

namespace scenarios {
namespace {

constexpr DAT_TIMEOUT in_microseconds(std::chrono::microseconds time) {
  return static_cast<DAT_TIMEOUT>(time.count());
}

DAT_DTO_COOKIE cookie(int n) { return {.as_64 = static_cast<DAT_UINT64>(n)}; }

void check_dat(DAT_RETURN result, const std::string& doing) {
  const char* type = "an unknown error";
  const char* subtype = "";
  if (result == DAT_SUCCESS) return;
  dat_strerror(result, &type, &subtype);
  throw std::runtime_error(doing + ": " + type + " " + subtype);
}

std::string event_text(DAT_EVENT_NUMBER number) {
  return (testing::Message() << "event 0x" << std::hex << number).GetString();
}

}  // namespace

DatEnd::DatEnd(Partner& partner, DAT_COUNT transfer_events) : partner_(partner) {
  std::string name = "fabric";
  check_dat(dat_ia_open(name.data(), 8, &async, &ia_), "dat_ia_open");
  check_dat(dat_pz_create(ia_, &pz_), "dat_pz_create");
  check_dat(register_memory(messages_.all(), lmr_, local_key_, remote_key_), "dat_lmr_create");
  transfers = new_evd(transfer_events, DAT_EVD_DTO_FLAG | DAT_EVD_CONNECTION_FLAG);
  connection = new_evd(16, DAT_EVD_CONNECTION_FLAG);
}

DatEnd::~DatEnd() {
  if (psp_ != nullptr) {
    EXPECT_EQ(dat_psp_free(psp_), DAT_SUCCESS);
  }
  for (DAT_EP_HANDLE each : eps_) EXPECT_EQ(dat_ep_free(each), DAT_SUCCESS);
  for (DAT_EVD_HANDLE each : evds_) EXPECT_EQ(dat_evd_free(each), DAT_SUCCESS);
  EXPECT_EQ(dat_lmr_free(lmr_), DAT_SUCCESS);
  EXPECT_EQ(dat_pz_free(pz_), DAT_SUCCESS);
  EXPECT_EQ(dat_ia_close(ia_, DAT_CLOSE_GRACEFUL_FLAG), DAT_SUCCESS);
}

DAT_EVD_HANDLE DatEnd::new_evd(DAT_COUNT length, int streams) {
  DAT_EVD_HANDLE evd = nullptr;
  check_dat(dat_evd_create(ia_, length, nullptr, static_cast<DAT_EVD_FLAGS>(streams), &evd),
            "dat_evd_create");
  return evds_.emplace_back(evd);
}

DAT_EP_HANDLE DatEnd::new_ep() {
  DAT_EP_ATTR attributes{};
  attributes.service_type = DAT_SERVICE_TYPE_RC;
  attributes.max_message_size = attributes.max_rdma_size = kMessageSize;
  attributes.max_recv_dtos = attributes.max_request_dtos = kMostMessages;
  attributes.max_recv_iov = attributes.max_request_iov = 1;
  attributes.max_rdma_read_iov = attributes.max_rdma_write_iov = 1;
  attributes.max_rdma_read_in = attributes.max_rdma_read_out = 4;
  DAT_EP_HANDLE fresh = nullptr;
  check_dat(dat_ep_create(ia_, pz_, transfers, transfers, connection, &attributes, &fresh),
            "dat_ep_create");
  return eps_.emplace_back(fresh);
}

DAT_RETURN DatEnd::register_memory(std::span<std::uint8_t> memory, DAT_LMR_HANDLE& lmr,
                                   DAT_LMR_CONTEXT& local_key, DAT_RMR_CONTEXT& remote_key) const {
  DAT_VLEN length = 0;
  DAT_VADDR address = 0;
  return dat_lmr_create(ia_, DAT_MEM_TYPE_VIRTUAL, {.for_va = memory.data()}, memory.size(), pz_,
                        DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, &lmr, &local_key, &remote_key,
                        &length, &address);
}

DAT_RETURN DatEnd::try_to_register(std::span<std::uint8_t> memory) const {
  DAT_LMR_HANDLE lmr = nullptr;
  DAT_LMR_CONTEXT local_key = 0;
  DAT_RMR_CONTEXT remote_key = 0;
  const DAT_RETURN result = register_memory(memory, lmr, local_key, remote_key);
  return DAT_GET_TYPE(result == DAT_SUCCESS ? dat_lmr_free(lmr) : result);
}

void DatEnd::connect() {
  find_listener();
  request();
  hears(connection, DAT_CONNECTION_EVENT_ESTABLISHED);
  partner_.meet();
}

void DatEnd::serve(int receives) {
  listen();
  accept(receives);
  hears(connection, DAT_CONNECTION_EVENT_ESTABLISHED);
  partner_.meet();
}

void DatEnd::listen(DAT_COUNT backlog) {
  requests = new_evd(backlog, DAT_EVD_CR_FLAG);
  check_dat(dat_psp_create(ia_, kPort, requests, DAT_PSP_CONSUMER_FLAG, &psp_), "dat_psp_create");
  find_listener();
}

void DatEnd::find_listener() {
  remote_ = partner_.exchange(RemoteMemory{messages_.address(), remote_key_});
}

void DatEnd::request() {
  check_dat(dat_ep_connect(new_ep(), SocketAddress(partner_.address(), 0).get(), kPort,
                           DAT_TIMEOUT_INFINITE, 0, nullptr, DAT_QOS_BEST_EFFORT,
                           DAT_CONNECT_DEFAULT_FLAG),
            "dat_ep_connect");
}

void DatEnd::accept(int receives) {
  const DAT_EVENT arrival = hears(requests, DAT_CONNECTION_REQUEST_EVENT);
  new_ep();
  post_receives(1, receives);
  check_dat(dat_cr_accept(arrival.event_data.cr_arrival_event_data.cr_handle, ep(), 0, nullptr),
            "dat_cr_accept");
}

void DatEnd::disconnect() const {
  check_dat(dat_ep_disconnect(ep(), DAT_CLOSE_GRACEFUL_FLAG), "dat_ep_disconnect");
}

DAT_LMR_TRIPLET DatEnd::local(int n) const {
  return {messages_.address() + Messages::offset(n), kMessageSize, local_key_};
}

DAT_RMR_TRIPLET DatEnd::remote(int n) const {
  return {remote_.address + Messages::offset(n), kMessageSize, remote_.key};
}

void DatEnd::send(int first, int last) {
  for (int n = first; n <= last; ++n) {
    messages_.fill(n);
    DAT_LMR_TRIPLET from = local(n);
    check_dat(dat_ep_post_send(ep(), 1, &from, cookie(n), DAT_COMPLETION_DEFAULT_FLAG),
              "dat_ep_post_send");
  }
}

void DatEnd::write(int first, int last) {
  for (int n = first; n <= last; ++n) {
    messages_.fill(n);
    DAT_LMR_TRIPLET from = local(n);
    const DAT_RMR_TRIPLET to = remote(n);
    check_dat(dat_ep_post_rdma_write(ep(), 1, &from, cookie(n), &to, DAT_COMPLETION_DEFAULT_FLAG),
              "dat_ep_post_rdma_write");
  }
}

void DatEnd::read(int first, int last) {
  for (int n = first; n <= last; ++n) {
    DAT_LMR_TRIPLET into = local(n);
    const DAT_RMR_TRIPLET from = remote(n);
    check_dat(dat_ep_post_rdma_read(ep(), 1, &into, cookie(n), &from, DAT_COMPLETION_DEFAULT_FLAG),
              "dat_ep_post_rdma_read");
  }
}

void DatEnd::post_receives(int first, int last) {
  for (int n = first; n <= last; ++n) {
    DAT_LMR_TRIPLET into = local(n);
    check_dat(dat_ep_post_recv(ep(), 1, &into, cookie(n), DAT_COMPLETION_DEFAULT_FLAG),
              "dat_ep_post_recv");
  }
}

DAT_EVENT DatEnd::hears(DAT_EVD_HANDLE evd, DAT_EVENT_NUMBER number) {
  DAT_EVENT event{};
  DAT_COUNT more = 0;
  check_dat(dat_evd_wait(evd, in_microseconds(kPatience), 1, &event, &more),
            "waiting for " + event_text(number));
  if (event.event_number == number) return event;
  throw std::runtime_error("expected " + event_text(number) + "; got " +
                           event_text(event.event_number));
}

void DatEnd::hears_nothing(DAT_EVD_HANDLE evd) {
  DAT_EVENT event{};
  DAT_COUNT more = 0;
  EXPECT_EQ(DAT_GET_TYPE(dat_evd_wait(evd, in_microseconds(kQuiet), 1, &event, &more)),
            DAT_TIMEOUT_EXPIRED)
      << event_text(event.event_number);
}

DAT_DTO_COMPLETION_STATUS DatEnd::status_of(int n) const {
  const auto done = hears(transfers, DAT_DTO_COMPLETION_EVENT).event_data.dto_completion_event_data;
  if (done.user_cookie.as_64 == cookie(n).as_64) return done.status;
  throw std::runtime_error("expected message " + std::to_string(n) + "; got " +
                           std::to_string(done.user_cookie.as_64));
}

void DatEnd::completes(int first, int last, DAT_DTO_COMPLETION_STATUS status) const {
  for (int n = first; n <= last; ++n) {
    const DAT_DTO_COMPLETION_STATUS actual = status_of(n);
    if (actual == status) continue;
    throw std::runtime_error("message " + std::to_string(n) + " has status " +
                             std::to_string(actual) + ", not " + std::to_string(status));
  }
}

void DatEnd::receives(int first, int last) {
  completes(first, last);
  for (int n = first; n <= last; ++n) EXPECT_TRUE(messages_.holds(n)) << "message " << n;
}

DAT_EP_STATE DatEnd::state() const {
  DAT_EP_STATE now{};
  check_dat(dat_ep_get_status(ep(), &now, nullptr, nullptr), "dat_ep_get_status");
  return now;
}

Part dat_server(int receives) {
  return [=](Partner& client) {
    DatEnd end(client);
    end.serve(receives);
    client.meet();
  };
}

}  // namespace scenarios
