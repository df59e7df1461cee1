// A responder's answers, in the order of their requests. Most leave at once; those behind read
// data that waits for room on the link wait with it.
#pragma once

#include "base/fifo.h"
#include "device/transport/qp_core.h"

namespace fabric::transport {

class Responses {
 public:
  // The request that an answer belongs to.
  struct Request {
    wire::Psn psn;
    Round round{};
    std::uint32_t message = 0;
  };

  explicit Responses(QpCore& qp) : qp_(qp) {}

  void acknowledge(const Request& request, wire::Syndrome syndrome);
  void acknowledge_atomic(const Request& request, std::uint64_t old_value);
  void read(const Request& request, const wire::Header& header, bool duplicate);
  // Sends the NAK, and then puts the QP in error, with `event` if there is one.
  void refuse(const Request& request, wire::Syndrome syndrome, std::optional<ibv_event_type> event);

  // The requester went back, and will ask again for whatever earlier rounds still wait for.
  void forget_before(Round round);
  // The QP is going away. The requester learns that these answers will never come.
  void abandon();
  void run();

  bool refusing() const { return refusing_; }
  // Not counting duplicates, which a requester that keeps to its limit can also cause.
  std::size_t reads_waiting() const { return reads_; }

 private:
  enum class Kind : std::uint8_t { kAcknowledge, kAtomic, kRead, kRefusal };

  struct Answer {
    Kind kind = Kind::kAcknowledge;
    wire::Syndrome syndrome = wire::Syndrome::kAck;
    Request request;
    wire::Key key{};
    std::uint32_t remaining = 0;
    bool started = false;
    bool counted = false;     // In reads_.
    std::uint64_t value = 0;  // A read's next address, or an atomic's old value.
  };

  void push(const Answer& answer);
  void pop();
  void send_acknowledgement(const Answer& answer);
  bool send_data(Answer& answer);
  void refuse_rest(Answer& answer);

  QpCore& qp_;
  Fifo<Answer> waiting_;
  std::size_t reads_ = 0;
  bool refusing_ = false;
  std::optional<ibv_event_type> event_;
};

}  // namespace fabric::transport
