// Protection zones and local memory regions, and the checks on the segments of a transfer.
#pragma once

#include <array>
#include <optional>
#include <span>

#include "core/ia.h"

namespace daplrxe::core {

// DAT's flags.
namespace privilege {
constexpr unsigned kLocalRead = 0x1;
constexpr unsigned kRemoteRead = 0x2;
constexpr unsigned kLocalWrite = 0x10;
constexpr unsigned kRemoteWrite = 0x20;
constexpr unsigned kRemoteAtomic = 0x40;
constexpr unsigned kAll = kLocalRead | kRemoteRead | kLocalWrite | kRemoteWrite | kRemoteAtomic;

// The verbs access flags for the remote ones.
unsigned remote_access(unsigned privileges);
}  // namespace privilege

// A DAT triplet, local or remote.
struct Segment {
  uint64_t address;
  uint64_t length;
  uint32_t context;

  bool contains(const Segment& part) const {
    const uint64_t offset = part.address - address;
    return part.address >= address && offset <= length && part.length <= length - offset;
  }
};

class Pz final : public Object {
 public:
  static constexpr Kind kKind = Kind::kPz;

  explicit Pz(Ia& ia) : Object(kKind, ia), domain_(ia.device().allocate_domain()) {}
  void retire(Lock& lock) override;

  const verbs::Pd& domain() const { return domain_; }

 private:
  verbs::Pd domain_;
};

// How the consumer described the memory of an LMR.
struct Region {
  enum class Kind { kVirtual, kLmr, kShared };

  Kind kind;
  void* address;
  uint64_t length;
  Slot* source;                 // For kLmr.
  std::array<char, 40> cookie;  // For kShared.
};

// What a transfer does with its local memory. The order is that of DAT's subtypes.
enum class Access { kSend, kReceive, kRdmaRead, kRdmaWrite };

class Lmr final : public Object {
 public:
  static constexpr Kind kKind = Kind::kLmr;

  // Pinning can take seconds, so the lock is released meanwhile. So can unpinning.
  static Lmr& create(Lock& lock, Pz& pz, const Region& region, unsigned privileges);

  Lmr(Ia& ia, Pz& pz, const Region& region, unsigned privileges, verbs::Mr mr);
  void retire(Lock& lock) override;

  Pz& pz() const { return *pz_.get(); }
  Region& region() { return region_; }
  unsigned privileges() const { return privileges_; }
  ibv_mr* mr() const { return mr_.get(); }
  const Segment& extent() const { return extent_; }
  uint32_t remote_context() const { return remote_context_; }

  // Memory that may be written may be read: stock programs send from such regions.
  bool is_readable() const {
    return (privileges_ & (privilege::kLocalRead | privilege::kLocalWrite)) != 0;
  }
  bool is_writable() const { return (privileges_ & privilege::kLocalWrite) != 0; }
  bool allows(Access access) const;
  bool takes_windows() const { return takes_windows_; }

 private:
  bool takes_windows_ = false;
  Use<Pz> pz_;
  Region region_;
  unsigned privileges_;
  verbs::Mr mr_;
  Segment extent_;
  uint32_t remote_context_;
  bool unpinning_ = false;
  std::optional<Index<Lmr>::Entry> indexed_;
};

// The segments of one transfer, checked and in the device's form. Empty ones are left out.
class Scatter {
 public:
  // A segment outside its LMR is blamed on the argument at `position`.
  Status gather(const Pz& pz, std::span<const Segment> segments, Access access, int position);

  // Drops the end, to leave `length` bytes.
  void trim_to(uint64_t length);

  std::span<ibv_sge> entries() { return {entries_, count_}; }
  uint64_t length() const { return length_; }

 private:
  ibv_sge entries_[Limits::kSegments];
  size_t count_ = 0;
  uint64_t length_ = 0;
};

}  // namespace daplrxe::core
