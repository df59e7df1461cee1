#include "device/transport/memory.h"

#include "base/hints.h"

namespace fabric::transport {
namespace {

using wire::Key;
using wire::raw;

// A key is an index and an eight-bit tag, as the verbs specification has it for windows.
constexpr std::uint32_t index_of(Key key) { return raw(key) >> 8; }
constexpr Key make_key(std::uint32_t index, std::uint32_t tag) {
  return Key{index << 8 | (tag & 0xff)};
}

// Freed indices wait in line, so that a stale key stays wrong for long.
constexpr std::size_t kKeyQuarantine = 256;
constexpr std::size_t kRemovalsRemembered = 4096;

}  // namespace

std::uint64_t total_length(Segments segments) {
  std::uint64_t length = 0;
  for (const ibv_sge& segment : segments) length += segment.length;
  return length;
}

Place Memory::Entry::locate(std::uint64_t start, std::uint64_t size, unsigned rights) const {
  const std::uint64_t offset = start - address;
  const bool inside = start >= address && offset <= bytes.size() && size <= bytes.size() - offset;
  return {inside && (access & rights) == rights ? bytes.data() + offset : nullptr, pin};
}

Memory::Entry& Memory::allocate(Kind kind, Domain domain) {
  auto index = static_cast<std::uint32_t>(entries_.size());
  if (free_.size() > kKeyQuarantine) {
    index = free_.front();
    free_.pop();
  } else {
    entries_.emplace_back();
  }
  Entry& entry = entries_[index];
  entry = {.kind = kind, .key = make_key(index, raw(entry.key) + 1), .domain = domain};
  return entry;
}

const Memory::Entry* Memory::lookup(Key key, Domain domain) const {
  if (index_of(key) >= entries_.size()) return nullptr;
  const Entry& entry = entries_[index_of(key)];
  return entry.kind != Kind::kFree && entry.key == key && entry.domain == domain ? &entry : nullptr;
}

const Memory::Entry* Memory::slot_of(Key key) const {
  const std::uint32_t index = index_of(key);
  return index < entries_.size() && entries_[index].kind != Kind::kFree ? &entries_[index]
                                                                        : nullptr;
}

Key Memory::add_region(Domain domain, wire::MutableBytes bytes, std::uint64_t address,
                       unsigned access, const pinning::Pin* pin) {
  Entry& region = allocate(Kind::kRegion, domain);
  region.bytes = bytes;
  region.pin = pin;
  region.address = address;
  region.access = access;
  return region.key;
}

Key Memory::add_window(Domain domain, ibv_mw_type type) {
  return allocate(type == IBV_MW_TYPE_1 ? Kind::kWindow1 : Kind::kWindow2, domain).key;
}

bool Memory::has_windows(Key region) const { return entries_[index_of(region)].windows > 0; }

bool Memory::has_access(Key key, unsigned access) const {
  const Entry* entry = slot_of(key);
  return entry != nullptr && entry->key == key && (entry->access & access) == access;
}

void Memory::recall() {
  for (Borrower* borrower : std::exchange(borrowers_, {})) borrower->give_back();
}

void Memory::remove(Key key) {
  recall();
  Entry& entry = entries_[index_of(key)];
  if (removed_.size() == kRemovalsRemembered) removed_.pop_front();
  removed_.push_back({entry.key, entry.kind, clock_.now()});
  unbind(entry);
  entry.kind = Kind::kFree;
  free_.push(index_of(key));
}

Place Memory::find_in(Domain domain, const ibv_sge& segment, std::uint64_t offset,
                      std::uint64_t size, unsigned access) const {
  const Entry* region = lookup(Key{segment.lkey}, domain);
  if (region == nullptr || region->kind != Kind::kRegion) return {};
  return region->locate(segment.addr + offset, size, access);
}

// Segments are copied, because their list lies in memory that the program can write to meanwhile.
bool Memory::find_local(Domain domain, Segments segments, std::uint64_t offset, std::uint64_t size,
                        unsigned access, Pieces& found) const {
  if (size == 0) return true;
  if (segments.empty()) return false;
  const ibv_sge first = segments.front();
  if (offset + size > first.length) [[unlikely]]
    return find_across(domain, segments, offset, size, access, found);
  const Place place = find_in(domain, first, offset, size, access);
  if (place) found.add(place, size);
  return static_cast<bool>(place);
}

FABRIC_RARE bool Memory::find_across(Domain domain, Segments segments, std::uint64_t offset,
                                     std::uint64_t size, unsigned access, Pieces& found) const {
  for (const ibv_sge segment : segments) {
    if (size == 0) break;
    if (offset >= segment.length) {
      offset -= segment.length;
      continue;
    }
    const std::uint64_t part = std::min(size, segment.length - offset);
    const Place place = find_in(domain, segment, offset, part, access);
    if (!place) return false;
    found.add(place, part);
    size -= part;
    offset = 0;
  }
  return size == 0;
}

Place Memory::find_remote(Accessor who, Key key, std::uint64_t address, std::uint64_t size,
                          unsigned access) const {
  const Entry* entry = lookup(key, who.domain);
  if (entry == nullptr || (entry->kind == Kind::kWindow2 && entry->qp != who.qp)) return {};
  return entry->locate(address, size, access);
}

unsigned Memory::rights_to_bind(unsigned window_access) {
  const bool writes = window_access & (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC);
  return IBV_ACCESS_MW_BIND | (writes ? IBV_ACCESS_LOCAL_WRITE : 0);
}

bool Memory::bind(Accessor who, const SendRequest& request) {
  const std::uint32_t index = index_of(request.bind.window);
  if (index >= entries_.size()) return false;
  Entry& window = entries_[index];
  const bool type_2 = window.kind == Kind::kWindow2;
  if ((!type_2 && window.kind != Kind::kWindow1) || window.domain != who.domain) return false;
  if (type_2 && (window.region != 0 || request.bind.length == 0)) return false;

  Place place{};
  if (request.bind.length != 0) {
    const Entry* region = lookup(request.bind.region, who.domain);
    if (region == nullptr || region->kind != Kind::kRegion) return false;
    place =
        region->locate(request.address, request.bind.length, rights_to_bind(request.bind.access));
    if (!place) return false;
  }

  unbind(window);
  window.key = make_key(index, raw(request.key));
  if (!place) return true;
  window.bytes = {place.data, request.bind.length};
  window.pin = place.pin;
  window.address = request.bind.access & IBV_ACCESS_ZERO_BASED ? 0 : request.address;
  window.access = request.bind.access;
  window.qp = who.qp;
  window.region = index_of(request.bind.region);
  ++entries_[window.region].windows;
  return true;
}

bool Memory::invalidate(Accessor who, Key key) {
  const Entry* window = lookup(key, who.domain);
  if (window == nullptr || window->kind != Kind::kWindow2) return false;
  if (window->region != 0 && window->qp != who.qp) return false;
  unbind(entries_[index_of(key)]);
  return true;
}

void Memory::unbind(Entry& window) {
  if (window.region != 0) {
    recall();
    --entries_[window.region].windows;
  }
  window.region = 0;
  window.access = 0;
  window.bytes = {};
}

}  // namespace fabric::transport
