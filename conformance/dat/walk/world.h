// What the threads of a walk share: one IA, each other's EVDs and listeners, and the conversations.
#pragma once

#include <deque>
#include <mutex>

#include "harness/connection.h"
#include "walk/conversation.h"

namespace conformance::walk {

class World {
 public:
  // Where a thread is found. All of its events come to one EVD, so that their order shows.
  struct Home {
    Evd evd;
    DAT_CNO_HANDLE cno = nullptr;  // every second thread sleeps on one
    DAT_PSP_HANDLE psp = nullptr;
    DAT_CONN_QUAL qualifier = 0;
  };

  explicit World(const Plan& plan);
  // Judges the conversations, frees the homes, and closes the IA gracefully.
  void end();

  Conversation& new_conversation();
  Conversation& conversation(uint32_t number);

  // False if a fault has made the call fail, which must then have changed nothing.
  bool granted(Result&& result) const;
  // Takes one event from the async EVD, if there is one.
  bool take_async_event() const;

  const Harm harm;
  // No EVD overflows at this length, however long its thread is kept from running.
  const DAT_COUNT evd_length;
  Ia ia;
  std::vector<Home> homes;
  std::atomic<int> arrivals = 0;  // at the points where all threads meet

 private:
  std::mutex mutex_;
  std::deque<Conversation> conversations_;
};

}  // namespace conformance::walk
