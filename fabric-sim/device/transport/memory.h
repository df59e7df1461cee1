// Registered memory: the regions and windows of one process, and every check of a key.
#pragma once

#include <deque>
#include <set>
#include <vector>

#include "base/fifo.h"
#include "base/timer.h"
#include "device/transport/work.h"
#include "device/wire/pieces.h"
#include "shared/trace/clue.h"

namespace fabric::transport {

enum class Domain : std::uint32_t {};  // A protection domain.

// Who presents a key.
struct Accessor {
  Domain domain{};
  wire::QpNumber qp{};
};

using wire::Pieces;
using wire::Place;

std::uint64_t total_length(Segments segments);

// The first of these access flags.
std::string_view name_of_right(unsigned access);

struct KeyUse {
  Accessor who;
  wire::Key key{};
  std::uint64_t address = 0;
  std::uint64_t size = 0;
  unsigned access = 0;
  bool remote = false;
};

class Memory {
 public:
  // Something that keeps places, and has to finish with them before any region or window goes.
  class Borrower {
   public:
    virtual ~Borrower() = default;
    virtual void give_back() = 0;
  };

  // The clock and the node's number serve only to explain errors.
  Memory(const TimerQueue& clock, std::uint32_t node) : clock_(clock), node_(node) {}
  std::uint32_t node() const { return node_; }

  // `address` is what requests call the region's first byte. The pin must outlive the region.
  wire::Key add_region(Domain domain, wire::MutableBytes bytes, std::uint64_t address,
                       unsigned access, const pinning::Pin* pin = nullptr);
  wire::Key add_window(Domain domain, ibv_mw_type type);
  bool has_windows(wire::Key region) const;
  // Takes the key that add_region or add_window gave.
  void remove(wire::Key key);

  // Until the next recall().
  void lend_to(Borrower& borrower) { borrowers_.insert(&borrower); }
  void recall();
  void forget(Borrower& borrower) { borrowers_.erase(&borrower); }
  bool has_access(wire::Key key, unsigned access) const;

  // Finds `size` bytes, `offset` bytes into a list of local segments. False if a key is wrong.
  bool find_local(Domain domain, Segments segments, std::uint64_t offset, std::uint64_t size,
                  unsigned access, Pieces& found) const;
  // Null unless the key grants all of that range, with that right, to that QP.
  Place find_remote(Accessor who, wire::Key key, std::uint64_t address, std::uint64_t size,
                    unsigned access) const;

  bool bind(Accessor who, const SendRequest& request);
  bool invalidate(Accessor who, wire::Key key);

  // Why one of those four failed (key_causes.cc).
  trace::Clue why_not_local(Domain domain, Segments segments, unsigned access) const;
  trace::Clue why_refused(const KeyUse& use) const;
  trace::Clue why_not_bound(Accessor who, const SendRequest& request) const;
  trace::Clue why_not_invalidated(Accessor who, wire::Key key) const;
  // Whether the key is a region's, and the region has that range if one is given.
  bool is_region(wire::Key key, std::uint64_t address = 0, std::uint64_t size = 0) const;

 private:
  enum class Kind : std::uint8_t { kFree, kRegion, kWindow1, kWindow2 };

  struct alignas(64) Entry {
    Kind kind = Kind::kFree;
    wire::Key key{};
    Domain domain{};
    unsigned access = 0;
    std::uint64_t address = 0;
    wire::MutableBytes bytes;
    const pinning::Pin* pin = nullptr;
    std::uint32_t windows = 0;  // Of a region: how many are bound to it.
    std::uint32_t region = 0;   // Of a window: the index of its region, or 0 while unbound.
    wire::QpNumber qp{};        // Of a type 2 window: the QP that bound it.

    Place locate(std::uint64_t start, std::uint64_t size, unsigned rights) const;
  };

  struct Removed {
    wire::Key key;
    Kind kind;
    Instant time;
  };

  static unsigned rights_to_bind(unsigned window_access);
  Entry& allocate(Kind kind, Domain domain);
  const Entry* lookup(wire::Key key, Domain domain) const;
  Place find_in(Domain domain, const ibv_sge& segment, std::uint64_t offset, std::uint64_t size,
                unsigned access) const;
  bool find_across(Domain domain, Segments segments, std::uint64_t offset, std::uint64_t size,
                   unsigned access, Pieces& found) const;
  void unbind(Entry& window);
  // The entry in use that has the key's index, whatever its tag.
  const Entry* slot_of(wire::Key key) const;
  std::string describe(Kind kind) const;
  trace::Clue why_absent(const std::string& name, wire::Key key) const;

  const TimerQueue& clock_;
  const std::uint32_t node_;
  std::vector<Entry> entries_{1};  // Index 0 is never used, so a zero key is always wrong.
  Fifo<std::uint32_t> free_;
  std::set<Borrower*> borrowers_;
  std::deque<Removed> removed_;  // The latest few thousand.
};

}  // namespace fabric::transport
