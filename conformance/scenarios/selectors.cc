// Each selector, by which of three transfers it picks out. The link's packet= and attempt= are with
// its actions.
#include <fabric-sim/gtest.h>

#include "harness/verbs_end.h"

namespace scenarios {
namespace {

// Node 1 connects, and then writes, reads and sends, one at a time, until one of them fails.
struct Choice {
  std::string rule;
  std::string outcome;
};

constexpr const char* kNoFailure = "nothing fails";

// What node 2 has seen.
struct Arrivals {
  bool written = false;
  bool receive_failed = false;
};

std::string transfer_three_ways(VerbsEnd& end, Partner& server) {
  int done = 0;
  for (const auto transfer : {&VerbsEnd::write, &VerbsEnd::read, &VerbsEnd::send}) {
    (end.*transfer)(done + 1, done + 1);
    if (end.next_completion().status != IBV_WC_SUCCESS) break;
    ++done;
  }
  server.exchange(done == 3);
  const Arrivals there = server.exchange(Arrivals{});
  switch (done) {
    case 0: return there.written ? "the write arrives, and fails" : "the write never arrives";
    case 1: return "the read fails";
    case 2: return "the send fails";
    default: return there.receive_failed ? "the receive fails" : kNoFailure;
  }
}

void take_three_transfers(Partner& client) {
  VerbsEnd end(client);
  end.serve();
  end.post_receives(3, 3);
  client.meet();
  const bool sent = client.exchange(false);
  client.exchange(
      Arrivals{end.messages().holds(1), sent && end.next_completion().status != IBV_WC_SUCCESS});
}

std::string with_connection_numbers(std::string rule) {
  for (const auto& [word, offset] : {std::pair{"THIS", 0}, {"NEXT", 1}, {"PAST", -1}}) {
    const std::size_t place = rule.find(word);
    if (place != rule.npos)
      rule.replace(place, 4, std::to_string(fabric_sim_connections() + offset));
  }
  return rule;
}

// Each rule is added to the live run, for a connection of its own.
void choose(const std::vector<Choice>& choices) {
  play(
      {"--time-scale", "100"},
      [&](Partner& server) {
        for (const Choice& choice : choices) {
          VerbsEnd end(server);
          end.connect();
          fabric_sim::Fault fault(with_connection_numbers(choice.rule));
          if (choice.outcome == kNoFailure) fault.may_not_fire();
          server.meet();
          EXPECT_EQ(transfer_three_ways(end, server), choice.outcome) << choice.rule;
        }
      },
      [&](Partner& client) {
        for (std::size_t i = 0; i < choices.size(); ++i) take_three_transfers(client);
      });
}

TEST(Selector, OnTheLink) {
  if (on_hca()) GTEST_SKIP() << "hca has no control of the link";
  choose({{"drop from=1", "the write never arrives"},
          {"drop to=1", "the write arrives, and fails"},
          {"drop node=2 op=read", "the read fails"},
          {"drop op=response", "the read fails"},
          {"drop op=send,atomic", "the send fails"},
          {"drop op=ack", "the write arrives, and fails"},
          {"drop from=2 op=write,read,send", kNoFailure}});
}

TEST(Selector, OnTheLinkByConnection) {
  if (!on_sim()) GTEST_SKIP() << "only sim's link knows connections and message numbers";
  choose({{"drop conn=NEXT..", kNoFailure},
          {"drop conn=THIS", "the write never arrives"},
          {"drop conn=1..PAST", kNoFailure},
          {"drop side=active", "the write never arrives"},
          {"drop side=passive", "the write arrives, and fails"},
          {"drop from=1 message=3", "the send fails"}});
}

TEST(Selector, OnCompletions) {
  const std::string fail = "fail-completion status=GENERAL_ERR ";
  choose({{fail + "conn=NEXT", kNoFailure},
          {fail + "conn=THIS", "the write arrives, and fails"},
          {fail + "conn=THIS side=passive", "the receive fails"},
          {fail + "side=active op=send,recv", "the send fails"},
          {fail + "op=read", "the read fails"},
          {fail + "node=2", "the receive fails"}});
}

// The node is the key's owner.
TEST(Selector, OnKeys) {
  choose({{"revoke-key node=1", kNoFailure},
          {"revoke-key node=2", "the write never arrives"},
          {"revoke-key conn=THIS op=read", "the read fails"}});
}

// The node is the listener's.
TEST(Selector, OnRequests) {
  play(
      {},
      [](Partner& server) {
        VerbsEnd end(server);
        const fabric_sim::Fault second("reject node=2 conn=" +
                                       std::to_string(fabric_sim_connections() + 2));
        fabric_sim::Fault own("reject node=1");
        own.may_not_fire();
        end.connect();
        end.request();
        end.hears(RDMA_CM_EVENT_REJECTED);
        server.meet();
      },
      verbs_server());
}

}  // namespace
}  // namespace scenarios
