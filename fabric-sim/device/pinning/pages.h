// Pages that belong to the device, and ways to get at the program's. Nothing here calls malloc,
// since malloc itself may be the caller.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory_resource>

namespace fabric::pinning {

using Address = std::uintptr_t;

// The addresses from `start` up to `end`.
struct Range {
  Address start = 0;
  Address end = 0;

  std::size_t size() const { return end - start; }
  bool empty() const { return end <= start; }
};

// Pinning faults every page in. That is slow, and only a program with a userfaultfd can tell.
inline constinit std::atomic<bool> program_handles_faults = false;

Address page_start(Address address);
Address page_end(Address address);

// Fresh pages, or zero if there are none. They lie far from the program's own, which so keeps the
// holes that it would have had: a stale registration bites when an address is used again.
Address map_pages(std::size_t size);
void unmap_pages(Range pages);

// Makes the very pages of `from` appear at `to`. Private memory reads as new afterwards. Where
// the kernel refuses, as it does for huge pages, their contents are copied. False if all were.
bool move_pages(Range from, Address to);
// Makes shared pages appear at `to` as well, and writable there. False if any is not shared.
bool alias_pages(Range from, Address to);

// As a debugger does: these never fault, and are not held back by mprotect. False if they fail.
bool peek(Range from, void* into);
bool poke(Range into, const void* from);

// For containers that must not use malloc.
class PageResource final : public std::pmr::memory_resource {
  void* do_allocate(std::size_t size, std::size_t alignment) override;
  void do_deallocate(void* block, std::size_t size, std::size_t alignment) override;
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }
};

}  // namespace fabric::pinning
