#include "device/pinning/pin.h"

#include <linux/membarrier.h>
#include <sched.h>

#include <algorithm>
#include <bit>
#include <cassert>
#include <csignal>
#include <optional>

namespace fabric::pinning {
namespace {

// The lock, with signals blocked: a garbage collector suspends threads by signal, and then unmaps
// memory. Not by pthread_sigmask, which would unblock what libc has blocked in an ending thread.
class Hold {
 public:
  explicit Hold(OwnedLock& lock) : lock_(lock) {
    const std::uint64_t blocked = ~(1ULL << (SIGSEGV - 1) | 1ULL << (SIGBUS - 1));
    ::syscall(SYS_rt_sigprocmask, SIG_BLOCK, &blocked, &mask_, sizeof mask_);
    lock_.lock();
  }
  Hold(const Hold&) = delete;
  ~Hold() {
    lock_.unlock();
    ::syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask_, nullptr, sizeof mask_);
  }

 private:
  OwnedLock& lock_;
  std::uint64_t mask_ = 0;
};

}  // namespace

void PinTable::insert(const Extent& extent) {
  assert(!extent.now.empty() &&
         page_start(extent.now.start | extent.now.end) == (extent.now.start | extent.now.end));
  const auto entry = extents_.insert(
      {{static_cast<int>(std::bit_width(extent.now.size())), extent.now.start}, extent});
  extent.pin->extents_.emplace(extent.origin, entry);
}

void PinTable::erase(Extents::iterator entry) {
  entry->second.pin->extents_.erase(entry->second.origin);
  extents_.erase(entry);
}

PinTable::Found PinTable::overlapping(Range range) {
  Found found(&pool_);
  for (auto entry = extents_.begin(); entry != extents_.end() && !range.empty();) {
    const int width = entry->first.first;
    const Address earliest = range.start - std::min(range.start, Address{1} << width);
    const auto beyond = extents_.lower_bound({width, range.end});
    for (entry = extents_.lower_bound({width, earliest}); entry != beyond; ++entry) {
      if (entry->second.now.end > range.start) found.push_back(entry);
    }
    entry = extents_.lower_bound({width + 1, 0});
  }
  return found;
}

// Splits the extents at the edges of the range, and gives those inside it.
PinTable::Found PinTable::cut(Range range) {
  for (const auto entry : overlapping(range)) {
    const Extent whole = entry->second;
    const Address start = std::max(whole.now.start, range.start);
    const Address end = std::min(whole.now.end, range.end);
    erase(entry);
    for (const Range part : {Range{whole.now.start, start}, {start, end}, {end, whole.now.end}}) {
      Extent extent = whole;
      extent.origin += part.start - whole.now.start;
      extent.now = part;
      if (!part.empty()) insert(extent);
    }
    whole.pin->disturbed_ = true;
  }
  return overlapping(range);
}

// The parts of the range that some pin holds, in order and apart.
std::pmr::vector<Range> PinTable::held_parts(Range range) {
  Found found = overlapping(range);
  std::ranges::sort(found, {}, [](auto entry) { return entry->second.now.start; });
  std::pmr::vector<Range> parts(&pool_);
  for (const auto entry : found) {
    const Range now = entry->second.now;
    if (parts.empty() || now.start > parts.back().end) {
      parts.push_back({std::max(now.start, range.start), 0});
    }
    parts.back().end = std::max(parts.back().end, std::min(now.end, range.end));
  }
  return parts;
}

void PinTable::relocate(Range range, Address to, bool aside) {
  for (const auto entry : cut(range)) {
    Extent extent = entry->second;
    erase(entry);
    extent.now = {to + (extent.now.start - range.start), to + (extent.now.end - range.start)};
    extent.aside = aside;
    insert(extent);
  }
}

bool PinTable::holds(Range range) noexcept {
  if (lock_.is_mine()) return false;
  const Hold hold(lock_);
  return !overlapping(range).empty();
}

bool PinTable::touches(const Change& change) {
  return std::ranges::any_of(
      std::array{change.lost[0], change.lost[1], change.copied, change.moved, change.protected_as},
      [&](Range range) { return !overlapping(range).empty(); });
}

// After the barrier, a copy has either seen `changing_` or can be seen in `copier_`. If it is this
// thread's, a signal handler has interrupted it.
void PinTable::stop_copies() {
  changing_ = true;
  ::syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0);
  ::syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0);
  for (const void* copier; (copier = copier_) != nullptr && copier != this_thread();) {
    ::sched_yield();
  }
}

