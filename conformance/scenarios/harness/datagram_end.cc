#include "harness/datagram_end.h"

#include <gtest/gtest.h>

#include <array>

namespace scenarios {
namespace {

constexpr std::uint32_t kQkey = 0x11111111;
constexpr int kIpv4GidIndex = 1;
constexpr int kReceives = kMostMessages - 1;  // the last place takes every routing header

struct DatagramAddress {
  ibv_gid gid;
  std::uint32_t qp;
};

}  // namespace

DatagramEnd::DatagramEnd(Partner& partner) {
  ibv_qp_init_attr attributes = qp_attributes(IBV_QPT_UD);
  qp_ = made(ibv_create_qp(pd(), &attributes), "ibv_create_qp");
  make_ready();
  for (int n = 1; n <= kReceives; ++n) {
    std::array into{segment(kMostMessages), segment(n)};
    into[0].length = sizeof(ibv_grh);
    ibv_recv_wr request{
        .wr_id = static_cast<std::uint64_t>(n), .sg_list = into.data(), .num_sge = 2};
    ibv_recv_wr* refused = nullptr;
    check_call(ibv_post_recv(qp_, &request, &refused), "ibv_post_recv");
  }

  DatagramAddress own{.qp = qp_->qp_num};
  check_call(ibv_query_gid(context(), 1, kIpv4GidIndex, &own.gid), "ibv_query_gid");
  const DatagramAddress other = partner.exchange(own);
  ibv_ah_attr path{.grh = {.dgid = other.gid, .sgid_index = kIpv4GidIndex, .hop_limit = 1},
                   .is_global = 1,
                   .port_num = 1};
  route_ = made(ibv_create_ah(pd(), &path), "ibv_create_ah");
  remote_qp_ = other.qp;
  partner.meet();  // no datagram may set off a partition before both have found their way
}

DatagramEnd::~DatagramEnd() {
  EXPECT_EQ(ibv_destroy_qp(qp_), 0);
  EXPECT_EQ(ibv_destroy_ah(route_), 0);
}

void DatagramEnd::make_ready() const {
  constexpr std::pair<ibv_qp_state, int> kSteps[] = {
      {IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY},
      {IBV_QPS_RTR, 0},
      {IBV_QPS_RTS, IBV_QP_SQ_PSN}};
  for (const auto& [state, mask] : kSteps) {
    ibv_qp_attr attributes{.qp_state = state, .qkey = kQkey, .port_num = 1};
    check_call(ibv_modify_qp(qp_, &attributes, IBV_QP_STATE | mask), "ibv_modify_qp");
  }
}

void DatagramEnd::send(int last) {
  post_all(qp_, 1, last, [&](int) -> ibv_send_wr {
    return {.opcode = IBV_WR_SEND, .wr = {.ud = {route_, remote_qp_, kQkey}}};
  });
  completes(1, last);
}

std::vector<int> DatagramEnd::arrivals(int count) {
  completes(1, count);
  std::vector<int> numbers;
  for (int n = 1; n <= count; ++n) numbers.push_back(messages().all()[Messages::offset(n)]);
  return numbers;
}

}  // namespace scenarios
