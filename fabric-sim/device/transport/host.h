// What the two halves of a QP need from the device around them. Everything with an effect outside
// the protocol goes through here, so that tests can stand in for it.
#pragma once

#include <string_view>

#include "base/timer.h"
#include "device/transport/memory.h"
#include "device/wire/packet.h"

namespace fabric::transport {

// Counts a requester's retransmission rounds. It rides beside each packet, so that news of a loss
// from a round that is already being repeated can be ignored.
enum class Round : std::uint16_t {};

// A packet on its way out, with its place in the conversation. Fault rules select by that place.
struct Outgoing {
  const wire::Header& header;
  const Pieces& payload;
  Round round{};
  std::uint32_t message = 0;         // From 1, in the order of posting.
  bool repeated = false;             // Sent before.
  std::uint32_t address_handle = 0;  // UD only.
};

enum class Fate : std::uint8_t {
  kSent,
  kLost,       // A rule took it, or nobody is there.
  kBlocked,    // No room now. The host calls QueuePair::resume() when there is.
  kNoAddress,  // UD: the address handle is not valid.
};

// Where one kind of adapter differs from another. The defaults are those of hardware.
struct Quirks {
  bool seven_retries_are_endless = false;
  bool soft_roce_responder = false;    // Its statuses for a receive that fails
  bool reports_request_errors = true;  // QP_ACCESS_ERR and QP_REQ_ERR, at the target
  bool flushes_late_receives = true;
  bool reports_last_wqe = true;
  bool unsignalled_sends_keep_slots = true;  // Until a later send completes
  bool junk_in_undefined_fields = false;
  bool flushes_receives_first = false;
  bool terminates = false;  // iWARP: a request that is refused is acknowledged, and the QP fails
  unsigned read_sink_access = IBV_ACCESS_LOCAL_WRITE;

  std::uint32_t max_message_size = kMaxMessageSize;
  std::uint32_t max_rd_atomic = kMaxReadsInFlight;
  std::uint32_t max_dest_rd_atomic = kMaxReadsInFlight;
  std::uint32_t max_mtu = wire::kMaxMtu;
  std::uint32_t pkeys = 1;
};

// Something that went wrong at a QP, for the user. The program itself gets at most a status.
struct Mishap {
  std::string_view about;  // One of trace::about
  trace::Clue clue;
  std::string_view op;
  std::uint64_t id = 0;  // Of the work request that completes with this status, if one does.
  ibv_wc_status status = IBV_WC_SUCCESS;
  std::uint64_t value = 0;
};

class Host {
 public:
  virtual ~Host() = default;

  // An acknowledgement is never blocked.
  virtual Fate transmit(const Outgoing& packet) = 0;
  // A quicker way for the usual ACK. If false, it must go by transmit().
  virtual bool transmit_ack(wire::Psn /*psn*/, Round /*round*/, std::uint32_t /*message*/) {
    return false;
  }
  // Tells the remote requester that its packet will get no answer.
  virtual void report_loss(wire::Psn psn, Round round) = 0;

  virtual void complete_send(const ibv_wc& completion) = 0;
  virtual void complete_receive(const ibv_wc& completion, bool solicited) = 0;
  virtual void raise(ibv_event_type event) = 0;
  // Comes before whatever the program or the other end is told of it.
  virtual void explain(Mishap mishap) = 0;
  // The QP has entered the error state, for whatever reason.
  virtual void on_error() = 0;
};

// The fixed surroundings of a QP.
struct Setup {
  Host& host;
  TimerQueue& timers;
  Memory& memory;
  const Quirks& quirks;
  SendQueue& sends;
  ReceiveQueue& receives;
  wire::Service service = wire::Service::kRc;
  wire::QpNumber number{};
  Domain domain{};
  Domain receive_domain{};  // The SRQ's, if there is one.
  bool shared_receives = false;
  bool signal_all = false;

  Accessor accessor() const { return {domain, number}; }
};

}  // namespace fabric::transport
