// Registers memory, and checks each use of it before the device can fail it.
#include "core/memory.h"

#include <cassert>
#include <cinttypes>
#include <cstdio>

namespace daplrxe::core {
namespace {

// Whether every page of the region lies in a shared mapping.
bool is_shared(const Region& region) {
  const std::unique_ptr<FILE, int (*)(FILE*)> maps(std::fopen("/proc/self/maps", "re"),
                                                   std::fclose);
  if (!maps) verbs::fail("fopen /proc/self/maps", errno);
  auto next = reinterpret_cast<uintptr_t>(region.address);
  const uintptr_t end = next + region.length;
  uintptr_t from = 0;
  uintptr_t to = 0;
  char sharing = 0;
  while (std::fscanf(maps.get(), "%" SCNxPTR "-%" SCNxPTR " %*3c%c%*[^\n]", &from, &to, &sharing) ==
         3) {
    if (from <= next && next < to && sharing == 's') next = to;
  }
  return next >= end;
}

constexpr Status violation(Type type, Subtype first, Access access) {
  return {type, static_cast<Subtype>(static_cast<int>(first) + static_cast<int>(access))};
}

static_assert(violation({}, Subtype::kPrivilegesRead, Access::kReceive).subtype ==
              Subtype::kPrivilegesWrite);
static_assert(violation({}, Subtype::kProtectionRead, Access::kReceive).subtype ==
              Subtype::kProtectionWrite);

}  // namespace

unsigned privilege::remote_access(unsigned privileges) {
  unsigned access = 0;
  if ((privileges & kRemoteRead) != 0) access |= IBV_ACCESS_REMOTE_READ;
  if ((privileges & kRemoteWrite) != 0) access |= IBV_ACCESS_REMOTE_WRITE;
  if ((privileges & kRemoteAtomic) != 0) access |= IBV_ACCESS_REMOTE_ATOMIC;
  return access;
}

void Pz::retire(Lock&) {
  if (in_use()) throw bad_state(Subtype::kPzInUse);
  if (!ia().has_failed()) domain_.close();
}

Lmr& Lmr::create(Lock& lock, Pz& pz, const Region& region, unsigned privileges) {
  using namespace privilege;
  Ia& ia = pz.ia();
  if (ia.has_failed()) throw out_of(Subtype::kDevice);
  if (region.kind == Region::Kind::kShared && !is_shared(region)) throw bad_state(Subtype::kNone);

  unsigned access = remote_access(privileges);
  // Verbs demands local write with any remote kind of write.
  if ((privileges & (kLocalWrite | kRemoteWrite | kRemoteAtomic)) != 0) {
    access |= IBV_ACCESS_LOCAL_WRITE;
  }
  if (ia.device().has_windows(IBV_MW_TYPE_1) || ia.device().has_windows(IBV_MW_TYPE_2)) {
    access |= IBV_ACCESS_MW_BIND;
  }

  const Use<Ia> keeps_open(&ia);
  const Use<Pz> keeps_zone(&pz);
  for (;;) {
    try {
      Lmr& lmr = ia.create<Lmr>(pz, region, privileges, lock.without([&] {
        return verbs::register_memory(pz.domain(), region.address, region.length, access);
      }));
      lmr.takes_windows_ = (access & IBV_ACCESS_MW_BIND) != 0;
      return lmr;
    } catch (const verbs::Error& error) {
      if (error.code != EFAULT) throw;
      if ((access & IBV_ACCESS_MW_BIND) == 0) throw bad_argument(3);
      // The kernel pins for writing whatever a window may be bound to, so read-only pages fail.
      access &= ~IBV_ACCESS_MW_BIND;
    }
  }
}

Lmr::Lmr(Ia& ia, Pz& pz, const Region& region, unsigned privileges, verbs::Mr mr)
    : Object(kKind, ia),
      pz_(&pz),
      region_(region),
      privileges_(privileges),
      mr_(std::move(mr)),
      extent_{reinterpret_cast<uintptr_t>(region.address), region.length, mr_->lkey},
      remote_context_(privilege::remote_access(privileges) != 0 ? mr_->rkey : 0),
      indexed_(std::in_place, ia.indexes().lmrs, mr_->lkey, *this) {}

void Lmr::retire(Lock& lock) {
  if (unpinning_) throw bad_state(Subtype::kLmrFree);
  if (in_use()) ia().completions().reap();  // An unbind may just have finished.
  if (in_use()) throw bad_state(Subtype::kLmrInUse);
  if (ia().has_failed()) return;

  const Use<Ia> keeps_open(&ia());
  unpinning_ = true;
  indexed_.reset();  // Nothing new may use it, and the device may give its key to another.
  try {
    lock.without([&] { mr_.close(); });
  } catch (const verbs::Error&) {
    unpinning_ = false;
    indexed_.emplace(ia().indexes().lmrs, extent_.context, *this);
    throw;
  }
}

bool Lmr::allows(Access access) const {
  if (access != Access::kRdmaRead)
    return access == Access::kReceive ? is_writable() : is_readable();
  return is_writable() &&
         ((privileges_ & privilege::kRemoteWrite) != 0 || !ia().device().is_iwarp());
}

Status Scatter::gather(const Pz& pz, std::span<const Segment> segments, Access access,
                       int position) {
  assert(count_ == 0 && segments.size() <= Limits::kSegments);
  for (const Segment& segment : segments) {
    if (segment.length == 0) continue;
    const Lmr* lmr = pz.ia().indexes().lmrs.find(segment.context);
    if (lmr != nullptr && &lmr->pz() != &pz) {
      return violation(Type::kProtectionViolation, Subtype::kProtectionRead, access);
    }
    if (lmr == nullptr || !lmr->allows(access)) {
      return violation(Type::kPrivilegesViolation, Subtype::kPrivilegesRead, access);
    }
    if (!lmr->extent().contains(segment)) return bad_argument(position);
    // No message is longer, so a larger buffer loses nothing; a larger send is refused by length.
    const uint64_t usable = std::min<uint64_t>(segment.length, pz.ia().limits().message_size);
    entries_[count_++] = {segment.address, static_cast<uint32_t>(usable), segment.context};
    length_ += segment.length;
  }
  return kSuccess;
}

void Scatter::trim_to(uint64_t length) {
  assert(length <= length_);
  length_ = length;
  count_ = 0;
  while (length > 0) {
    ibv_sge& entry = entries_[count_++];
    entry.length = static_cast<uint32_t>(std::min<uint64_t>(entry.length, length));
    length -= entry.length;
  }
}

}  // namespace daplrxe::core
