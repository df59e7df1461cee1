// Hooks on protection domains, memory regions and multicast groups, of which we keep only a count.
#include <cstring>

#include "interposer/loader/callers.h"
#include "interposer/loader/next.h"
#include "interposer/verbs/lifetimes.h"
#include "interposer/verbs/newer.h"
#include "shared/board/relaxed.h"

#undef ibv_reg_mr
#undef ibv_reg_mr_iova

namespace fabric::interposer {
namespace {

// Every form of registration is ibv_reg_mr to the rules. The library ends some forms in others.
template <typename Function, typename... Arguments>
ibv_mr* register_with(Function function, std::uint64_t pinned, Arguments... arguments) {
  const auto make = [&]() -> ibv_mr* {
    const Unobserved nested_calls;
    if (function != nullptr) return function(arguments...);
    errno = EOPNOTSUPP;
    return nullptr;
  };
  ibv_mr* mr = create_object("ibv_reg_mr", Object::kMr, make, pinned);
  if (mr != nullptr && check::checking()) check::issued_key(mr->lkey);
  return mr;
}

std::uint64_t pinned_by(const void* address, size_t length, unsigned access) {
  return (access & IBV_ACCESS_ON_DEMAND) == 0 ? pages_spanned(address, length) : 0;
}

// --check follows these forms alone. The others need not be memory of the program's.
ibv_mr* checked_region(ibv_mr* mr, std::uint64_t iova, unsigned access) {
  if (mr != nullptr && check::checking()) check::registered(*mr, iova, access);
  return mr;
}

ibv_mr* register_region(ibv_pd* pd, void* address, size_t length, std::uint64_t iova,
                        unsigned access) {
  if ((access & IBV_ACCESS_RELAXED_ORDERING) != 0 && current_run() != nullptr && !on_kernel()) {
    access |= board::kAccessRelaxed;
  }
  if (check::uses_destroyed("ibv_reg_mr", pd)) return nullptr;
  return checked_region(
      register_with(FABRIC_NEXT(ibv_reg_mr_iova2), pinned_by(address, length, access), pd, address,
                    length, iova, access),
      iova, access);
}

}  // namespace

FABRIC_HOOK ibv_pd* ibv_alloc_pd(ibv_context* context) {
  if (check::uses_destroyed("ibv_alloc_pd", context)) return nullptr;
  const OnDevice on_device(context);
  const InsideCm inside = inside_cm_if_caller();
  ibv_pd* pd = create_object("ibv_alloc_pd", Object::kPd,
                             [&] { return FABRIC_NEXT(ibv_alloc_pd)(context); });
  if (pd != nullptr && check::checking()) check::made_pd(pd);
  return pd;
}

FABRIC_HOOK int ibv_dealloc_pd(ibv_pd* pd) {
  return destroy_object("ibv_dealloc_pd", Object::kPd, pd,
                        [&] { return FABRIC_NEXT(ibv_dealloc_pd)(pd); });
}

FABRIC_HOOK ibv_mr* ibv_reg_mr(ibv_pd* pd, void* address, size_t length, int access) {
  const OnDevice on_device(pd->context);
  return register_region(pd, address, length, handle_of(address), access);
}

FABRIC_HOOK ibv_mr* ibv_reg_mr_iova(ibv_pd* pd, void* address, size_t length, std::uint64_t iova,
                                    int access) {
  const OnDevice on_device(pd->context);
  return register_region(pd, address, length, iova, access);
}

FABRIC_HOOK ibv_mr* ibv_reg_mr_iova2(ibv_pd* pd, void* address, size_t length, std::uint64_t iova,
                                     unsigned access) {
  const OnDevice on_device(pd->context);
  return register_region(pd, address, length, iova, access);
}

// The pages of a dma-buf are its exporter's, and are not charged to the process.
FABRIC_HOOK ibv_mr* ibv_reg_dmabuf_mr(ibv_pd* pd, std::uint64_t offset, size_t length,
                                      std::uint64_t iova, int fd, int access) {
  const OnDevice on_device(pd->context);
  return register_with(FABRIC_NEXT(ibv_reg_dmabuf_mr), 0, pd, offset, length, iova, fd, access);
}

FABRIC_HOOK ibv_mr* ibv_reg_mr_ex(ibv_pd* pd, ibv_mr_init_attr* attr) {
  const OnDevice on_device(pd->context);
  RegionAttributes region{};
  std::memcpy(&region, attr, sizeof region);
  const bool pins = (region.mask & RegionAttributes::kHasAddress) != 0;
  return register_with(FABRIC_NEXT_IF_ANY(ibv_reg_mr_ex),
                       pins ? pinned_by(region.address, region.length, region.access) : 0, pd,
                       attr);
}

FABRIC_HOOK ibv_mr* ibv_reg_buf_mr(ibv_pd* pd, ibv_buf* buffer, void* address, size_t length,
                                   int access) {
  const OnDevice on_device(pd->context);
  return register_with(FABRIC_NEXT_IF_ANY(ibv_reg_buf_mr), pinned_by(address, length, access), pd,
                       buffer, address, length, access);
}

FABRIC_HOOK int ibv_rereg_mr(ibv_mr* mr, int flags, ibv_pd* pd, void* address, size_t length,
                             int access) {
  if (check::uses_destroyed("ibv_rereg_mr", mr, pd)) return IBV_REREG_MR_ERR_INPUT;
  const OnDevice on_device(mr->context);
  return intercept("ibv_rereg_mr", [&] {
    const bool moves = (flags & IBV_REREG_MR_CHANGE_TRANSLATION) != 0;
    if (moves && !room_to_pin(pages_spanned(address, length))) {
      errno = ENOMEM;
      return int{IBV_REREG_MR_ERR_INPUT};
    }
    std::optional<Item> item = remove_item(Object::kMr, handle_of(mr));
    if (check::checking()) check::deregistered(*mr, /*for_good=*/false);
    const int result = FABRIC_NEXT(ibv_rereg_mr)(mr, flags, pd, address, length, access);
    if (item) {
      item->pinned = pages_spanned(mr->addr, mr->length);
      add_item(*item);
    }
    return result;
  });
}

FABRIC_HOOK int ibv_dereg_mr(ibv_mr* mr) {
  return destroy_object("ibv_dereg_mr", Object::kMr, mr, [&] {
    if (!check::checking()) return FABRIC_NEXT(ibv_dereg_mr)(mr);
    const ibv_mr before = *mr;
    const int code = FABRIC_NEXT(ibv_dereg_mr)(mr);
    if (code == 0) check::deregistered(before);
    return code;
  });
}

FABRIC_HOOK int ibv_attach_mcast(ibv_qp* qp, const ibv_gid* gid, std::uint16_t lid) {
  if (check::uses_destroyed("ibv_attach_mcast", qp)) return EINVAL;
  const OnDevice on_device(qp->context);
  return intercept("ibv_attach_mcast", [&] { return FABRIC_NEXT(ibv_attach_mcast)(qp, gid, lid); });
}

FABRIC_HOOK int ibv_detach_mcast(ibv_qp* qp, const ibv_gid* gid, std::uint16_t lid) {
  if (check::uses_destroyed("ibv_detach_mcast", qp)) return EINVAL;
  return intercept("ibv_detach_mcast", [&] { return FABRIC_NEXT(ibv_detach_mcast)(qp, gid, lid); });
}

}  // namespace fabric::interposer
