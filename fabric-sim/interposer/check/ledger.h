// Requests, from their post until the program may know that they are over.
//
// The ledger may lack a request that is outstanding, which costs a finding. It never keeps one that
// is over, which would make a false one: so in any doubt, it lets go.
#pragma once

#include "interposer/check/state.h"

namespace fabric::interposer::check {

// One call that posts. Its requests enter the ledger before the device has them, since another
// thread may then take their completions at once.
class Post {
 public:
  Post() = default;
  Post(const Post&) = delete;

  // `keep` holds the queue.
  void begin(std::shared_ptr<void> keep, Queue& queue);
  void add(Session& session, const Work& work);
  // A DAT provider is giving the one request to its QP. False if there is none.
  bool pass_over(Session& session, const std::shared_ptr<Link>& link);
  // Call it without a Session, and even without begin(). The first so many were accepted.
  void end(std::size_t accepted);

  static constexpr std::size_t kAll = ~std::size_t{0};

  // The post of a DAT program that this thread is in.
  static inline constinit thread_local Post* of_dat = nullptr;

 private:
  Request& enter(Session& session, const Work& work);
  void send(Session& session, Link& link, const Work& work, Request& request);
  void take_findings(Session& session, std::size_t request);
  void undo(Session& session, std::size_t accepted);

  std::shared_ptr<void> keep_;
  Queue* queue_ = nullptr;
  bool crowded_ = false;  // another thread posts to the queue at the same time
  Tick first_ = 0;        // the requests have the ticks from there on
  std::size_t count_ = 0;
  std::vector<Finding> findings_;
  const Work* work_ = nullptr;  // for pass_over()
  std::optional<std::uint64_t> digest_;
};

struct Completion {
  std::uint64_t id = 0;
  std::uint64_t length = 0;  // of the message in a receive's buffer
  const CallStack* here = nullptr;
};

// Whether a successful completion could be that of one of the queue's requests.
bool expects(Queue& queue, std::uint64_t id);
void complete_send(Session& session, Endpoint& endpoint, const Completion& completion);
void complete_receive(Session& session, Endpoint& endpoint, const Completion& completion);
// `flushed` if the device did not begin it.
void complete_in_error(Session& session, Endpoint& endpoint, const Completion& completion,
                       bool flushed);

// Lets go of all that is outstanding, without judging it.
void write_off(Session& session, Queue& queue);
// The same for both its queues, until `broken` is cleared.
void break_endpoint(Session& session, Endpoint& endpoint);

// An EP learns which QP its provider has given it.
void adopt_link(Endpoint& endpoint, const std::shared_ptr<Link>& link);
void attach(Endpoint& endpoint, std::shared_ptr<SharedQueue> srq);

}  // namespace fabric::interposer::check
