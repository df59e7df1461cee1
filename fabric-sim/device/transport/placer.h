// Places an RC message's data late, in the ways that an adapter may. It stands before a responder.
//
// An adapter may acknowledge a send or a write before its data is in memory, and may place the
// bytes of one message in any order. So the responder carries a late message out and answers as
// usual, and only its stores and its completion wait here. What an adapter must keep is kept: a
// completion follows all earlier data, and no later request is carried out before that data is in
// memory. The one exception is a write to memory with relaxed ordering, behind other such writes.
#pragma once

#include <deque>
#include <functional>
#include <vector>

#include "device/transport/queue_pair.h"

namespace fabric::transport {

struct Placement {
  Duration delay{};
  bool tail_first = false;  // The last kTail bytes are not late.
};

class Placer final : Sink, Memory::Borrower {
 public:
  // A word that a program polls is never torn, and one that is a whole message is never split.
  static constexpr std::size_t kTail = 8;

  // Asked once for each send or write that has data, with its first packet.
  using Choice = std::function<Placement(const wire::Header& first, bool longer_than_tail)>;

  Placer(QueuePair& qp, Choice choose);
  ~Placer() override;

  // As QueuePair::receive(), for a request.
  bool receive(const wire::Packet& request, Round round);
  // The QP takes nothing more. What it has acknowledged is placed and completed now.
  void stop();

 private:
  struct Store {
    Place place;
    std::vector<std::byte> bytes;
  };
  struct Waiting {
    wire::Header header;
    std::vector<std::byte> payload;
    Round round;
  };

  void store(const Pieces& target, const std::byte* data) override;
  void complete(const ibv_wc& completion, bool solicited) override;
  void give_back() override { settle(); }

  bool is_busy() const { return !stores_.empty() || completion_; }
  bool is_relaxed_write(const wire::Header& first) const;
  bool must_wait(const wire::Header& header) const;
  bool carry_out(const wire::Packet& request, Round round);
  void begin_message(const wire::Packet& first);
  void place_tail();
  void settle();
  void catch_up();

  QueuePair& qp_;
  Choice choose_;
  Timer timer_;

  // The message under way.
  std::optional<wire::Psn> first_psn_;
  Placement chosen_;
  bool late_ = false;
  bool whole_ = true;

  std::deque<Store> stores_;
  bool relaxed_ = false;  // All of them are of writes with relaxed ordering.
  std::optional<std::pair<ibv_wc, bool>> completion_;
  std::deque<Waiting> waiting_;
  std::size_t bytes_held_ = 0;
};

}  // namespace fabric::transport
