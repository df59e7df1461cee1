// Follows a window's bindings. Each holds its LMR until the device has let go of it.
//
// Binds are posted like sends, so an RMR has two bindings: the latest that was posted, and the
// settled one that last succeeded. When none is in flight any more, the latest becomes the settled.
#include "core/rmr.h"

#include <cassert>

#include "core/hints.h"

namespace daplrxe::core {
namespace {

// Each bind changes only the low byte of a window's key.
uint32_t fixed_part(uint32_t key) { return key >> 8; }

ibv_mw_type window_type(Rmr::Scope scope) {
  return scope == Rmr::Scope::kPz ? IBV_MW_TYPE_1 : IBV_MW_TYPE_2;
}

}  // namespace

Rmr::Rmr(Ia& ia, Pz& pz, Scope scope) : Object(kKind, ia), pz_(&pz), scope_(scope) {
  if (!ia.device().has_windows(window_type(scope))) throw kNotSupported;
  window();
}

const verbs::Mw& Rmr::window() {
  if (!window_) {
    verbs::Mw window = verbs::allocate_window(pz_->domain(), window_type(scope_));
    indexed_.emplace(ia().indexes().rmrs, fixed_part(window->rkey), *this);
    settled_key_ = window->rkey;
    window_ = std::move(window);
  }
  return window_;
}

void Rmr::retire(Lock&) {
  if (!ia().has_failed()) window_.close();
}

Rmr* Rmr::with_context(Ia& ia, uint32_t context) {
  Rmr* rmr = ia.indexes().rmrs.find(fixed_part(context));
  return rmr != nullptr && rmr->latest_.lmr && rmr->latest_.range.context == context ? rmr
                                                                                     : nullptr;
}

Binding Rmr::plan(const Segment& range, unsigned privileges, int range_position) const {
  using namespace privilege;
  if (range.length == 0) return {};
  Lmr* lmr = ia().indexes().lmrs.find(range.context);
  if (lmr == nullptr || !lmr->extent().contains(range)) throw bad_argument(range_position);
  const bool writes = (privileges & (kRemoteWrite | kRemoteAtomic)) != 0;
  if (&lmr->pz() != &pz()) {
    throw Status{Type::kProtectionViolation,
                 writes ? Subtype::kProtectionRdmaWrite : Subtype::kProtectionRdmaRead};
  }
  if (writes && !lmr->is_writable()) {
    throw Status{Type::kPrivilegesViolation, Subtype::kPrivilegesRdmaWrite};
  }
  if (!lmr->takes_windows() || ((privileges & kRemoteRead) != 0 && !lmr->is_readable())) {
    throw Status{Type::kPrivilegesViolation, Subtype::kPrivilegesRdmaRead};
  }
  return {lmr, {range.address, range.length, 0}, privileges};
}

void Rmr::on_bind_posted(const Binding& binding, const Ep* through) {
  latest_ = binding;
  ++binds_in_flight_;
  if (scope_ == Scope::kEp && through != nullptr && binding.lmr) bound_through_ = through;
}

DAPLRXE_RARE void Rmr::on_bind_done(const Binding& binding, bool succeeded) {
  assert(binds_in_flight_ > 0);
  if (succeeded) {
    settled_ = binding;
    settled_key_ = binding.range.context;
  }
  if (--binds_in_flight_ > 0) return;
  latest_ = settled_;
  // Posting a bind advances the key, but the device's changes only if the bind succeeds.
  if (window_) window_->rkey = settled_key_;
}

void Rmr::on_invalidated() { settled_ = latest_ = {}; }

void Rmr::on_qp_gone(const Ep& ep) {
  if (bound_through_ != &ep) return;
  bound_through_ = nullptr;
  indexed_.reset();
  window_ = {};
  on_invalidated();
}

}  // namespace daplrxe::core
