// What the fault rules know of one QP's traffic: its connection, and each packet's place in it.
#pragma once

#include "device/link/frame.h"
#include "device/link/gate.h"
#include "device/transport/qp_core.h"
#include "shared/board/unselected.h"

namespace fabric::engine {

class Watch {
 public:
  Watch(const board::Run& run, const transport::QpCore& qp) : run_(run), qp_(qp) {}

  void set_connection(const board::Connection& connection) {
    connection_ = connection;
    unselected_.forget();
    unwatched_in_ = kNone;
  }
  void reset() {
    set_connection({});
    following_ = false;
  }
  const board::Connection& connection() const { return connection_; }
  void set_first_request(wire::Psn psn) { first_request_ = psn; }
  void set_first_response(wire::Psn psn) { first_response_ = psn; }

  // True, and the packet is taken as sent, if nothing can happen to it. Otherwise ask judge().
  bool lets_pass(const link::Envelope& route, const wire::Header& header) {
    if (!link::is_watched(run_, rules::Point::kPacket, route.from.node, route.to.node)) {
      following_ = false;
      return true;
    }
    return passes_unselected(route, header);
  }
  // Its two halves. The first remembers its answer, so the route must be the connection's.
  bool is_unwatched(const link::Envelope& route) {
    return board_.generation() == unwatched_in_ || learn_unwatched(route);
  }
  bool passes_unselected(const link::Envelope& route, wire::Header header);
  link::Verdict judge(const link::Envelope& route, const transport::Outgoing& packet);
  // The next request is another copy of the last, over a link of its own.
  void expect_copy() { requests_.restart(); }

 private:
  static constexpr std::uint64_t kNone = ~std::uint64_t{0};

  bool learn_unwatched(const link::Envelope& route);
  rules::Site site_on(const link::Envelope& route, rules::Op op) const;
  link::Frontier* stream_of(const wire::Header& header);
  std::uint32_t span_of(const wire::Header& header) const;

  const board::Run& run_;
  const board::Board& board_ = run_.board();
  const transport::QpCore& qp_;
  board::Connection connection_;
  wire::Psn first_request_;
  wire::Psn first_response_;

  link::Frontier requests_;
  link::Frontier responses_;
  link::Frontier acknowledgements_;
  bool following_ = false;  // The three have seen every packet since they were last restarted.
  board::Unselected unselected_;
  std::uint64_t unwatched_in_ = kNone;  // A generation of the board.
};

}  // namespace fabric::engine
