// The commands for protection domains, memory regions and memory windows.
#include <sys/mman.h>

#include "device/uabi/kernel.h"
#include "device/uabi/objects.h"
#include "device/uabi/uverbs.h"
#include "shared/board/relaxed.h"

namespace fabric::uabi {
namespace {

constexpr unsigned kKnownAccess = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE |
                                  IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC |
                                  IBV_ACCESS_MW_BIND | IBV_ACCESS_ZERO_BASED | IBV_ACCESS_HUGETLB |
                                  board::kAccessRelaxed;
// Hints, such as relaxed ordering, that a device may ignore.
constexpr unsigned kOptionalAccess = 0x3ff00000;

// The kernel would fault each page in. We see that all are mapped, and try the rights of the two
// ends.
void require_memory(std::uint64_t start, std::uint64_t length, bool writable) {
  constexpr int kPopulateRead = 22;  // Since Linux 5.14; older ones answer EINVAL to any length.
  constexpr int kPopulateWrite = 23;
  const auto page = static_cast<std::uint64_t>(::getpagesize());
  const std::uint64_t first = start & -page;
  const std::uint64_t last = (start + length - 1) & -page;
  // Linux counts pages, so a region of no bytes is refused only at the start of one.
  if ((length == 0 && start == first) || start + length < start || last + page <= last) {
    refuse(EINVAL, "bad-memory", "a region cannot have ", length, " bytes at ", trace::hex(start));
  }
  const auto refuse_range = [&](const char* fault) {
    refuse(EFAULT, "bad-memory", "not all of the ", length, " bytes at ", trace::hex(start),
           " are ", fault);
  };
  // Not msync, of which valgrind would complain that it touches the neighbours of a heap block.
  std::array<unsigned char, 4096> resident;
  for (std::uint64_t left = last + page - first, size = 0; left != 0; left -= size) {
    size = std::min(left, resident.size() * page);
    if (::syscall(SYS_mincore, last + page - left, size, resident.data()) != 0)
      refuse_range("mapped");
  }
  static const bool can_populate = ::madvise(nullptr, 0, kPopulateRead) == 0;
  const auto populate = [&](std::uint64_t from, std::uint64_t size) {
    const int advice = writable ? kPopulateWrite : kPopulateRead;
    if (can_populate && ::madvise(reinterpret_cast<void*>(from), size, advice) != 0) {
      refuse_range(writable ? "writable, as IBV_ACCESS_LOCAL_WRITE needs" : "readable");
    }
  };
  populate(first, pinning::program_handles_faults ? last + page - first : page);
  populate(last, page);
}

}  // namespace

void alloc_pd(Context& context, const ib_uverbs_alloc_pd& /*request*/, Reply& reply) {
  auto pd = std::make_unique<Pd>();
  reply.core(ib_uverbs_alloc_pd_resp{.pd_handle = pd->handle});
  context.add(std::move(pd));
}

void dealloc_pd(Context& context, const ib_uverbs_dealloc_pd& request, Reply& /*reply*/) {
  context.remove(context.get_unused<Pd>(request.pd_handle));
}

void reg_mr(Context& context, const ib_uverbs_reg_mr& request, Reply& reply) {
  Pd& pd = context.get<Pd>(request.pd_handle);
  const unsigned access = request.access_flags & ~kOptionalAccess;
  constexpr unsigned kFlushAccess = 0x300;  // IBV_ACCESS_FLUSH_GLOBAL and _PERSISTENT
  if ((access & (IBV_ACCESS_ON_DEMAND | kFlushAccess)) != 0) {
    refuse(EOPNOTSUPP, "unsupported", "the device has neither on-demand paging nor flush");
  }
  if ((access & ~kKnownAccess) != 0)
    refuse(EINVAL, "bad-argument", "the access flags have a bit that means nothing");
  const bool writable = (access & IBV_ACCESS_LOCAL_WRITE) != 0;
  if (!writable && (access & (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)) != 0) {
    throw Refusal{EINVAL, "remote write and atomic access need IBV_ACCESS_LOCAL_WRITE as well"};
  }
  if ((request.start ^ request.hca_va) % static_cast<unsigned>(::getpagesize()) != 0)
    refuse(EINVAL, "bad-argument", "the iova and the address must have one offset in their pages");
  if (request.length > context.engine().adapter().max_mr_size) {
    refuse(EINVAL, "over-limit", "the region is longer than the device's max_mr_size");
  }
  require_memory(request.start, request.length, writable);

  transport::Memory& memory = context.engine().memory();
  auto pin = std::make_unique<pinning::Pin>(
      *Kernel::pins(), pinning::Range{request.start, request.start + request.length});
  const wire::Key key =
      memory.add_region(pd.domain(), {reinterpret_cast<std::byte*>(request.start), request.length},
                        access & IBV_ACCESS_ZERO_BASED ? 0 : request.hca_va, access, pin.get());
  auto mr = std::make_unique<Mr>(pd, memory, key);
  mr->pin = std::move(pin);
  reply.core(ib_uverbs_reg_mr_resp{mr->handle, wire::raw(key), wire::raw(key)});
  context.add(std::move(mr));
}

void dereg_mr(Context& context, const ib_uverbs_dereg_mr& request, Reply& /*reply*/) {
  context.remove(context.get_unused<Mr>(request.mr_handle));
}

void alloc_mw(Context& context, const ib_uverbs_alloc_mw& request, Reply& reply) {
  Pd& pd = context.get<Pd>(request.pd_handle);
  within("the window's type", request.mw_type, IBV_MW_TYPE_2, IBV_MW_TYPE_1);
  const board::Adapter& adapter = context.engine().adapter();
  const unsigned flags = request.mw_type == IBV_MW_TYPE_1
                             ? unsigned{IBV_DEVICE_MEM_WINDOW}
                             : IBV_DEVICE_MEM_WINDOW_TYPE_2A | IBV_DEVICE_MEM_WINDOW_TYPE_2B;
  if (!adapter.alloc_mw || adapter.max_mw == 0 || (adapter.device_cap_flags & flags) == 0) {
    refuse(EOPNOTSUPP, "unsupported", "the adapter has no windows of type ", request.mw_type + 0);
  }
  transport::Memory& memory = context.engine().memory();
  auto mw = std::make_unique<Mw>(
      pd, memory, memory.add_window(pd.domain(), static_cast<ibv_mw_type>(request.mw_type)));
  reply.core(ib_uverbs_alloc_mw_resp{mw->handle, wire::raw(mw->key)});
  context.add(std::move(mw));
}

void dealloc_mw(Context& context, const ib_uverbs_dealloc_mw& request, Reply& /*reply*/) {
  context.remove(context.get_unused<Mw>(request.mw_handle));
}

}  // namespace fabric::uabi
