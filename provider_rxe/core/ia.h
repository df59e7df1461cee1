// An open interface adapter: one device port, and the owner of everything made on it.
#pragma once

#include <array>

#include "core/completions.h"
#include "core/counters.h"
#include "core/event.h"
#include "core/index.h"
#include "core/links.h"
#include "core/object.h"
#include "core/private_data.h"
#include "core/progress.h"
#include "core/settings.h"
#include "verbs/locate.h"

namespace daplrxe::core {

class Ep;
class Lmr;
class Rmr;

// The most that one object may ask for: the device's limits, narrowed by the provider's.
struct Limits {
  static constexpr int kSegments = 32;

  int transfers;       // Outstanding in each direction of an EP.
  int sure_transfers;  // So many can be had whatever else the EP asks for.
  int spare_requests;  // The provider's own, in each send queue.
  int segments;
  int read_segments;
  int reads_in;
  int reads_out;
  int shared_receives;
  int shared_segments;
  uint32_t message_size;
};

class Ia final : public Object {
 public:
  static constexpr Kind kKind = Kind::kIa;

  struct Indexes {
    Index<Ep> eps;    // By QP number.
    Index<Lmr> lmrs;  // By local key.
    Index<Rmr> rmrs;  // By the fixed part of the remote key.
    Index<Srq> srqs;  // By a number of our own.
  };

  // Makes an async EVD of `async_length` entries, if that is not 0; or else uses `shared`, if any.
  static Ia& open(Adapter& adapter, const Settings& settings, const verbs::Location& location,
                  int async_length, Evd* shared);
  void close(Lock& lock, bool graceful);

  Ia(Adapter& adapter, const Settings& settings, const verbs::Location& location);
  ~Ia() override;

  Adapter& adapter() const { return *handle()->adapter; }
  const Settings& settings() const { return settings_; }
  verbs::Location& location() { return location_; }
  const verbs::Device& device() const { return device_; }
  const Limits& limits() const { return limits_; }
  private_data::Carrier carrier() const {
    return device_.is_iwarp() ? private_data::Carrier::kKeepsLength : private_data::Carrier::kPads;
  }
  Links& links() { return links_; }
  Completions& completions() { return completions_; }
  Progress& progress() { return progress_; }
  Indexes& indexes() { return indexes_; }
  Counters<IaCounter>& counters() { return counters_; }

  // Null if it was another IA's, and that has closed.
  Evd* async_evd() const { return async_evd_.get(); }
  // To this IA or to any other.
  bool serves_as_async_evd(const Evd& evd) const;

  bool is_closing() const { return closing_; }
  bool has_failed() const { return failed_; }
  bool needs_prompt_completions() const;

  // How long a stopped QP gets to raise LAST_WQE_REACHED, and whether one did in that time.
  Clock::duration last_wqe_patience() const;
  void note_last_wqe(bool heard) { raises_last_wqe_ = heard || raises_last_wqe_ == true; }

  // Never repeats.
  uint64_t next_serial() { return ++serial_; }

  template <class T, class... Arguments>
  T& create(Arguments&&... arguments) {
    if (failed_) throw out_of(Subtype::kDevice);
    auto made = std::make_unique<T>(*this, std::forward<Arguments>(arguments)...);
    T& object = *made;
    Children& siblings = children(object.kind());
    object.position_ = siblings.insert(siblings.end(), std::move(made));
    return object;
  }

  // On the consumer's behalf: the object may refuse.
  void free(Lock& lock, Object& object);
  void destroy(Object& object) { children(object.kind()).erase(object.position_); }

  // `visit` may not make or destroy objects of that kind.
  template <class T, class Visit>
  void for_each(Visit visit, Kind kind = T::kKind) const {
    for (const auto& child : children_[static_cast<size_t>(kind)]) visit(static_cast<T&>(*child));
  }

  // Posts to the async EVD.
  void raise(EventNumber number, const Object& subject, Reason reason);

  void take_device_events();
  void on_completion(const ibv_wc& completion);
  // A CQ has died. The event is raised for each EVD that it fed.
  void on_lost_completions(EventNumber number, Reason reason);
  void on_fatal_error(const char* cause);

 private:
  using Children = std::list<std::unique_ptr<Object>>;

  Children& children(Kind kind) { return children_[static_cast<size_t>(kind)]; }
  bool has_consumer_objects();
  void evict_callers(Lock& lock);
  void destroy_children();
  void on_device_event(const verbs::AsyncEvent& event);

  Settings settings_;
  Links links_{*this};
  verbs::Location location_;
  verbs::Device device_;
  Limits limits_;
  Progress progress_{*this};
  Completions completions_{*this};
  Indexes indexes_;
  std::array<Children, static_cast<size_t>(Kind::kIa)> children_;
  Weak<Evd> async_evd_{};
  bool made_async_evd_ = false;
  bool closing_ = false;
  bool failed_ = false;
  std::optional<bool> raises_last_wqe_;
  uint64_t serial_ = 0;
  Counters<IaCounter> counters_;
};

}  // namespace daplrxe::core
