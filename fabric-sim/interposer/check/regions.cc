#include "interposer/check/regions.h"

#include "interposer/check/claims.h"

namespace fabric::interposer::check {
namespace {

constexpr unsigned kRemotelyWritable =
    IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC | IBV_ACCESS_MW_BIND;
constexpr std::size_t kDeadRegionsKept = 4096;

// How many regions touch each 64 KiB of memory. Addresses 4 GiB apart share a count.
constexpr unsigned kGranuleBits = 16;
constinit std::array<std::atomic<std::uint32_t>, 1 << 16> regions_in_granule{};

template <typename Visit>
bool any_granule(Range range, Visit visit) {
  if (range.empty()) return false;
  const std::uint64_t first = range.start >> kGranuleBits;
  const std::uint64_t last =
      std::min((range.end - 1) >> kGranuleBits, first + regions_in_granule.size() - 1);
  for (std::uint64_t granule = first; granule <= last; ++granule) {
    if (visit(regions_in_granule[granule % regions_in_granule.size()])) return true;
  }
  return false;
}

void count_region(Range range, int change) {
  any_granule(range, [&](auto& count) {
    count.store(count.load(std::memory_order_relaxed) + change, std::memory_order_relaxed);
    return false;
  });
}

// A cache registers whole pages, and rightly goes on using them after a block among them is freed.
bool is_undermined(const Region& region, const Hole& hole) {
  // An on-demand region holds no pages, and follows the mapping.
  return region.serial <= hole.serial && (region.access & IBV_ACCESS_ON_DEMAND) == 0 &&
         (hole.loss == Loss::kUnmapped || hole.range.contains(region.range));
}

void copy_text(const CallStack* stack, LostMemory::Text& into) {
  into[text_of(stack).copy(into.data(), into.size() - 1)] = '\0';
}

void tell_peers(Session& session, const Region& region, const Hole& hole) {
  if ((region.access & (kRemotelyWritable | IBV_ACCESS_REMOTE_READ)) == 0) return;
  Bulletin* own = session->bulletins.own_if_made();
  if (own == nullptr) return;
  LostMemory& lost = own->lost[own->losses++ % own->lost.size()];
  lost.key = 0;
  lost.local = hole.range.shared_with(region.range);
  lost.remote = Range::of(lost.local.start - region.range.start + region.iova, lost.local.size());
  lost.unmapped = hole.loss == Loss::kUnmapped;
  copy_text(hole.stack, lost.freed);
  copy_text(region.registered, lost.registered);
  lost.key = region.rkey + std::uint64_t{1};
}

template <typename Predicate>
void withdraw_losses(Session& session, Predicate is_over) {
  Bulletin* own = session->bulletins.own_if_made();
  if (own == nullptr || own->losses == 0) return;
  for (LostMemory& lost : own->lost) {
    if (lost.key != 0 && is_over(lost)) lost.key = 0;
  }
}

void forget_idle_holes(Session& session, Range range) {
  session->holes.overlapping(range, [&](const Hole& hole, auto handle) {
    bool matters = false;
    session->regions.overlapping(
        hole.range, [&](const Region& region, auto) { matters |= is_undermined(region, hole); });
    if (!matters) session->holes.erase(handle);
  });
}

// Whether its peer could write to us without saying so.
bool has_stranger(const ByHandle<Endpoint>::value_type& entry) {
  const Link* link = entry.second->link.get();
  if (link == nullptr || !link->connected) return false;
  const Notice* theirs = link->peer.notice;
  return theirs == nullptr || (theirs->id == link->peer_id && theirs->partner == Notice::kStranger);
}

void remember_dead(Session& session, const Region& region) {
  session->dead_regions[region.lkey] = region;
  session->dead_keys.push_back(region.lkey);
  if (session->dead_keys.size() <= kDeadRegionsKept) return;
  session->dead_regions.erase(session->dead_keys.front());
  session->dead_keys.pop_front();
}

}  // namespace

bool may_be_registered(Range range) {
  return any_granule(range, [](auto& count) { return count.load(std::memory_order_relaxed) != 0; });
}

void add_region(Session& session, Region region) {
  if (region.range.empty()) return;
  region.serial = ++registrations;
  session->regions_by_lkey.emplace(region.lkey, session->regions.insert(region));
  count_region(region.range, +1);
  if (Bulletin* own = session->bulletins.own();
      own != nullptr && (region.access & IBV_ACCESS_RELAXED_ORDERING) != 0) {
    own->relaxed_entry(region.rkey) = region.rkey + std::uint64_t{1};
  }
}

void remove_region(Session& session, Range range, std::uint32_t lkey, const CallStack* stack) {
  const auto [first, end] = session->regions_by_lkey.equal_range(lkey);
  const auto entry =
      std::find_if(first, end, [&](const auto& one) { return one.second->second.range == range; });
  if (entry == end) return;
  Region region = entry->second->second;
  session->regions.erase(entry->second);
  session->regions_by_lkey.erase(entry);
  count_region(range, -1);
  forget_idle_holes(session, range);

  std::uint64_t key = region.rkey + std::uint64_t{1};
  withdraw_losses(session, [&](const LostMemory& lost) { return lost.key == key; });
  if (Bulletin* own = session->bulletins.own_if_made()) {
    own->relaxed_entry(region.rkey).compare_exchange_strong(key, 0);
  }
  region.deregistered = stack;
  if (stack != nullptr) remember_dead(session, region);
  // Two devices may give the same key to the same memory.
  const Region* twin = region_of(session, {region.iova, 1, lkey});
  if (twin == nullptr || twin->deregistered != nullptr) deregister_under_claims(session, region);
}

const Region* region_of(Session& session, const ibv_sge& segment) {
  const Range wanted = Range::of(segment.addr, segment.length);
  for (auto entry = session->regions_by_lkey.find(segment.lkey);
       entry != session->regions_by_lkey.end() && entry->first == segment.lkey; ++entry) {
    if (entry->second->second.addresses().contains(wanted)) return &entry->second->second;
  }
  const auto dead = session->dead_regions.find(segment.lkey);
  const bool held =
      dead != session->dead_regions.end() && dead->second.addresses().contains(wanted);
  return held ? &dead->second : nullptr;
}

const Hole* hole_in(Session& session, const Region& region, Range range) {
  const Hole* found = nullptr;
  session->holes.overlapping(range, [&](const Hole& hole, auto) {
    if (is_undermined(region, hole) && (found == nullptr || hole.loss > found->loss)) found = &hole;
  });
  return found;
}

void lose(Session& session, const Hole& hole) {
  bool is_news = false;
  session->regions.overlapping(hole.range, [&](const Region& region, auto) {
    if (!is_undermined(region, hole)) return;
    const Hole* known = hole_in(session, region, hole.range);
    if (known != nullptr && known->loss >= hole.loss && known->range.contains(hole.range)) return;
    is_news = true;
    tell_peers(session, region, hole);
  });
  if (is_news) session->holes.insert(hole);
  free_under_claims(session, hole);
}

void regain(Session& session, Range range) {
  session->holes.overlapping(range, [&](const Hole& hole, auto handle) {
    if (hole.loss != Loss::kFreed) return;
    withdraw_losses(session, [&](const LostMemory& lost) {
      return !lost.unmapped && lost.local.overlaps(hole.range);
    });
    session->holes.erase(handle);
  });
}

void stop_reading(Session& session, Range range) {
  session->regions.overlapping(range, [](Region& region, auto) { region.readable = false; });
  disturb_claims(session, range);
}

bool peers_may_write(Session& session, Range range) {
  const Bulletin* own = session->bulletins.own_if_made();
  bool exposed = false;
  bool written = own == nullptr;
  session->regions.overlapping(range, [&](const Region& region, auto) {
    if ((region.access & kRemotelyWritable) == 0) return;
    exposed = true;
    written = written || own->may_have_been_written(Range::of(
                             range.start - region.range.start + region.iova, range.size()));
  });
  if (!exposed) return own != nullptr && own->may_have_been_written(range);  // by a region now gone
  return written || std::ranges::any_of(session->endpoints, has_stranger);
}

std::string_view name_of(Loss loss) {
  return loss == Loss::kDeregistered ? "deregistered" : loss == Loss::kFreed ? "freed" : "unmapped";
}

}  // namespace fabric::interposer::check
