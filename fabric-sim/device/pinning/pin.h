// Registered memory is pinned: a region keeps the pages that it had when it was registered.
//
// An unprivileged process cannot lock a page to a second address, so the device uses the program's
// own addresses for as long as they lead to those pages. Just before a system call changes that,
// device/libc calls PinTable::around(). Pages that the program gives up are moved aside, to
// addresses of the device's, and stay there until their last pin goes. Pages that it moves are
// followed.
//
// That call may come from inside malloc, and the engine calls malloc, so it cannot wait for the
// engine's lock. The table has a lock and memory of its own. A copy does not take that lock, which
// would slow every packet: it marks itself in `copier_`, and a change waits for it to end.
#pragma once

#include <sys/mman.h>

#include <array>
#include <functional>
#include <map>
#include <vector>

#include "base/owned_lock.h"
#include "device/pinning/pages.h"

namespace fabric::pinning {

class Pin;

// What a system call will do to the program's pages, if it succeeds. All ranges are whole pages.
struct Change {
  std::array<Range, 2> lost;  // Unmapped, replaced or discarded.
  Range copied;               // The same, where the contents must be saved and not the pages.
  Range moved;                // To the address that the call returns.
  Range protected_as;         // With `protection`.
  int protection = 0;
};

class PinTable {
 public:
  // Runs the call, which returns -1 if it fails. Any thread may ask, with any lock but this one.
  long around(const Change& change, const std::function<long()>& call) noexcept;
  bool holds(Range range) noexcept;

 private:
  friend class Pin;

  // A stretch of a pin's pages that lie side by side.
  struct Extent {
    Pin* pin;
    Address origin;  // Where it lay when it was registered.
    Range now;
    int protection = PROT_READ | PROT_WRITE;
    bool aside = false;
  };
  // By the bit width of the size, then by place. Of each width, only the extents that start
  // shortly before a range can reach into it.
  using Extents = std::pmr::multimap<std::pair<int, Address>, Extent>;
  using Found = std::pmr::vector<Extents::iterator>;

  void insert(const Extent& extent);
  void erase(Extents::iterator entry);
  Found overlapping(Range range);
  Found cut(Range range);
  std::pmr::vector<Range> held_parts(Range range);
  void relocate(Range range, Address to, bool aside);
  bool touches(const Change& change);
  void stop_copies();
  long carry_out(const Change& change, const std::function<long()>& call);

  // libc gives up the stack of an ending thread after ThreadSanitizer has forgotten that thread.
  OwnedLock lock_{OwnedLock::Unannounced{}};
  std::atomic<const void*> copier_ = nullptr;  // The engine's lock admits one at a time.
  std::atomic<bool> changing_ = false;
  PageResource pages_;
  std::pmr::unsynchronized_pool_resource pool_{&pages_};
  Extents extents_{&pool_};
};

// The hold of one region on its pages.
class Pin {
 public:
  // Throws std::bad_alloc.
  Pin(PinTable& table, Range bytes);
  Pin(const Pin&) = delete;
  ~Pin();

  // Calls use(data, size) for each stretch, in order, of what was registered at these addresses.
  // `need` is PROT_READ or PROT_WRITE.
  template <typename Use>
  void access(std::byte* data, std::size_t size, int need, Use use) const {
    // stop_copies() supplies the processor's half of this fence.
    table_.copier_.store(this_thread(), std::memory_order_relaxed);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    const bool direct = !table_.changing_.load(std::memory_order_acquire) && !disturbed_;
    if (direct) use(data, size);
    table_.copier_.store(nullptr, std::memory_order_release);
    if (!direct) [[unlikely]]
      access_by_extents(data, size, need, use);
  }

 private:
  friend class PinTable;

  void access_by_extents(std::byte* data, std::size_t size, int need,
                         const std::function<void(std::byte*, std::size_t)>& use) const;

  PinTable& table_;
  std::pmr::map<Address, PinTable::Extents::iterator> extents_;  // By origin.
  bool disturbed_ = false;
};

}  // namespace fabric::pinning
