// An IA's completion queues.
//
// A CQ does not belong to an EVD. Each QP reserves room in a shared one for everything that it can
// have outstanding, so no CQ can overrun, whatever the lengths of the EVDs that it feeds. A further
// CQ is made when the others are fully reserved. One is resized only for an SRQ that grows, since
// a QP cannot move to another.
#pragma once

#include <list>

#include "core/object.h"
#include "verbs/queues.h"

namespace daplrxe::core {

class Evd;

class Completions {
  struct Queue {
    verbs::Cq cq;
    int size;
    int unreserved;
    // A completion does not say whether it was solicited; only the notification does. So an EVD in
    // that mode has CQs to itself, and is named here.
    Weak<Evd> solicited_for;
    int users = 0;
    uint32_t empty_polls = 0;
    bool armed = true;
    bool dead = false;

    bool is_solicited() const { return solicited_for.slot != nullptr; }
    bool suits(const Evd* solicited) const;
  };

 public:
  // A reservation in one CQ.
  class Reservation {
   public:
    Reservation() = default;
    Reservation(Reservation&& other) noexcept { *this = std::move(other); }
    Reservation& operator=(Reservation&& other) noexcept;
    ~Reservation();

    const verbs::Cq& cq() const { return queue_->cq; }
    bool usable() const { return queue_ != nullptr && !queue_->dead; }

    bool suits(const Evd* solicited_for) const { return queue_->suits(solicited_for); }
    void grow_to(int entries);

   private:
    friend class Completions;
    Reservation(Queue& queue, int entries);

    Queue* queue_ = nullptr;
    int entries_ = 0;
  };

  explicit Completions(Ia& ia);

  Reservation reserve(int entries, const Evd* solicited_for = nullptr);

  // A destroyed QP may have left completions in the room that it gave back.
  void note_leftovers() { may_hold_leftovers_ = true; }

  // Turns every completion into its event. Nothing that a completion causes may call these.
  void reap();
  // For a consumer that polls: CQs that have long been empty are seldom looked at. True if
  // this time they were.
  bool reap_active();

  int fd() const { return channel_.fd(); }
  bool has_solicited() const;

  // Both throw if the device refuses.
  void arm();
  void take_notifications();

  void on_overrun(const void* cq);
  void abandon_all();

 private:
  Queue& add_queue(int entries, const Evd* solicited_for);
  Queue* queue_of(const void* cq);
  void reap(Queue& queue);

  Ia& ia_;
  verbs::CompletionChannel channel_;
  std::list<Queue> queues_;
  uint32_t rounds_ = 0;
  bool may_hold_leftovers_ = false;
};

}  // namespace daplrxe::core
