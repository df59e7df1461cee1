// Hooks on protection domains, memory regions and multicast groups, of which we keep only a count.
#include "interposer/loader/next.h"
#include "interposer/verbs/lifetimes.h"

#undef ibv_reg_mr
#undef ibv_reg_mr_iova

namespace fabric::interposer {
namespace {

// The library's other two forms end in this one, by way of our hook in some builds and not others.
ibv_mr* register_region(ibv_pd* pd, void* address, size_t length, std::uint64_t iova,
                        unsigned access) {
  const bool pins = (access & IBV_ACCESS_ON_DEMAND) == 0;
  return create_object(
      "ibv_reg_mr", Object::kMr,
      [&] { return FABRIC_NEXT(ibv_reg_mr_iova2)(pd, address, length, iova, access); },
      pins ? pages_spanned(address, length) : 0);
}

}  // namespace

FABRIC_HOOK ibv_pd* ibv_alloc_pd(ibv_context* context) {
  return create_object("ibv_alloc_pd", Object::kPd,
                       [&] { return FABRIC_NEXT(ibv_alloc_pd)(context); });
}

FABRIC_HOOK int ibv_dealloc_pd(ibv_pd* pd) {
  return destroy_object("ibv_dealloc_pd", Object::kPd, pd,
                        [&] { return FABRIC_NEXT(ibv_dealloc_pd)(pd); });
}

FABRIC_HOOK ibv_mr* ibv_reg_mr(ibv_pd* pd, void* address, size_t length, int access) {
  return register_region(pd, address, length, handle_of(address), access);
}

FABRIC_HOOK ibv_mr* ibv_reg_mr_iova(ibv_pd* pd, void* address, size_t length, std::uint64_t iova,
                                    int access) {
  return register_region(pd, address, length, iova, access);
}

FABRIC_HOOK ibv_mr* ibv_reg_mr_iova2(ibv_pd* pd, void* address, size_t length, std::uint64_t iova,
                                     unsigned access) {
  return register_region(pd, address, length, iova, access);
}

FABRIC_HOOK int ibv_rereg_mr(ibv_mr* mr, int flags, ibv_pd* pd, void* address, size_t length,
                             int access) {
  return intercept("ibv_rereg_mr", [&] {
    std::optional<Item> item = remove_item(Object::kMr, handle_of(mr));
    const int result = FABRIC_NEXT(ibv_rereg_mr)(mr, flags, pd, address, length, access);
    if (item) {
      item->pinned = pages_spanned(mr->addr, mr->length);
      add_item(*item);
    }
    return result;
  });
}

FABRIC_HOOK int ibv_dereg_mr(ibv_mr* mr) {
  return destroy_object("ibv_dereg_mr", Object::kMr, mr,
                        [&] { return FABRIC_NEXT(ibv_dereg_mr)(mr); });
}

FABRIC_HOOK int ibv_attach_mcast(ibv_qp* qp, const ibv_gid* gid, std::uint16_t lid) {
  return intercept("ibv_attach_mcast", [&] { return FABRIC_NEXT(ibv_attach_mcast)(qp, gid, lid); });
}

FABRIC_HOOK int ibv_detach_mcast(ibv_qp* qp, const ibv_gid* gid, std::uint16_t lid) {
  return intercept("ibv_detach_mcast", [&] { return FABRIC_NEXT(ibv_detach_mcast)(qp, gid, lid); });
}

}  // namespace fabric::interposer
