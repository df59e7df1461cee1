// Why Memory turned a key down. The checks in memory.cc only say no, so that they stay quick.
#include <byteswap.h>

#include "device/transport/memory.h"

namespace fabric::transport {

using trace::because;
using trace::Clue;
using trace::hex;
using trace::words;

std::string_view name_of_right(unsigned access) {
  if (access & IBV_ACCESS_REMOTE_WRITE) return "IBV_ACCESS_REMOTE_WRITE";
  if (access & IBV_ACCESS_REMOTE_READ) return "IBV_ACCESS_REMOTE_READ";
  if (access & IBV_ACCESS_REMOTE_ATOMIC) return "IBV_ACCESS_REMOTE_ATOMIC";
  return access & IBV_ACCESS_MW_BIND ? "IBV_ACCESS_MW_BIND" : "IBV_ACCESS_LOCAL_WRITE";
}

std::string Memory::describe(Kind kind) const {
  return words(kind == Kind::kRegion ? "a region" : "a window", " of node ", node_);
}

Clue Memory::why_absent(const std::string& name, wire::Key key) const {
  const auto gone = std::find_if(removed_.rbegin(), removed_.rend(),
                                 [&](const Removed& one) { return one.key == key; });
  if (gone != removed_.rend()) {
    return because("key-dead", name, " was ", describe(gone->kind),
                   gone->kind == Kind::kRegion ? ", deregistered " : ", deallocated ",
                   trace::roughly(clock_.now() - gone->time), " earlier");
  }
  if (const Entry* window = slot_of(key); window != nullptr && window->kind != Kind::kRegion) {
    return because("key-dead", name, " is not the present key of ", describe(window->kind),
                   ", which has ", hex(wire::raw(window->key)));
  }
  const wire::Key swapped{bswap_32(wire::raw(key))};
  const Entry* meant = slot_of(swapped);
  return because(
      "key-unknown", name, " names no region or window of node ", node_,
      meant != nullptr && meant->key == swapped ? ", though with its bytes swapped it would" : "");
}

Clue Memory::why_refused(const KeyUse& use) const {
  const std::string name = words(use.remote ? "rkey " : "lkey ", hex(wire::raw(use.key)));
  const Entry* entry = slot_of(use.key);
  if (entry == nullptr || entry->key != use.key) return why_absent(name, use.key);

  const std::string it = words(name, " is ", describe(entry->kind));
  const bool window = entry->kind != Kind::kRegion;
  if (entry->domain != use.who.domain) return because("key-pd", it, " in another PD than the QP's");
  if (window && !use.remote) return because("key-kind", it, ", where a region is needed");
  if (window && entry->region == 0) {
    return because("key-dead", it, " that was never bound, or has been invalidated");
  }
  if (entry->kind == Kind::kWindow2 && entry->qp != use.who.qp) {
    return because("key-qp", it, " that only QP ", hex(wire::raw(entry->qp)), " may use");
  }
  if (const unsigned missing = use.access & ~entry->access) {
    return because("key-rights", it, " without ", name_of_right(missing));
  }
  if (entry->locate(use.address, use.size, 0)) return {};
  return because("key-range", it,
                 trace::range_in_words(entry->address, entry->bytes.size(), use.address, use.size));
}

Clue Memory::why_not_local(Domain domain, Segments segments, unsigned access) const {
  for (const ibv_sge segment : segments) {
    if (segment.length == 0) continue;
    const KeyUse use{{domain}, wire::Key{segment.lkey}, segment.addr, segment.length, access};
    if (Clue clue = why_refused(use)) return clue;
  }
  return {};
}

Clue Memory::why_not_bound(Accessor who, const SendRequest& request) const {
  const std::string name = "rkey " + hex(wire::raw(request.bind.window));
  const Entry* window = slot_of(request.bind.window);
  if (window == nullptr) return why_absent(name, request.bind.window);
  const std::string it = words(name, " is ", describe(window->kind));
  if (window->kind == Kind::kRegion) return because("key-kind", it, ", where a window is needed");
  if (window->domain != who.domain) return because("key-pd", it, " in another PD than the QP's");
  if (window->kind == Kind::kWindow2 && window->region != 0) {
    return because("wrong-state", it, " that is still bound: type 2 must be invalidated first");
  }
  if (request.bind.length == 0) {
    return because("bad-request", it, " of type 2, which cannot be bound to 0 bytes");
  }
  return why_refused({who, request.bind.region, request.address, request.bind.length,
                      rights_to_bind(request.bind.access)});
}

Clue Memory::why_not_invalidated(Accessor who, wire::Key key) const {
  const Entry* entry = slot_of(key);
  if (entry != nullptr && entry->key == key && entry->kind != Kind::kWindow2) {
    return because("key-kind", "rkey ", hex(wire::raw(key)), " is ", describe(entry->kind),
                   ", and only a window of type 2 can be invalidated");
  }
  return why_refused({.who = who, .key = key, .remote = true});
}

bool Memory::is_region(wire::Key key, std::uint64_t address, std::uint64_t size) const {
  const Entry* entry = slot_of(key);
  return entry != nullptr && entry->key == key && entry->kind == Kind::kRegion &&
         (size == 0 || entry->locate(address, size, 0));
}

}  // namespace fabric::transport
