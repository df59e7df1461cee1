// A remote memory region: a verbs memory window, of type 1 for a PZ or type 2 for one EP.
#pragma once

#include <optional>

#include "core/memory.h"

namespace daplrxe::core {

// Null `lmr` means unbound.
struct Binding {
  Use<Lmr> lmr;
  Segment range{};  // Its context is the RMR's.
  unsigned privileges = 0;
};

class Rmr final : public Object {
 public:
  static constexpr Kind kKind = Kind::kRmr;

  enum class Scope { kEp, kPz };

  Rmr(Ia& ia, Pz& pz, Scope scope);
  void retire(Lock& lock) override;

  // The RMR that is now bound with `context`, or null.
  static Rmr* with_context(Ia& ia, uint32_t context);

  Pz& pz() const { return *pz_.get(); }
  Scope scope() const { return scope_; }

  // As it will be once the binds in flight have completed.
  const Binding& binding() const { return latest_; }

  // The consumer's request, checked. An empty range asks to unbind.
  Binding plan(const Segment& range, unsigned privileges, int range_position) const;

  const verbs::Mw& window();
  // `through` is null for a bind that will only be flushed.
  void on_bind_posted(const Binding& binding, const Ep* through);
  void on_bind_done(const Binding& binding, bool succeeded);
  void on_invalidated();

  // A type 2 window cannot outlive the QP that it was bound through.
  void on_qp_gone(const Ep& ep);

 private:
  Use<Pz> pz_;
  Scope scope_;
  Binding settled_;
  Binding latest_;
  int binds_in_flight_ = 0;
  uint32_t settled_key_ = 0;
  const Ep* bound_through_ = nullptr;
  verbs::Mw window_;
  std::optional<Index<Rmr>::Entry> indexed_;
};

}  // namespace daplrxe::core
