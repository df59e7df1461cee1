// An endpoint beside its model. Any call may be tried in any state; the model says which answers,
// and which events, are allowed. One thread owns it.
//
// endpoint.cc has its objects and its connection, and transfers.cc its posts and completions.
#pragma once

#include <random>

#include "walk/states.h"
#include "walk/world.h"

namespace conformance::walk {

using Random = std::mt19937;

class Endpoint {
 public:
  enum class Operation { kReceive, kSend, kWrite, kRead, kBind };

  // Null if a call was refused on the way.
  static std::unique_ptr<Endpoint> create(World& world, const Evd& evd, Random& random);
  Endpoint(World& world, Random& random) : world_(world), random_(random) {}
  Endpoint(const Endpoint&) = delete;
  // Frees what the EP used. The EP itself must be gone.
  ~Endpoint();

  bool is_named_by(const DAT_EVENT& event) const;
  bool is_unconnected() const { return states_ == state::kUnconnected; }
  bool has_ended() const { return ended_; }
  bool is_under_way() const { return end_ && !ended_; }
  // Whether an event is owed to it, as long as its peer answers and receives.
  bool is_waiting() const;
  // Whether its connection will end without a call of its own.
  bool is_doomed() const;
  const History& history() const { return history_; }

  void connect(const World::Home& to);
  // False if the request is still unanswered.
  bool accept(DAT_CR_HANDLE request, Conversation& conversation);
  void disconnect(bool graceful);
  // These two may drop events. `drain` must hand over those that are already queued.
  void reset(const std::function<void()>& drain);
  void free(const std::function<void()>& drain);
  void check_state();
  void check_what_is_in_use() const;

  void post(Operation operation);
  void keep_a_receive_posted();

  void on_event(const DAT_EVENT& event);
  // Its EVD is empty, so all that is outstanding was posted before the connection's last event.
  void on_no_event();

 private:
  static constexpr size_t kDepth = 4;
  // More than the EP takes, so that its queues are seen to fill.
  static constexpr size_t kSlots = kDepth + 2;

  struct Posted {
    Operation operation;
    uint64_t cookie;
    size_t buffer;         // an offset into `memory_`
    size_t remote_offset;  // in the peer's window
    size_t length;
    bool suppressed;
    bool precedes_the_end;
  };

  struct Queue {
    std::deque<Posted> posted;
    uint64_t accepted = 0;
    bool failed = false;
  };

  void expect(bool condition, const char* otherwise, Where where = {}) const;
  // Whether a call that works in just these states has worked.
  bool answers(History::Entry call, Result&& result, States needed, Where where = {});
  void narrow_to(States states, Where where = {});

  bool register_memory(Memory& memory, char* bytes, size_t size) const;
  bool open_window(Conversation::End& end) const;
  void join(Conversation& conversation, Conversation::End& end, States first);
  void on_established(const DAT_CONNECTION_EVENT_DATA& event);
  void on_end(DAT_EVENT_NUMBER number);
  bool may_end_in(DAT_EVENT_NUMBER number) const;
  void forget_connection();
  Conversation::End& peer() const { return conversation_->peer_of(*end_); }

  Queue& queue_of(Operation operation);
  Posted prepare(Operation operation);
  Result submit(const Posted& work);
  void on_completion(uint64_t cookie, DAT_DTO_COMPLETION_STATUS status, size_t length);
  void pass_suppressed(uint64_t up_to_cookie);
  void check_effect(const Posted& work, size_t length);

  World& world_;
  Random& random_;
  DAT_PZ_HANDLE pz_ = nullptr;
  DAT_RMR_HANDLE rmr_ = nullptr;
  DAT_EP_HANDLE ep_ = nullptr;
  std::unique_ptr<char[]> bytes_;
  Memory memory_;
  bool rmr_is_bound_ = false;

  States states_ = state::kUnconnected;
  Conversation* conversation_ = nullptr;
  Conversation::End* end_ = nullptr;
  bool ended_ = false;
  Queue receives_;
  Queue requests_;
  uint64_t next_cookie_ = 1;
  size_t written_ = 0;  // of the peer's window
  History history_;
};

}  // namespace conformance::walk
