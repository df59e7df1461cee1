// The receiving half of a QP: it checks each request packet's place in the sequence, carries it
// out, and answers. It has no timer.
//
// A request that cannot be carried out is dealt with by the specification's class of error:
//
//   A  The posted receive is at fault. It completes in error, and the QP fails. RC sends a NAK.
//   B  RC, out of sequence or with no receive posted: a NAK, and the requester tries again.
//   C  RC, a bad key, length or operation: a NAK, and the QP fails. The program hears of it from
//      the receive that the request was using, and only if there is none from an async event.
//   D  UC and UD, any of those: the message is dropped, and its receive serves the next.
//   E  As D, but a receive that is too short cannot go back to its SRQ, and completes in error.
//   J  RC, a key that cannot be invalidated: the receive and the QP fail, with no NAK.
#pragma once

#include "base/hints.h"
#include "device/transport/responses.h"
#include "device/wire/roce.h"

namespace fabric::transport {

// What the receiver of a datagram is told of where it came from.
struct Origin {
  std::optional<wire::Grh> grh;
  std::uint16_t lid = 0;
  std::uint8_t service_level = 0;
};

// Takes a responder's stores and successful completions, where they are not to be made at once.
class Sink {
 public:
  virtual ~Sink() = default;
  virtual void store(const Pieces& target, const std::byte* data) = 0;
  virtual void complete(const ibv_wc& completion, bool solicited) = 0;
};

class Responder {
 public:
  explicit Responder(QpCore& qp) : qp_(qp), responses_(qp) {}

  void start(wire::Psn first_psn) { expected_ = first_psn; }
  void reset();
  void halt() { responses_.abandon(); }
  bool has_receive_to_flush();
  void flush();
  // Sends the answers that waited for room.
  void run() { responses_.run(); }

  void receive(const wire::Packet& request, Round round);
  void receive(const wire::Packet& request, Round round, Sink& sink);
  void receive_datagram(const wire::Packet& request, const Origin& origin);

  wire::Psn expected_psn() const { return expected_; }

 private:
  // How carrying out one packet ended.
  enum class Outcome : std::uint8_t {
    kDone,
    kNotReady,        // No receive is posted.
    kInvalidRequest,  // This and the next five get the same answer.
    kOutOfOrder,
    kWrongSize,
    kNotPermitted,
    kTooManyReads,
    kMisaligned,
    kAccessError,
    kReceiveTooShort,
    kReceiveNotWritable,
    kBadInvalidation,
    kWrongQkey,
  };

  enum class Message : std::uint8_t { kNone, kSend, kWrite };

  // A read or an atomic that the requester may ask for again.
  struct Remembered {
    wire::Psn psn;
    std::uint32_t packets = 0;
    std::uint32_t message = 0;
    std::uint64_t old_value = 0;
  };

  bool in_sequence(const wire::Header& header);
  // What is rare takes a copy, so that the usual packet can stay in registers.
  void on_stray(wire::Header header);
  void on_gap(const wire::Header& header);
  void on_duplicate(const wire::Header& header);
  // These take a Sink, or the like of one that does everything at once and costs no call.
  void take_request(const wire::Packet& request, Round round, auto&& sink);
  Outcome execute(const wire::Packet& request, auto& sink);
  Outcome on_send(const wire::Packet& request, auto& sink);
  Outcome on_write(const wire::Packet& request, auto& sink);
  Outcome place(wire::Bytes data, auto&& sink);
  Outcome on_read(wire::Header header);
  Outcome on_atomic(wire::Packet request);
  void refuse(Outcome outcome, wire::Packet request);
  void refuse_unreliably(Outcome outcome, const wire::Packet& request);
  ibv_wc_status receive_status(Outcome outcome) const;

  bool take_receive();
  ibv_wc received(const wire::Header& last, ibv_wc_opcode opcode);
  void fail_receive(ibv_wc_status status);
  void remember(std::uint32_t packets, std::uint64_t old_value);
  bool permits(unsigned access) const { return (qp_.attributes.qp_access_flags & access) != 0; }
  Responses::Request current() const { return {expected_, round_, messages_ + 1}; }

  // request_causes.cc
  trace::Clue why_no_access(const wire::Header& header) const;
  trace::Clue why_too_short(const wire::Packet& request) const;
  trace::Clue why_refused(Outcome outcome, const wire::Packet& request) const;
  FABRIC_RARE void explain_refusal(Outcome outcome, const wire::Packet& request,
                                   std::string_view about);
  FABRIC_RARE void explain_psn(const wire::Header& header) const;
  void explain_forgotten(const wire::Header& header) const;

  QpCore& qp_;
  Responses responses_;
  wire::Psn expected_;
  std::uint64_t accepted_ = 0;  // PSNs so far.
  Round round_{};               // Of the packet in hand.
  std::uint32_t messages_ = 0;  // Finished so far.
  bool nak_sent_ = false;       // Silence follows a NAK, until the expected packet comes.
  Round nak_round_{};           // Of the last packet that met that silence, or began it.
  unsigned explained_ = 0;      // A bit for each Outcome.

  // The message under way.
  Message message_ = Message::kNone;
  bool has_receive_ = false;
  std::uint32_t offset_ = 0;
  std::uint32_t write_length_ = 0;
  wire::Key write_key_{};
  std::uint64_t write_address_ = 0;

  Fifo<Remembered> remembered_;
  ReceiveRequest receive_;
};

}  // namespace fabric::transport
