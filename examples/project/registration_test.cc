// A DAT 1.2 program learns that memory could not be registered, and can try again.
#include <dat/udat.h>
#include <fabric-sim/gtest.h>

#include <array>

namespace {

class Registration : public fabric_sim::Test {
 protected:
  void SetUp() override {
    char name[] = "fabric";
    DAT_EVD_HANDLE async_errors = DAT_HANDLE_NULL;
    ASSERT_EQ(dat_ia_open(name, 8, &async_errors, &ia_), DAT_SUCCESS);
    ASSERT_EQ(dat_pz_create(ia_, &zone_), DAT_SUCCESS);
  }

  void TearDown() override { EXPECT_EQ(dat_ia_close(ia_, DAT_CLOSE_ABRUPT_FLAG), DAT_SUCCESS); }

  DAT_RETURN register_buffer() {
    DAT_REGION_DESCRIPTION region{};
    region.for_va = buffer_.data();
    DAT_LMR_HANDLE lmr = DAT_HANDLE_NULL;
    DAT_LMR_CONTEXT local_key = 0;
    DAT_RMR_CONTEXT remote_key = 0;
    DAT_VLEN length = 0;
    DAT_VADDR address = 0;
    return dat_lmr_create(ia_, DAT_MEM_TYPE_VIRTUAL, region, buffer_.size(), zone_,
                          DAT_MEM_PRIV_ALL_FLAG, &lmr, &local_key, &remote_key, &length, &address);
  }

 private:
  DAT_IA_HANDLE ia_ = DAT_HANDLE_NULL;
  DAT_PZ_HANDLE zone_ = DAT_HANDLE_NULL;
  std::array<char, 4096> buffer_{};
};

TEST_F(Registration, FailsWhileTheAdapterHasNoMemory) {
  {
    const fabric_sim::Fault no_memory("fail call=ibv_reg_mr errno=ENOMEM");
    EXPECT_EQ(DAT_GET_TYPE(register_buffer()), DAT_INSUFFICIENT_RESOURCES);
    EXPECT_TRUE(wait_for("DAT_INSUFFICIENT_RESOURCES"));
  }
  EXPECT_EQ(register_buffer(), DAT_SUCCESS);
}

}  // namespace
