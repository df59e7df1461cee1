// An event dispatcher: a software queue of exactly the length that it reports.
#pragma once

#include "core/counters.h"
#include "core/event.h"
#include "core/ring.h"
#include "core/waiter.h"

namespace daplrxe::core {

class Cno;

// The streams that an EVD accepts, as DAT's flags.
namespace stream {
constexpr unsigned kSoftware = 0x1;
constexpr unsigned kRequests = 0x10;
constexpr unsigned kTransfers = 0x20;
constexpr unsigned kConnections = 0x40;
constexpr unsigned kBinds = 0x80;
constexpr unsigned kAsync = 0x100;
constexpr unsigned kAll = kSoftware | kRequests | kTransfers | kConnections | kBinds | kAsync;
}  // namespace stream

// Who decides whether a completion wakes a waiter: each post, the peer, or the wait's threshold.
enum class Notification : uint8_t { kPerPost = 1, kSolicited, kThreshold };

class Evd final : public Object {
 public:
  static constexpr Kind kKind = Kind::kEvd;
  static constexpr int kMaxLength = 1 << 20;

  // One of an EP's two streams of completions, flowing into an EVD or, if that is null, nowhere.
  class Feed {
   public:
    Feed() = default;
    Feed(Evd* evd, Notification mode);
    Feed(const Feed&) = delete;
    Feed& operator=(Feed&& other) noexcept;
    ~Feed();

    Evd* evd() const { return evd_.get(); }

   private:
    Use<Evd> evd_;
  };

  Evd(Ia& ia, int length, unsigned streams, Cno* cno);
  ~Evd() override;
  void retire(Lock& lock) override;

  int length() const { return static_cast<int>(queue_.capacity()); }
  unsigned streams() const { return streams_; }
  bool accepts(unsigned streams) const { return (streams_ & streams) != 0; }
  Cno* cno() const { return cno_; }
  bool enabled() const { return enabled_; }
  bool waitable() const { return waitable_; }
  Notification mode() const { return feeds_ > 0 ? mode_ : Notification::kThreshold; }
  Counters<EvdCounter>& counters() { return counters_; }

  // Whether a stream in that mode may join, once `leaving` of the present ones have gone.
  bool admits(Notification mode, int leaving) const;
  // The status for a call that its mode does not allow.
  Status wrong_mode() const;

  void attach(Cno* cno);
  void set_enabled(bool enabled);
  void set_waitable(bool waitable);
  void resize(int length);

  // For the provider's events. If there is no room the event is lost, and the loss is reported.
  bool post(const Event& event, bool notifies = true);
  Status post_software_event(void* pointer);
  void notify();
  // Triggers the CNO, if the EVD holds events that nobody is waiting for.
  void announce();

  Status dequeue(Event& event);
  // If this fails, the EVD may be gone.
  Status wait(Lock& lock, uint32_t timeout, int threshold, Event& event, int& remaining);
  void abort_wait() { evict_waiter({Type::kAbort}); }

  // Lets the IA report a dead CQ once for each EVD, however many EPs share it.
  uint64_t last_loss = 0;

 private:
  void evict_waiter(Status outcome);
  void overflow();
  Status check_readable() const;
  Event take();

  Ring<Event> queue_;
  unsigned streams_;
  Cno* cno_ = nullptr;
  Waiter* waiter_ = nullptr;
  size_t threshold_ = 0;
  int feeds_ = 0;
  Notification mode_ = Notification::kThreshold;
  bool enabled_ = true;
  bool waitable_ = true;
  bool overflowing_ = false;  // From a lost event until the next that fits.
  bool dead_ = false;
  Counters<EvdCounter> counters_;
};

}  // namespace daplrxe::core
