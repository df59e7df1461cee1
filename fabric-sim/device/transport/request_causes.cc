// Why a request failed, as far as its requester knows, and why a responder would not carry one out.
#include "device/transport/requester.h"
#include "device/transport/responder.h"

namespace fabric::transport {
namespace {

using trace::because;
using trace::Clue;
using trace::counted;
using trace::hex;
using trace::words;

std::string_view op_name(Operation operation) {
  switch (operation) {
    case Operation::kSend:
    case Operation::kSendImmediate:
    case Operation::kSendInvalidate: return "send";
    case Operation::kWrite:
    case Operation::kWriteImmediate:
    case Operation::kAtomicWrite: return "write";
    case Operation::kRead: return "read";
    case Operation::kCompareSwap:
    case Operation::kFetchAdd: return "atomic";
    case Operation::kBindWindow: return "bind";
    case Operation::kLocalInvalidate: return "invalidate";
    case Operation::kInvalid: break;
  }
  return "request";
}

std::string_view op_name(const wire::Header& header) {
  if (header.is(wire::kSend)) return "send";
  if (header.is(wire::kRead)) return "read";
  return header.is(wire::kAtomic) ? "atomic" : "write";
}

unsigned right_needed_by(const wire::Header& header) {
  if (header.is(wire::kRead)) return IBV_ACCESS_REMOTE_READ;
  return header.is(wire::kAtomic) ? IBV_ACCESS_REMOTE_ATOMIC : IBV_ACCESS_REMOTE_WRITE;
}

std::uint64_t length_of(const SendRequest& request) {
  return request.is_inline ? request.inline_data.size() : total_length(request.segments);
}

Clue why_malformed(const QpCore& qp, const SendRequest& request, bool awaits_data) {
  if (request.operation == Operation::kInvalid) {
    return because("bad-request",
                   "its opcode is one that the device lacks, or it has more segments "
                   "or inline bytes than the QP was made for");
  }
  const bool datagram = qp.setup.service == wire::Service::kUd;
  if (!service_offers(qp.setup.service, request.operation)) {
    return because("bad-request", qp.name(), " is ", datagram ? "UD" : "UC",
                   ", which does not have that operation");
  }
  if (awaits_data) return because("bad-request", "a read or an atomic cannot be inline");
  return because("bad-handle", "its address handle has been destroyed, or is in another PD than ",
                 qp.name());
}

Clue why_wrong_length(const QpCore& qp, std::uint64_t length) {
  const std::string has = "it has " + counted(length, "byte");
  if (qp.setup.service == wire::Service::kUd) {
    return because("too-long", has, ", and a datagram can have only the MTU, ", qp.mtu());
  }
  if (length <= qp.setup.quirks.max_message_size)
    return because("bad-request", has, ", and an atomic needs 8");
  return because("too-long", has, ", and the port's max_msg_sz is ",
                 qp.setup.quirks.max_message_size);
}

std::string tries_in_words(const ibv_qp_attr& attributes) {
  return words("it was given up with retry_cnt ", attributes.retry_cnt, " and timeout ",
               attributes.timeout, " (", trace::roughly(wire::timeout_duration(attributes.timeout)),
               " a try)");
}

}  // namespace

std::string QpCore::name() const {
  return words("QP ", hex(wire::raw(setup.number)), " of node ", setup.memory.node());
}

// Without a code, the sentence only adds this end's facts to what the other end knows.
Clue Requester::why_failed(const Work& work, ibv_wc_status status) const {
  const Memory& memory = qp_.setup.memory;
  const SendRequest& request = work.request;
  switch (status) {
    case IBV_WC_LOC_QP_OP_ERR: return why_malformed(qp_, request, work.awaits_data());
    case IBV_WC_LOC_LEN_ERR: return why_wrong_length(qp_, length_of(request));
    case IBV_WC_LOC_PROT_ERR:
      return memory.why_not_local(qp_.setup.domain, request.segments,
                                  work.awaits_data() ? qp_.setup.quirks.read_sink_access : 0);
    case IBV_WC_MW_BIND_ERR:
      return request.operation == Operation::kBindWindow
                 ? memory.why_not_bound(qp_.setup.accessor(), request)
                 : memory.why_not_invalidated(qp_.setup.accessor(), wire::Key{request.immediate});
    case IBV_WC_BAD_RESP_ERR:
      if (request.operation != Operation::kRead) {
        return because("bad-packet", "the answer was one to another kind of request");
      }
      return because("mtu-mismatch", "the data came in packets of another size than ", qp_.name(),
                     " expects, whose path_mtu is ", qp_.mtu());
    case IBV_WC_REM_ACCESS_ERR:
      if (!memory.is_region(request.key)) return {};
      return because("key-local", "rkey ", hex(wire::raw(request.key)),
                     " is the key of a region of node ", memory.node(),
                     " itself, where the target's key is needed");
    case IBV_WC_RETRY_EXC_ERR: return {.why = tries_in_words(qp_.attributes)};
    case IBV_WC_RNR_RETRY_EXC_ERR:
      return {.why = words("it was given up with rnr_retry ", qp_.attributes.rnr_retry)};
    default: return {};
  }
}

void Requester::explain_failure(const Work& work, ibv_wc_status status) const {
  const SendRequest& request = work.request;
  Mishap mishap{.about = trace::about::kRequest,
                .clue = why_failed(work, status),
                .op = op_name(request.operation),
                .id = request.id,
                .status = status,
                .value = length_of(request)};
  // Two processes often give out the same keys, so the key alone proves little.
  if (mishap.clue.code == trace::Code("key-local")) {
    mishap.value = qp_.setup.memory.is_region(request.key, request.address, work.length) ? 1 : 0;
  }
  qp_.setup.host.explain(std::move(mishap));
}

Clue Responder::why_no_access(const wire::Header& header) const {
  KeyUse use{qp_.setup.accessor(),    header.rkey, header.address, header.length,
             right_needed_by(header), true};
  if (header.is(wire::kWrite)) {
    use.key = write_key_;
    use.address = write_address_ + offset_;
    use.size = write_length_ - offset_;
  } else if (!header.is(wire::kRead)) {
    use.size = 8;
  }
  return qp_.setup.memory.why_refused(use);
}

Clue Responder::why_too_short(const wire::Packet& request) const {
  const std::string room =
      words("the receive wr_id=", receive_.id, " of ", qp_.name(), " has room for ",
            counted(total_length(receive_.segments()), "byte"));
  if (qp_.reliable()) return {"short-receive", room};  // The requester has the length.
  const bool datagram = qp_.setup.service == wire::Service::kUd;
  return because("short-receive", room, ", and the message has ",
                 request.header.is(wire::kLast) ? "" : "more than ",
                 (datagram ? 0 : offset_) + request.payload.size(),
                 datagram ? ", after the 40 that UD puts before it" : "");
}

Clue Responder::why_refused(Outcome outcome, const wire::Packet& request) const {
  const Setup& setup = qp_.setup;
  const wire::Header& header = request.header;
  const std::string qp = qp_.name();
  switch (outcome) {
    case Outcome::kNotReady:
      return because("no-receive", setup.shared_receives ? "the SRQ of " : "", qp,
                     " had no receive posted");
    case Outcome::kAccessError: return why_no_access(header);
    case Outcome::kReceiveTooShort: return why_too_short(request);
    case Outcome::kReceiveNotWritable: {
      Clue clue = setup.memory.why_not_local(setup.receive_domain, receive_.segments(),
                                             IBV_ACCESS_LOCAL_WRITE);
      clue.why = words("in the receive wr_id=", receive_.id, " of ", qp, ", ", clue.why);
      return clue;
    }
    case Outcome::kBadInvalidation:
      return setup.memory.why_not_invalidated(setup.accessor(), wire::Key{header.immediate});
    case Outcome::kWrongSize:
      return because("mtu-mismatch", "a packet of ", counted(request.payload.size(), "byte"),
                     " does not fit ", qp, ", whose path_mtu is ", qp_.mtu(),
                     ": both ends need the same");
    case Outcome::kNotPermitted:
      return because("qp-rights", qp, " does not have ", name_of_right(right_needed_by(header)),
                     " in its qp_access_flags");
    case Outcome::kTooManyReads:
      return because("read-depth", qp, " takes ", qp_.attributes.max_dest_rd_atomic,
                     " reads or atomics at once (max_dest_rd_atomic), and this was one more");
    case Outcome::kMisaligned:
      return because("misaligned", "an atomic needs 8-byte alignment, which its target on node ",
                     setup.memory.node(), " does not have");
    case Outcome::kWrongQkey:
      return because("qkey-mismatch", "it has the Q_Key ", hex(header.qkey), ", and ", qp, " has ",
                     hex(qp_.attributes.qkey));
    default:
      return because("bad-packet", "a packet did not fit the message that ", qp, " was receiving");
  }
}

// What may go on for long is explained once.
void Responder::explain_refusal(Outcome outcome, const wire::Packet& request,
                                std::string_view about) {
  const bool fails = about == trace::about::kRefusal;
  const unsigned bit = 1U << static_cast<unsigned>(outcome);
  if (!fails && (std::exchange(explained_, explained_ | bit) & bit) != 0) return;
  const bool fails_receive = fails && has_receive_;
  qp_.setup.host.explain({.about = about,
                          .clue = why_refused(outcome, request),
                          .op = op_name(request.header),
                          .id = fails_receive ? receive_.id : 0,
                          .status = fails_receive ? receive_status(outcome) : IBV_WC_SUCCESS});
}

void Responder::explain_psn(const wire::Header& header) const {
  qp_.setup.host.explain(
      {.about = trace::about::kDiscard,
       .clue = because("psn-mismatch", qp_.name(), " expected PSN ", hex(expected_.value()),
                       " and got ", hex(header.psn.value()),
                       ": its rq_psn must be the sender's sq_psn"),
       .op = op_name(header)});
}

void Responder::explain_forgotten(const wire::Header& header) const {
  qp_.setup.host.explain(
      {.about = trace::about::kDiscard,
       .clue = because("read-depth", qp_.name(), " was asked to repeat an answer, ",
                       "and remembers only the last ", qp_.setup.quirks.max_dest_rd_atomic),
       .op = op_name(header)});
}

}  // namespace fabric::transport
