// An endpoint's QP, and its ledgers of the work that the consumer has posted.
//
// Every event is made from the ledger, in the order of posting; the device only says how each
// entry ended. Entries that the device does not hold wait behind those that it does: receives
// posted before there is a connection, and anything posted after it has failed. Those are flushed
// in software, since not every device would flush them.
//
// A stopped QP gives its work back some time after ibv_modify_qp has returned. The ledgers say when
// that is over. Nothing says which buffers a QP has taken from an SRQ, so there the sign is the
// event LAST_WQE_REACHED. A QP that is destroyed before it may take such a buffer with it.
#pragma once

#include <optional>
#include <vector>

#include "core/ep_config.h"
#include "core/ring.h"
#include "core/rmr.h"
#include "core/work_id.h"

namespace daplrxe::core {

// A send, an RDMA transfer or an atomic, as the consumer asks for it.
struct Request {
  Operation operation;
  std::span<const Segment> local;
  uint64_t cookie;
  unsigned flags;
  Segment remote;
  uint32_t immediate;
  std::optional<uint32_t> invalidate;
  uint64_t operand;  // The addend, or the value to compare with.
  uint64_t swap;

  // Which arguments of the consumer's call to blame.
  struct Positions {
    int count, local, remote, flags;
  } positions;
};

class Transfers {
 public:
  explicit Transfers(Ep& ep) : ep_(ep) {}
  Transfers(const Transfers&) = delete;
  ~Transfers() { discard(); }

  // Makes queues to suit `config`, keeping the posted receives. A failure changes nothing.
  void configure(const EpConfig& config);

  // A QP serves one connection, since a peer takes a number that it still remembers for a stale
  // connection. This makes a fresh one if need be.
  verbs::Qp& prepare();
  verbs::Qp& qp() { return hardware_->qp; }

  // Gives the device the receives that have been waiting. The QP must be in INIT.
  void start();
  // Makes the device give everything back, unless it is about to do so `by_itself`.
  void stop(bool by_itself = false);
  // Blocks until the stopped QP holds no shared buffer, or its time is up. Reaps the CQs.
  void await_shared_buffers();
  // LAST_WQE_REACHED has come, or will not be waited for any longer.
  void end_shared_receives(bool heard);
  // For when the device cannot give work back, or has not in time.
  void write_off();
  // Ends every entry. The device must hold none.
  void flush();
  // Destroys the QP, and forgets all entries without an event. The first throws if refused.
  void close();
  void discard();

  bool is_quiet() const { return requests_with_device_ + receives_with_device_ == 0; }
  bool may_hold_shared_buffers() const { return may_hold_shared_buffers_; }
  bool has_failed_silently() const { return hardware_->qp.is_in_error_state(); }
  bool has_lost_a_cq() const;
  bool requests_are_idle() const { return requests_.empty(); }
  bool receives_are_idle() const { return receives_.empty(); }
  bool has_ever_received() const { return receive_was_posted_; }
  int buffers() const { return static_cast<int>(receives_.size()) + shared_buffers_; }

  Status post(const Request& request);
  Status post_receive(std::span<const Segment> segments, uint64_t cookie, unsigned flags);
  // Gives the new context.
  uint32_t bind(Rmr& rmr, const Binding& binding, uint64_t cookie, unsigned flags,
                int flags_position);

  void on_completion(const ibv_wc& completion);
  // True if the event now waits in an EVD.
  bool on_shared_receive(const ibv_wc& completion, uint64_t cookie);
  void on_shared_receive_reaped() { --shared_buffers_; }

 private:
  struct Hardware {
    Hardware(Ep& ep, const EpConfig& config);

    Completions::Reservation request_entries;
    std::shared_ptr<Completions::Reservation> receive_entries;
    verbs::Qp qp;
    Index<Ep>::Entry indexed;
    bool used = false;
  };

  struct PostedRequest {
    enum class Report : uint8_t { kAlways, kOnFailure, kNot };

    WorkId id;
    uint64_t cookie;
    uint32_t length;
    Operation operation;
    Report report;
    bool notifies;
    Weak<Rmr> rmr;
    Binding binding;
  };

  struct PostedReceive {
    WorkId id;
    uint64_t cookie;
    uint8_t segments;
    bool notifies;
    bool from_another_pz;
  };

  Status admit_request(unsigned flags, unsigned allowed, int flags_position, size_t entries);
  PostedRequest entry_for(Operation operation, uint64_t cookie, unsigned flags);
  Status check_lengths(const Request& request, Scatter& scatter) const;
  void record(const PostedRequest& entry);
  void post_bind_step(Rmr& rmr, PostedRequest& entry, unsigned flags);
  std::span<ibv_sge> segments_of(size_t receive);

  void release_windows();

  void end_request(TransferStatus status);
  void end_receive(const ibv_wc& completion);
  bool deliver_receive(const Event& event, bool notifies);
  Event receive_event(const ibv_wc& completion, uint64_t cookie);

  Ep& ep_;
  std::unique_ptr<Hardware> hardware_;
  Ring<PostedRequest> requests_;
  Ring<PostedReceive> receives_;
  std::vector<ibv_sge> receive_segments_;  // A fixed number for each position in `receives_`.
  size_t segments_per_receive_ = 0;
  size_t requests_with_device_ = 0;
  size_t receives_with_device_ = 0;
  int shared_buffers_ = 0;
  bool started_ = false;
  bool may_hold_shared_buffers_ = false;
  bool receive_was_posted_ = false;
  bool bound_windows_ = false;
};

}  // namespace daplrxe::core