long PinTable::around(const Change& change, const std::function<long()>& call) noexcept {
  // The table's own calls come here too.
  if (lock_.is_mine()) return call();
  std::optional<Hold> hold(std::in_place, lock_);
  if (!touches(change)) {
    hold.reset();
    return call();
  }
  const int callers_errno = errno;
  stop_copies();
  const long result = carry_out(change, call);
  changing_ = false;
  if (result != -1) errno = callers_errno;
  return result;
}

long PinTable::carry_out(const Change& change, const std::function<long()>& call) {
  struct Saved {
    Range part;
    Range aside;
    bool moved = false;
  };
  std::pmr::vector<Saved> saved(&pool_);
  const auto save = [&](Range range, auto keep_at) {
    for (const Range part : held_parts(range)) {
      const Address aside = map_pages(part.size());
      if (aside != 0) keep_at(Saved{part, {aside, aside + part.size()}});
    }
  };
  for (const Range range : change.lost) {
    save(range, [&](Saved one) {
      // Or the kernel would unlock the whole of their mapping.
      ::syscall(SYS_munlock, one.part.start, one.part.size());
      one.moved = move_pages(one.part, one.aside.start);
      saved.push_back(one);
    });
  }
  save(change.copied, [&](const Saved& one) {
    peek(one.part, reinterpret_cast<void*>(one.aside.start));
    saved.push_back(one);
  });
  // poke() can write to protected pages only if they are private.
  save((change.protection & PROT_WRITE) == 0 ? change.protected_as : Range{},
       [&](const Saved& one) {
         alias_pages(one.part, one.aside.start) ? saved.push_back(one) : unmap_pages(one.aside);
       });

  const long result = call();
  if (result == -1) {
    const int error = errno;
    for (const Saved& one : saved) {
      if (one.moved) move_pages(one.aside, one.part.start);
      unmap_pages(one.aside);
    }
    errno = error;
    return result;
  }

  for (const Saved& one : saved) relocate(one.part, one.aside.start, true);
  if (static_cast<Address>(result) != change.moved.start) relocate(change.moved, result, false);
  for (const auto entry : cut(change.protected_as)) entry->second.protection = change.protection;
  return result;
}

Pin::Pin(PinTable& table, Range bytes) : table_(table), extents_(&table.pool_) {
  if (bytes.empty()) return;
  const Range pages{page_start(bytes.start), page_end(bytes.end)};
  const Hold hold(table_.lock_);
  table_.insert({.pin = this, .origin = pages.start, .now = pages});
}

Pin::~Pin() {
  const Hold hold(table_.lock_);
  while (!extents_.empty()) {
    const PinTable::Extent extent = extents_.begin()->second->second;
    table_.erase(extents_.begin()->second);
    if (!extent.aside) continue;
    Address unheld = extent.now.start;
    for (const Range part : table_.held_parts(extent.now)) {
      unmap_pages({std::exchange(unheld, part.end), part.start});
    }
    unmap_pages({unheld, extent.now.end});
  }
}

FABRIC_RARE void Pin::access_by_extents(
    std::byte* data, std::size_t size, int need,
    const std::function<void(std::byte*, std::size_t)>& use) const {
  const Hold hold(table_.lock_);
  for (auto origin = reinterpret_cast<Address>(data); size != 0;) {
    const PinTable::Extent& extent = std::prev(extents_.upper_bound(origin))->second->second;
    const Address start = extent.now.start + (origin - extent.origin);
    assert(start < extent.now.end);
    alignas(8) std::array<std::byte, 1024> copy;
    const bool forbidden = (extent.protection & need) == 0;
    const Range part{
        start, start + std::min({size, extent.now.end - start, forbidden ? copy.size() : size})};

    // An adapter does not ask the page tables, so mprotect does not stop it.
    bool done =
        forbidden && peek(part, copy.data()) && (need == PROT_READ || poke(part, copy.data()));
    if (done) use(copy.data(), part.size());
    if (done && need == PROT_WRITE) poke(part, copy.data());
    if (!done) use(reinterpret_cast<std::byte*>(start), part.size());
    origin += part.size();
    size -= part.size();
  }
}

}  // namespace fabric::pinning
