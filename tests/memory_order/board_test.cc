// How the board publishes a rule, and how the two ends of a connection agree on its number.
#include "shared/board/board.h"

#include <gtest/gtest.h>

#include "checker.h"

namespace fabric::board {

bool reserve_on_disk(const void*, std::size_t) noexcept { return true; }

namespace {

// A rule that marks few buckets of the index, since each is a step for the checker.
rules::Rule drop_of(std::uint32_t conn) {
  rules::Rule rule;
  rule.action = rules::Action::kDrop;
  rules::Selectors& where = rule.where;
  where.node = where.from = where.to = where.message = where.packet = where.attempt = {1, 1};
  where.call = {0, 0};
  where.conn = {conn, conn};
  where.op = {rules::Op::kSend};
  return rule;
}

struct OneBoard : order::Scenario {
  OneBoard() {
    order::name(board, "generation");  // The rest of what is used has names of its own.
    order::name(board.rules(), "rules");
    order::name(board.connections(), "connections");
  }

  Board& board = order::shared<Board>();
  RuleTable& table = board.rules();
};

// Two processes add a rule each, while a third reads whatever it finds.
struct Adding : OneBoard {
  void run(int thread) override {
    if (thread != 0) return void(table.add(drop_of(thread), Instant{}));
    std::uint32_t conns = 0;
    for (RuleId id = 1; id <= 2; ++id) {
      while (table.find(id) == nullptr) order::yield();
      conns += table.find(id)->rule.where.conn.front().first;
    }
    order::require(conns == 3);
  }
};

// Readers remember that no rule selects them until the generation moves. So whoever sees it move
// must see the new rule, though the index is read with no order of its own.
struct Remembering : OneBoard {
  void run(int thread) override {
    if (thread == 0) {
      table.add(drop_of(1), Instant{});
      return board.changed();
    }
    const rules::Site site{.point = rules::Point::kPacket,
                           .node = 1,
                           .from = 1,
                           .to = 1,
                           .conn = 1,
                           .op = rules::Op::kSend,
                           .message = 1,
                           .packet = 1,
                           .attempt = 1};
    if (thread == 1) {
      while (board.generation() == 0) continue;
    } else {
      while (board.generation() == 0) board.wait_for_change(0);
    }
    order::require(table.listens(site.point) && table.lanes(site) == 1 && table.find(1)->live());
  }
};

// Both ends join at once, while another connection is opened.
struct Joining : OneBoard {
  void run(int thread) override {
    constexpr Endpoint kEnds[] = {{1, 17}, {2, 17}, {1, 18}};
    Connections& connections = board.connections();
    got[thread] = thread == 2 ? connections.open(kEnds[2])
                              : connections.join(kEnds[thread], kEnds[1 - thread]);
  }

  void when_all_have_ended() override {
    order::require(got[0].number == got[1].number && got[0].side != got[1].side);
    order::require(got[0].number + got[2].number == 3 && board.connections().count() == 2);
  }

  Connection got[kThreads];
};

using order::Weakening;

TEST(Board, ARuleThatIsFoundIsWhole) {
  EXPECT_SOUND(order::check<Adding>());
  EXPECT_EQ(order::check<Adding>({Weakening::kStores, "rules"}).failure, "DATA RACE");
  EXPECT_EQ(order::check<Adding>({Weakening::kLoads, "rules"}).failure, "DATA RACE");
}

TEST(Board, ANewGenerationBringsItsRule) {
  EXPECT_SOUND(order::check<Remembering>());
  EXPECT_NE(order::check<Remembering>({Weakening::kUpdates, "generation"}).failure, "");
  EXPECT_NE(order::check<Remembering>({Weakening::kLoads, "generation"}).failure, "");
}

TEST(Board, BothEndsGetOneNumberAndNoneIsSkipped) { EXPECT_SOUND(order::check<Joining>()); }

}  // namespace
}  // namespace fabric::board
