// What we keep beside DAT's objects. Atomic members, and those that never change, are read without
// a lock; the rest need Lock(Domain::kDat).
#pragma once

#include <atomic>
#include <list>

#include "interposer/dat/abi.h"
#include "interposer/stable_map.h"

namespace fabric::interposer {

struct Evd;
struct QpRecord;

struct Ia {
  DAT_IA_HANDLE handle = nullptr;
  Abi abi = Abi::kDat2;
  Evd* async = nullptr;
  std::uint64_t serial = 0;  // unlike its handle, never used again
  bool closing = false;
  bool async_dead = false;
  std::atomic<bool> overflowed{false};  // the provider has reported so, without naming the EVD
};

struct Evd {
  // What overflow-evd has in store for its next event.
  enum class Doom : std::uint8_t { kNone, kOverflow, kCatastrophe };

  DAT_EVD_HANDLE handle = nullptr;
  Abi abi = Abi::kDat2;
  Ia* ia = nullptr;
  std::uint64_t ia_serial = 0;
  unsigned flags = 0;    // as the program asked
  bool widened = false;  // we added DAT_EVD_SOFTWARE_FLAG

  std::atomic<int> consumers{0};       // threads in the provider's own wait or dequeue
  std::atomic<bool> diverted{false};   // no more may enter: it is filled, or has events set aside
  std::atomic<bool> evicting{false};   // we have made it unwaitable, to get a waiter out
  std::atomic<unsigned> expecting{0};  // a bit for each stream whose next event the rules have met
  std::atomic<bool> lost{false};       // the provider has reported an overflow of it
  std::atomic<bool> flushing{false};   // its last event was a flush

  std::list<DAT_EVENT> set_aside;  // taken from the provider, and owed to the program
  Doom doom = Doom::kNone;
  board::RuleId doomed_by = 0;
  bool filled = false;
  bool dead = false;           // it has not come back from an overflow
  bool lazy = false;           // its provider reaps completions only when the program asks for one
  bool muted = false;          // we have disabled it, so that our marks trigger no CNO
  int fillers = 0;             // real async events that fill it in place of marks
  DAT_COUNT clamped_from = 0;  // its length, while we have it at one
};

struct Ep {
  DAT_EP_HANDLE handle = nullptr;
  const Ia* ia = nullptr;
  DAT_EP_STATE state = DAT_EP_STATE_UNCONNECTED;  // the last that was traced
  bool freeing = false;
  std::uint64_t ia_serial = 0;
  std::atomic<Evd*> receives{nullptr};
  std::atomic<Evd*> requests{nullptr};
  std::atomic<Evd*> connection{nullptr};
  std::atomic<const QpRecord*> qp{nullptr};  // learnt from what the provider does in the EP's calls
  std::atomic<std::uint32_t> conn{0};
};

inline constinit StableMap<Ia, Domain::kDat> ias;
inline constinit StableMap<Evd, Domain::kDat> evds;
inline constinit StableMap<Ep, Domain::kDat> eps;

// libdat2 hands out small numbers for IAs, which a libdat 1.2 in the same process might too.
inline std::uint64_t ia_key(Abi abi, DAT_IA_HANDLE handle) {
  return handle_of(handle) * 2 + (abi == Abi::kDat1 ? 1 : 0);
}

inline Evd& track_evd(const Lock& /*lock*/, Ia& ia, DAT_EVD_HANDLE handle, unsigned flags) {
  return evds.insert(handle_of(handle), [&](Evd& evd) {
    evd.handle = handle;
    evd.abi = ia.abi;
    evd.ia = &ia;
    evd.ia_serial = ia.serial;
    evd.flags = flags;
  });
}

inline void update_diversion(Evd& evd) { evd.diverted = evd.filled || !evd.set_aside.empty(); }

inline bool is_async(const Evd& evd) { return evd.ia->async == &evd; }

}  // namespace fabric::interposer
