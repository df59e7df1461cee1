#include "device/pinning/pages.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <atomic>
#include <new>

#include "base/fd.h"

// All by bare system calls: other libraries' hooks are to see only what the program does.
namespace fabric::pinning {
namespace {

// libstdc++ asks for no more, and no page is smaller.
constexpr std::size_t kSmallestPage = 4096;

bool transfer(long call, Range range, const void* buffer) {
  const Fd memory(static_cast<int>(
      ::syscall(SYS_openat, AT_FDCWD, "/proc/thread-self/mem", O_RDWR | O_CLOEXEC)));
  for (std::size_t done = 0; done < range.size();) {
    const long size = ::syscall(call, memory.get(), static_cast<const char*>(buffer) + done,
                                range.size() - done, range.start + done);
    if (size <= 0) return false;
    done += size;
  }
  return true;
}

}  // namespace

Address page_start(Address address) { return address & -static_cast<Address>(::getpagesize()); }
Address page_end(Address address) { return page_start(address + ::getpagesize() - 1); }

Address map_pages(std::size_t size) {
  static constinit std::atomic<Address> used = 0;
  const Address halfway = page_start(reinterpret_cast<Address>(&used) / 2);
  const long pages =
      ::syscall(SYS_mmap, halfway + used.fetch_add(page_end(size)), size, PROT_READ | PROT_WRITE,
                MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0L);
  return pages == -1 ? 0 : pages;
}

void unmap_pages(Range pages) {
  if (!pages.empty()) ::syscall(SYS_munmap, pages.start, pages.size());
}

bool move_pages(Range from, Address to) {
  const long flags = MREMAP_MAYMOVE | MREMAP_FIXED | MREMAP_DONTUNMAP;
  if (::syscall(SYS_mremap, from.start, from.size(), from.size(), flags, to) != -1) return true;
  const bool spans_mappings = errno == EFAULT;
  // A refusal may have unmapped the destination.
  ::syscall(SYS_mmap, to, from.size(), PROT_READ | PROT_WRITE,
            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1, 0L);
  const std::size_t half = page_start(from.size() / 2);
  if (!spans_mappings || half == 0) {
    peek(from, reinterpret_cast<void*>(to));
    return false;
  }
  const bool moved = move_pages({from.start, from.start + half}, to);
  return move_pages({from.start + half, from.end}, to + half) || moved;
}

// One by one, since the kernel would not notice the end of a mapping.
bool alias_pages(Range from, Address to) {
  const long page = ::getpagesize();
  for (std::size_t done = 0; done < from.size(); done += page) {
    const long flags = MREMAP_MAYMOVE | MREMAP_FIXED;
    if (::syscall(SYS_mremap, from.start + done, 0L, page, flags, to + done) == -1) return false;
  }
  return ::syscall(SYS_mprotect, to, from.size(), PROT_READ | PROT_WRITE) == 0;
}

bool peek(Range from, void* into) { return transfer(SYS_pread64, from, into); }
bool poke(Range into, const void* from) { return transfer(SYS_pwrite64, into, from); }

void* PageResource::do_allocate(std::size_t size, std::size_t alignment) {
  const Address pages = alignment <= kSmallestPage ? map_pages(size) : 0;
  if (pages == 0) throw std::bad_alloc();
  return reinterpret_cast<void*>(pages);
}

void PageResource::do_deallocate(void* block, std::size_t size, std::size_t /*alignment*/) {
  unmap_pages({reinterpret_cast<Address>(block), reinterpret_cast<Address>(block) + size});
}

}  // namespace fabric::pinning
