// The sending half of a QP: it turns requests into packets (requester.cc), and answers into
// completions or retransmissions (completer.cc).
//
// It is go-back-N. A request gets its PSNs when it is fetched, and a cursor runs over the packets.
// A NAK or a timeout takes the cursor back to the oldest PSN that is not acknowledged, and starts a
// new round. So unacked_ <= sent_ <= next_psn_ always, and requests complete in order.
//
// Its one timer is the RNR wait or the ACK timeout. The timeout runs only while a packet is known
// to be lost, never because an answer is slow: a peer that is descheduled, or stopped in a
// debugger, must not look like a broken link.
#pragma once

#include <optional>

#include "base/fifo.h"
#include "device/transport/qp_core.h"

namespace fabric::transport {

bool service_offers(wire::Service service, Operation operation);

class Requester {
 public:
  explicit Requester(QpCore& qp);

  void start(wire::Psn first_psn);
  void reset();
  // Sends whatever can be sent now.
  void run();
  // Gives up the requests under way.
  void halt();
  // Completes those, and all that are only posted, as flushed.
  void flush();
  // Throws away what was posted in a state that takes no requests.
  void discard_posted();

  void receive(const wire::Packet& response, Round round);
  void note_loss(wire::Psn psn, Round round);
  void note_peer_gone();

  bool idle() const { return works_.empty(); }
  wire::Psn next_psn() const { return next_psn_; }
  Round round() const { return round_; }

 private:
  struct Work {
    SendRequest request;
    std::uint32_t length = 0;
    wire::Psn first_psn;
    std::uint32_t packets = 0;  // None for a local operation, or a request refused at once.
    std::uint32_t message = 0;
    bool executed = false;  // A local operation runs once, however often we go back over it.
    ibv_wc_status status = IBV_WC_SUCCESS;

    wire::Psn end_psn() const { return first_psn + packets; }
    bool is_atomic() const;
    // Only its own response completes it, not a later acknowledgement.
    bool awaits_data() const;
  };

  // requester.cc
  bool fetch();
  bool prepare_short(Work& work, Pieces& payload);
  bool transmit_short(Work& work, const Pieces& payload);
  void prepare(Work& work);
  void run_cursor();
  ibv_wc_status check(const Work& work, std::uint64_t length) const;
  bool must_wait(const Work& work) const;
  void execute_local(Work& work);
  bool transmit(Work& work);
  wire::Header header_for(const Work& work, std::uint32_t packet) const;

  // completer.cc
  void on_nak(wire::Syndrome syndrome);
  void on_data(wire::Packet response);
  void on_rnr_nak(unsigned code);
  void on_timer();
  bool acknowledge_before(wire::Psn end);
  void advance_to(wire::Psn psn);
  void retire();
  void complete(const Work& work, ibv_wc_status status);
  void fail(ibv_wc_status status);
  void retry_once();
  void retry();
  void go_back();
  void start_ack_timer();
  bool is_outstanding(wire::Psn psn);

  // request_causes.cc
  trace::Clue why_failed(const Work& work, ibv_wc_status status) const;
  void explain_failure(const Work& work, ibv_wc_status status) const;

  QpCore& qp_;
  Timer timer_;
  Fifo<Work> works_;            // Fetched and not completed, oldest first.
  Fifo<std::uint64_t> halted_;  // The ids of those that await their flush.

  // The next packet to send, and how many reads and atomics lie before it.
  std::size_t cursor_ = 0;
  std::uint32_t cursor_packet_ = 0;
  std::uint32_t reads_ = 0;

  wire::Psn unacked_;              // The oldest packet not acknowledged.
  wire::Psn sent_;                 // One past the newest packet ever sent.
  wire::Psn next_psn_;             // For the next request fetched.
  std::optional<wire::Psn> lost_;  // The newest packet of this round known to be lost.
  Round round_{};
  std::uint32_t messages_ = 0;
  std::uint32_t held_slots_ = 0;
  std::uint8_t retries_ = 0;      // Since the last progress.
  std::uint8_t rnr_retries_ = 0;  // Likewise.
  bool rnr_waiting_ = false;
  bool window_shut_ = false;  // So requests may be posted that have not been fetched.
};

}  // namespace fabric::transport
