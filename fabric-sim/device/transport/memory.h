// Registered memory: the regions and windows of one process, and every check of a key.
#pragma once

#include <vector>

#include "base/fifo.h"
#include "device/transport/work.h"
#include "device/wire/pieces.h"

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

class Memory {
 public:
  // `address` is what requests call the region's first byte. The pin must outlive the region.
  wire::Key add_region(Domain domain, wire::MutableBytes bytes, std::uint64_t address,
                       unsigned access, const pinning::Pin* pin = nullptr);
  wire::Key add_window(Domain domain, ibv_mw_type type);
  bool has_windows(wire::Key region) const;
  // Takes the key that add_region or add_window gave.
  void remove(wire::Key key);

  // Finds `size` bytes, `offset` bytes into a list of local segments. False if a key is wrong.
  bool find_local(Domain domain, Segments segments, std::uint64_t offset, std::uint64_t size,
                  unsigned access, Pieces& found) const;
  // Null unless the key grants all of that range, with that right, to that QP.
  Place find_remote(Accessor who, wire::Key key, std::uint64_t address, std::uint64_t size,
                    unsigned access) const;

  bool bind(Accessor who, const SendRequest& request);
  bool invalidate(Accessor who, wire::Key key);

 private:
  enum class Kind : std::uint8_t { kFree, kRegion, kWindow1, kWindow2 };

  struct Entry {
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

  Entry& allocate(Kind kind, Domain domain);
  const Entry* lookup(wire::Key key, Domain domain) const;
  void unbind(Entry& window);

  std::vector<Entry> entries_{1};  // Index 0 is never used, so a zero key is always wrong.
  Fifo<std::uint32_t> free_;
};

}  // namespace fabric::transport
