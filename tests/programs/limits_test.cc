// The device's and the provider's limits in docs/limits.md: each can be reached, and no more.
#include <dat/udat.h>
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <csignal>
#include <fstream>

#include "bench.h"

namespace verbs_suite {
namespace {

constexpr std::size_t kMostObjects = 1'048'576;

class Limits : public testing::Test, protected Bench {
 protected:
  // An errno, or zero.
  int qp_refusal(ibv_qp_cap capacities) {
    ibv_qp_init_attr wanted{
        .send_cq = cq(), .recv_cq = cq(), .cap = capacities, .qp_type = IBV_QPT_RC};
    ibv_qp* made = ibv_create_qp(pd, &wanted);
    return made == nullptr ? errno : ibv_destroy_qp(made);
  }

  // Makes objects until one is refused. After one has been destroyed, there is room again.
  template <typename Make, typename Destroy>
  static std::size_t most(Make make, Destroy destroy) {
    std::vector<decltype(make())> made;
    while (auto* object = made.size() <= kMostObjects ? make() : nullptr) made.push_back(object);
    EXPECT_EQ(errno, ENOMEM);
    must(destroy(made.at(made.size() - 1)), "destroying an object");
    made.back() = must(make(), "making it again");
    for (auto* object : made) must(destroy(object), "destroying an object");
    return made.size();
  }
};

TEST_F(Limits, TheSizesOfAQp) {
  const ibv_qp_cap largest{32'767, 32'767, 30, 30, 828};
  EXPECT_EQ(qp_refusal(largest), 0);
  for (const auto size :
       {&ibv_qp_cap::max_send_wr, &ibv_qp_cap::max_recv_wr, &ibv_qp_cap::max_send_sge,
        &ibv_qp_cap::max_recv_sge, &ibv_qp_cap::max_inline_data}) {
    ibv_qp_cap larger = largest;
    ++(larger.*size);
    EXPECT_EQ(qp_refusal(larger), EINVAL);
  }
}

// Linux allows a process 65,530 mappings, and a QP has two queues.
TEST_F(Limits, QpsDoNotUseUpMappings) {
  const auto mappings = [] {
    std::ifstream maps("/proc/self/maps");
    return std::count(std::istreambuf_iterator<char>(maps), {}, '\n');
  };
  ibv_qp_init_attr wanted{
      .send_cq = cq(), .recv_cq = cq(), .cap = {1, 1, 1, 1}, .qp_type = IBV_QPT_RC};
  const auto before = mappings();
  for (int i = 0; i < 500; ++i) own(ibv_create_qp(pd, &wanted), ibv_destroy_qp);
  EXPECT_LT(mappings() - before, 100);
}

TEST_F(Limits, TheSizeOfACq) {
  EXPECT_EQ(cq(4'194'303)->cqe, 4'194'303);
  EXPECT_EQ(ibv_create_cq(context, 4'194'304, nullptr, nullptr, 0), nullptr);
}

TEST_F(Limits, ReadsInFlight) {
  const End a = end();
  connect(a, a.qp->qp_num, {}, IBV_QPS_RTR);
  ibv_qp_attr wanted = attributes(IBV_QPS_RTS, a.qp->qp_num);
  const auto mask = static_cast<int>(required_mask(IBV_QPT_RC, IBV_QPS_RTS));
  wanted.max_rd_atomic = 17;
  EXPECT_EQ(ibv_modify_qp(a.qp, &wanted, mask), EINVAL);
  wanted.max_rd_atomic = 16;
  EXPECT_EQ(ibv_modify_qp(a.qp, &wanted, mask), 0);
}

TEST_F(Limits, TheSizeOfAMessage) {
  // Both ends of the write are one small file, mapped over and over.
  constexpr std::uint32_t kLargest = 1 << 30;
  constexpr std::size_t kPiece = 1 << 20;
  const int file = ::memfd_create("piece", MFD_CLOEXEC);
  must(::ftruncate(file, kPiece), "ftruncate");
  auto* start = static_cast<char*>(
      ::mmap(nullptr, kLargest + kPiece, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  for (std::size_t at = 0; at <= kLargest; at += kPiece) {
    ASSERT_NE(::mmap(start + at, kPiece, PROT_READ | PROT_WRITE,
                     MAP_SHARED | MAP_FIXED | MAP_POPULATE, file, 0),
              MAP_FAILED);
  }
  const Region huge{own(ibv_reg_mr(pd, start, kLargest + 1, kFullAccess), ibv_dereg_mr),
                    {reinterpret_cast<std::uint8_t*>(start), kLargest + 1}};

  const auto [a, b] = pair({}, {.mtu = IBV_MTU_4096});
  b.receive();
  a.post(Work(IBV_WR_RDMA_WRITE_WITH_IMM, {huge.segment(kLargest)}).at(huge));
  const std::optional<ibv_wc> arrival = try_completion(b.receive_cq, 5 * kPatience);
  EXPECT_EQ(arrival.value_or(ibv_wc{}).byte_len, kLargest);
  EXPECT_EQ(a.sent().status, IBV_WC_SUCCESS);
  EXPECT_EQ(a.run(Work(IBV_WR_RDMA_WRITE, {huge.segment(kLargest + 1)}).at(huge)),
            IBV_WC_LOC_LEN_ERR);
}

TEST_F(Limits, ARemoteKeyGrantsItsRangeToTheByte) {
  const Region around = region();
  const ibv_mr* granted = own(ibv_reg_mr(pd, &around.bytes[101], 2000, kFullAccess), ibv_dereg_mr);
  for (const ibv_wr_opcode opcode : {IBV_WR_RDMA_READ, IBV_WR_RDMA_WRITE}) {
    const auto access = [&](std::uint32_t offset, std::uint32_t length) {
      const End a = pair().first;
      return a.run(a.work(opcode, length).at(around.address(offset), granted->rkey));
    };
    EXPECT_EQ(access(101, 2000), IBV_WC_SUCCESS);
    const auto before = around.copy(kRegionSize);
    EXPECT_EQ(access(100, 1), IBV_WC_REM_ACCESS_ERR);
    EXPECT_EQ(access(2101, 1), IBV_WC_REM_ACCESS_ERR);
    EXPECT_EQ(access(101, 2001), IBV_WC_REM_ACCESS_ERR);
    EXPECT_TRUE(around.copy(kRegionSize) == before);
  }
}

TEST_F(Limits, TheProcessesOfANode) {
  std::vector<pid_t> children;
  // The errno of a new process that opens the device, or zero. It stays.
  const auto one_more = [&] {
    children.push_back(::fork());
    if (children.back() == 0) {
      const int error = ibv_open_device(context->device) == nullptr ? errno : 0;
      if (error == 0) std::raise(SIGSTOP);
      ::_exit(error);
    }
    int status = 0;
    ::waitpid(children.back(), &status, WUNTRACED);
    if (WIFSTOPPED(status)) return 0;
    children.pop_back();
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  };
  const auto one_less = [&] {
    ::kill(children.back(), SIGKILL);
    ::waitpid(children.back(), nullptr, 0);
    children.pop_back();
  };
  for (int processes = 1; processes < 254; ++processes) ASSERT_EQ(one_more(), 0) << processes;
  EXPECT_GT(one_more(), 0);
  one_less();
  EXPECT_EQ(one_more(), 0);
  while (!children.empty()) one_less();
}

// On the adapter $IA_NAME, if that is set.
TEST(DatLimits, TheLengthOfAnEvd) {
  DAT_EVD_HANDLE evd = DAT_HANDLE_NULL;
  DAT_IA_HANDLE ia = DAT_HANDLE_NULL;
  const char* name = std::getenv("IA_NAME");
  ASSERT_EQ(dat_ia_open(name != nullptr ? name : "fabric", 8, &evd, &ia), DAT_SUCCESS);
  EXPECT_EQ(dat_evd_create(ia, 1'048'576, nullptr, DAT_EVD_DTO_FLAG, &evd), DAT_SUCCESS);
  EXPECT_EQ(DAT_GET_TYPE(dat_evd_create(ia, 1'048'577, nullptr, DAT_EVD_DTO_FLAG, &evd)),
            DAT_INSUFFICIENT_RESOURCES);
  EXPECT_EQ(dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG), DAT_SUCCESS);
}

// These take a minute and 5 GiB, so they run only when asked for.
using LongLimits = Limits;

TEST_F(LongLimits, Qps) {
  ibv_cq* both = cq();
  ibv_qp_init_attr wanted{
      .send_cq = both, .recv_cq = both, .cap = {1, 1, 1, 1}, .qp_type = IBV_QPT_RC};
  EXPECT_EQ(most([&] { return ibv_create_qp(pd, &wanted); }, ibv_destroy_qp), 65'536);
}

TEST_F(LongLimits, ObjectsWithoutQueues) {
  char byte = 0;
  ibv_ah_attr address = address_of(gid);
  EXPECT_EQ(most([&] { return ibv_alloc_pd(context); }, ibv_dealloc_pd),
            kMostObjects - 1);  // And `pd`
  EXPECT_EQ(most([&] { return ibv_reg_mr(pd, &byte, 1, 0); }, ibv_dereg_mr), kMostObjects);
  EXPECT_EQ(most([&] { return ibv_alloc_mw(pd, IBV_MW_TYPE_1); }, ibv_dealloc_mw), kMostObjects);
  EXPECT_EQ(most([&] { return ibv_create_ah(pd, &address); }, ibv_destroy_ah), kMostObjects);
}

TEST_F(LongLimits, Cqs) {
  EXPECT_EQ(most([&] { return ibv_create_cq(context, 1, nullptr, nullptr, 0); }, ibv_destroy_cq),
            kMostObjects);
}

TEST_F(LongLimits, Srqs) {
  ibv_srq_init_attr wanted{.attr = {1, 1}};
  EXPECT_EQ(most([&] { return ibv_create_srq(pd, &wanted); }, ibv_destroy_srq), kMostObjects);
}

}  // namespace
}  // namespace verbs_suite
