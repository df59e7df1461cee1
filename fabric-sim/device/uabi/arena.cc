#include "device/uabi/arena.h"

#include <sys/mman.h>

#include "base/error.h"

namespace fabric::uabi {
namespace {

constexpr std::size_t kChunkSize = std::size_t{16} << 20;  // Address space, until it is touched.
constexpr std::size_t kWorthReturning = std::size_t{64} << 10;

}  // namespace

Arena::Extent Arena::allocate(std::size_t size) {
  const auto page = static_cast<std::size_t>(::getpagesize());
  size = (size + page - 1) & -page;
  if (const auto same = free_.find(size); same != free_.end()) return free_.extract(same).mapped();

  if (unused_.size < size) {
    const std::size_t grown = std::max(size, kChunkSize);
    checked(::ftruncate(file_.fd(), static_cast<off_t>(file_size_ + grown)),
            "making room for a queue");
    unused_ = {chunks_.emplace_back(Mapping::shared(file_.fd(), grown, file_size_)).data(),
               file_size_, grown};
    file_size_ += grown;
  }
  // From the top down, as mmap hands out addresses. The driver's mappings then merge, and tens of
  // thousands of queues stay within vm.max_map_count.
  unused_.size -= size;
  return {unused_.data + unused_.size, unused_.offset + unused_.size, size};
}

void Arena::free(const Extent& extent) {
  if (extent.size >= kWorthReturning) ::madvise(extent.data, extent.size, MADV_REMOVE);
  free_.emplace(extent.size, extent);
}

}  // namespace fabric::uabi
