// A device that lacks atomics, memory windows and shared receive queues. No back end has one, so
// this program stands between the provider and ibv_query_device.
#include <dlfcn.h>
#include <infiniband/verbs.h>

#include "harness/suite.h"

namespace {

std::atomic<bool> hides_features = false;

}  // namespace

[[gnu::visibility("default")]] int ibv_query_device(ibv_context* context,
                                                    ibv_device_attr* device_attr) {
  const auto next =
      reinterpret_cast<decltype(&ibv_query_device)>(dlsym(RTLD_NEXT, "ibv_query_device"));
  const int result = next(context, device_attr);
  if (result == 0 && hides_features) {
    device_attr->atomic_cap = IBV_ATOMIC_NONE;
    device_attr->device_cap_flags &=
        ~(IBV_DEVICE_MEM_WINDOW | IBV_DEVICE_MEM_WINDOW_TYPE_2A | IBV_DEVICE_MEM_WINDOW_TYPE_2B);
    device_attr->max_srq = 0;
  }
  return result;
}

namespace conformance {
namespace {

using LesserDevice = NoIa;

OUR_CHOICE(LesserDevice, TransfersWorkAndWhatItLacksIsAnUnsupportedModel) {
  mark_provoked();
  hides_features = true;
  const Pair pair;
  hides_features = false;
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
