// Rules meet every form of a call, including those that are newer than our headers. So the tests
// find the functions by name, and spell out the structures.
#include <dlfcn.h>
#include <fabric-sim/gtest.h>
#include <rdma/rdma_cma.h>
#include <rdma/rdma_cma_abi.h>
#include <unistd.h>

#include "harness/extended_loop.h"

namespace scenarios {
namespace {

template <typename Function>
Function* by_name(const char* name) {
  return reinterpret_cast<Function*>(made(dlsym(RTLD_DEFAULT, name), name));
}

template <typename Make>
void is_a_registration(const char* form, Make make) {
  SCOPED_TRACE(form);
  const fabric_sim::Fault fault("fail call=ibv_reg_mr errno=EPERM nth=1");
  EXPECT_EQ(make(), nullptr);
  EXPECT_EQ(errno, EPERM);
  // The library or the device may lack it.
  ibv_mr* mr = make();
  EXPECT_EQ(mr != nullptr ? ibv_dereg_mr(mr) : errno, mr != nullptr ? 0 : EOPNOTSUPP);
  EXPECT_EQ(fault.matched(), 2U) << "one match for each call, whatever the library calls in turn";
}

TEST(NewerCalls, EachFormOfRegistrationIsIbvRegMr) {
  play({}, [](Partner&) {
    VerbsDevice device;
    void* bytes = device.messages().all().data();
    struct {
      std::size_t length;
      int access;
      std::uint64_t mask, iova;
      void* address;
      std::uint64_t rest[4];
    } attr{.length = 64, .mask = 2, .address = bytes};
    is_a_registration("ex", [&] {
      return by_name<ibv_mr*(ibv_pd*, void*)>("ibv_reg_mr_ex")(device.pd(), &attr);
    });
    is_a_registration("iova", [&] {
      return ibv_reg_mr_iova2(device.pd(), bytes, 64, device.exposed().address, 0);
    });

    const fabric_sim::Fault fault("fail call=ibv_reg_mr errno=EPERM");
    EXPECT_EQ(ibv_reg_dmabuf_mr(device.pd(), 0, 64, 0, -1, 0), nullptr);
    EXPECT_EQ(errno, EPERM);
    using RegisterBuffer = ibv_mr*(ibv_pd*, void*, void*, std::size_t, int);
    EXPECT_EQ(by_name<RegisterBuffer>("ibv_reg_buf_mr")(device.pd(), nullptr, bytes, 64, 0),
              nullptr);
    EXPECT_EQ(errno, EPERM);
  });
}

TEST(NewerCalls, AnAddressHandleFromACompletionIsOneMatch) {
  play({}, [](Partner&) {
    const VerbsDevice device;
    const fabric_sim::Fault fault("fail call=ibv_create_ah errno=EPERM");
    ibv_wc completion{};
    ibv_grh header{};
    EXPECT_EQ(ibv_create_ah_from_wc(device.pd(), &completion, &header, 1), nullptr);
    EXPECT_EQ(errno, EPERM);
    EXPECT_EQ(fault.matched(), 1U);
  });
}

TEST(NewerCalls, SimRefusesFlushesAsAnAdapterWithoutThemDoes) {
  if (!on_sim()) GTEST_SKIP() << "the kernel's device may have them";
  play({}, [](Partner&) {
    constexpr std::uint64_t kWithFlush = 1 << 11;
    constexpr unsigned kFlushGlobal = 1 << 8;
    try {
      const ExtendedLoop loop(kWithFlush);
      ADD_FAILURE() << "the QP was made";
    } catch (const std::system_error& error) {
      EXPECT_EQ(error.code().value(), EOPNOTSUPP);
    }
    VerbsDevice device;
    EXPECT_EQ(ibv_reg_mr(device.pd(), device.messages().all().data(), 64, kFlushGlobal), nullptr);
    EXPECT_EQ(errno, EOPNOTSUPP);
  });
}

TEST(NewerCalls, AnAtomicWriteIsAWriteToRevokeKey) {
  static constexpr std::uint64_t kWithAtomicWrite = 1 << 12;
  play({}, [](Partner&) {
    std::optional<ExtendedLoop> loop;
    try {
      loop.emplace(kWithAtomicWrite);
    } catch (const std::system_error& error) {  // by a driver from before rdma-core 44
      EXPECT_EQ(error.code().value(), EOPNOTSUPP);
      return;
    }
    const fabric_sim::Fault revoked("revoke-key op=write");
    using AtomicWrite = void (*)(ibv_qp_ex*, std::uint32_t, std::uint64_t, const void*);
    ibv_qp_ex* qp = loop->qp();
    const std::uint64_t value = 1;
    ibv_wr_start(qp);
    (*reinterpret_cast<AtomicWrite*>(&qp->wr_abort + 1))(qp, 1, 0, &value);
    ibv_wr_abort(qp);
    EXPECT_EQ(revoked.fired(), 1U);
  });
}

// mlx5 does this when a QP reaches RTS.
TEST(NewerCalls, RulesOutlastADriverThatSetsWrCompleteAgain) {
  play({}, [](Partner&) {
    ExtendedLoop loop;
    loop.qp()->wr_complete = [](ibv_qp_ex* qp) {
      ibv_wr_abort(qp);
      return EALREADY;
    };
    const fabric_sim::Fault fault("fail call=ibv_post_send errno=EPERM nth=1");
    EXPECT_EQ(loop.write(1), EPERM);
    EXPECT_EQ(loop.write(2), EALREADY) << "the driver's new function is the one that is called";
  });
}

// What rdma_write_cm_event and rdma_get_cm_event write.
TEST(NewerCalls, AProgramsOwnCmEventComesBack) {
  if (!on_sim()) GTEST_SKIP() << "only recent kernels have the command";
  play({}, [](Partner&) {
    rdma_event_channel* channel = made(rdma_create_event_channel(), "rdma_create_event_channel");
    const auto command = [&](auto request, std::uint32_t number, std::uint16_t reply_size) {
      request.cmd = number;
      request.in = sizeof request - sizeof(ucma_abi_cmd_hdr);
      request.out = reply_size;
      return ::write(channel->fd, &request, sizeof request) < 0 ? errno : 0;
    };
    ucma_abi_create_id_resp id{};
    ucma_abi_event_resp event{};
    const ucma_abi_create_id create{.response = reinterpret_cast<std::uint64_t>(&id),
                                    .ps = RDMA_PS_TCP};
    ASSERT_EQ(command(create, UCMA_CMD_CREATE_ID, sizeof id), 0);

    constexpr std::uint32_t kWriteEvent = 24;
    constexpr std::uint32_t kUser = 18;
    struct WriteEvent {
      std::uint32_t cmd;
      std::uint16_t in, out;
      std::uint32_t id, reserved, event, status;
      std::uint64_t argument;
    };
    EXPECT_EQ(command(WriteEvent{.id = id.id, .event = RDMA_CM_EVENT_ESTABLISHED}, kWriteEvent, 0),
              EINVAL);
    ASSERT_EQ(command(WriteEvent{.id = id.id, .event = kUser, .status = 7, .argument = 99},
                      kWriteEvent, 0),
              0);
    const ucma_abi_get_event get{.response = reinterpret_cast<std::uint64_t>(&event)};
    ASSERT_EQ(command(get, UCMA_CMD_GET_EVENT, sizeof event), 0);
    EXPECT_EQ(event.id, id.id);
    EXPECT_EQ(event.event, kUser);
    EXPECT_EQ(event.status, 7U);
    EXPECT_EQ(event.param.conn.qp_num, 99U) << "where the argument lies";
    rdma_destroy_event_channel(channel);
  });
}

}  // namespace
}  // namespace scenarios
