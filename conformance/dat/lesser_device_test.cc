// Devices that lack features, or claim more than they have. So that these run on every back end,
// this program stands between the provider and ibv_query_device.
#include <dlfcn.h>
#include <infiniband/verbs.h>

#include "harness/suite.h"

namespace {

std::atomic<void (*)(ibv_device_attr&)> disguise = nullptr;

}  // namespace

[[gnu::visibility("default")]] int ibv_query_device(ibv_context* context,
                                                    ibv_device_attr* device_attr) {
  const auto next =
      reinterpret_cast<decltype(&ibv_query_device)>(dlsym(RTLD_NEXT, "ibv_query_device"));
  const int result = next(context, device_attr);
  if (const auto change = disguise.load(); change && result == 0) change(*device_attr);
  return result;
}

namespace conformance {
namespace {

using LesserDevice = NoIa;

void disguise_as(void (*change)(ibv_device_attr&)) {
  mark_provoked();
  disguise = change;
}

OUR_CHOICE(LesserDevice, WindowsThatItsDriverCannotMakeAreNotAdvertised) {
  disguise_as([](ibv_device_attr& bnxt_re) { bnxt_re.vendor_id = 0x14e4; });
  EXPECT_GT(Ia().attr.max_rmrs, 0);
  const Fault absent("fail call=ibv_alloc_mw errno=EOPNOTSUPP");
  const Ia ia;
  EXPECT_EQ(ia.attr.max_rmrs, 0);
}

OUR_CHOICE(LesserDevice, OnMlx5MoreRequestsThanWerePromisedMayBeAShortage) {
  disguise_as([](ibv_device_attr& mlx5) {
    mlx5.vendor_id = 0x2c9;
    mlx5.vendor_part_id = 4125;
    mlx5.max_qp_wr = 2200;
    mlx5.max_sge = 30;
  });
  Ia ia;
  ASSERT_EQ(ia.attr.max_dto_per_ep, 200 - (on_iwarp() ? 2 : 1));  // of 11 blocks each
  const DAT_EP_ATTR more = with(&DAT_EP_ATTR::max_request_dtos, 500);
  const Ep ep(ia, {more});
  DAT_EP_HANDLE none = nullptr;
  const Fault too_long("fail call=ibv_create_qp errno=EINVAL");
  dat::ep_create(ia, ia.pz, ep.receives, ep.requests, ep.connection, &more, &none)
      .gives(out_of(DAT_RESOURCE_TEP));
}

OUR_CHOICE(LesserDevice, AnSrqThatItCannotResizeHasRoomToGrow) {
  disguise_as([](ibv_device_attr& most) { most.device_cap_flags &= ~IBV_DEVICE_SRQ_RESIZE; });
  Ia ia;
  const Srq srq = ia.new_srq(8);
  const Ep ep(ia, {.srq = srq});
  const Fault fixed_srq("fail call=ibv_modify_srq errno=EINVAL", Fault::kMayNotFire);
  const Fault fixed_cq("fail call=ibv_resize_cq errno=EOPNOTSUPP", Fault::kMayNotFire);
  dat::srq_resize(srq, 1000);
  for (int n = 0; n < 1000; ++n) srq.recv(n);
}

OUR_CHOICE(LesserDevice, TransfersWorkAndWhatItLacksIsAnUnsupportedModel) {
  disguise_as([](ibv_device_attr& poor) {
    poor.atomic_cap = IBV_ATOMIC_NONE;
    poor.device_cap_flags &=
        ~(IBV_DEVICE_MEM_WINDOW | IBV_DEVICE_MEM_WINDOW_TYPE_2A | IBV_DEVICE_MEM_WINDOW_TYPE_2B);
    poor.max_srq = 0;
  });
  const Pair pair;
  pair.connect();
  pair.exchange();

  const Ia& ia = pair.ia;
  EXPECT_EQ(ia.attr.max_rmrs, 0);
  EXPECT_EQ(ia.provider.srq_supported, DAT_FALSE);
  DAT_HANDLE made = nullptr;
  dat::rmr_create(ia.pz, &made).gives(DAT_MODEL_NOT_SUPPORTED);
  DAT_SRQ_ATTR attributes{8, 1, DAT_SRQ_LW_DEFAULT};
  dat::srq_create(ia, ia.pz, &attributes, &made).gives(DAT_MODEL_NOT_SUPPORTED);
#if SUITE_DAT == 2
  dat::rmr_create_for_ep(ia.pz, &made).gives(DAT_MODEL_NOT_SUPPORTED);
  DAT_LMR_TRIPLET local = pair.client.memory.local(0, 8);
  DAT_RMR_TRIPLET remote = pair.server.memory.remote(0, 8);
  dat::extension(dat_ib_post_fetch_and_add(pair.client.handle, DAT_UINT64{1}, &local, cookie_of(1),
                                           &remote, kNoFlags))
      .gives(DAT_MODEL_NOT_SUPPORTED);
#endif
}

}  // namespace
}  // namespace conformance
