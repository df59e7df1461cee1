// One thread of a walk. It takes its random steps, then sees that everything it is owed arrives,
// then ends its connections and frees its objects.
//
// It waits for real only for what must come, and then without a short timeout, so a lost wake-up is
// a failure and a busy machine is not. While it waits it answers requests and posts receives, so
// two threads that wait for each other both get on.
#pragma once

#include "walk/endpoint.h"

namespace conformance::walk {

class Walker {
 public:
  Walker(World& world, size_t number, uint32_t seed);

  void walk(int steps);

 private:
  struct Request {
    DAT_CR_HANDLE handle;
    Conversation* conversation;  // null if it is a repeat of one that was answered
  };

  void step();
  void settle(const Endpoint& endpoint);
  void create();
  void free(const Endpoint& endpoint);
  void answer();
  void nudge(size_t walker);
  void check_what_is_in_use(const Endpoint& endpoint);
  const World::Home& any_home();

  // False if no event came in that time.
  bool take_event(DAT_TIMEOUT timeout);
  bool wait_on_evd(DAT_TIMEOUT timeout, DAT_EVENT& event) const;
  bool wait_on_cno(DAT_TIMEOUT timeout, DAT_EVENT& event) const;
  void dispatch(const DAT_EVENT& event);
  void on_request(const DAT_CR_ARRIVAL_EVENT_DATA& arrival);
  void drain();
  void serve_until(const std::function<bool()>& done, Where where = {});
  void meet_the_others(Where where = {});

  World& world_;
  const size_t number_;
  const World::Home& home_;
  Random random_;
  std::vector<std::unique_ptr<Endpoint>> endpoints_;
  std::deque<Request> requests_;
  std::vector<uintptr_t> nudges_sent_;  // to each thread
  std::vector<uintptr_t> nudges_heard_;
  int meetings_ = 0;
  bool closing_ = false;
};

}  // namespace conformance::walk
