// A shared receive queue. Its counts and its watermark are kept in software, from completions.
#pragma once

#include <memory>
#include <vector>

#include "core/memory.h"
#include "core/work_id.h"

namespace daplrxe::core {

class Srq final : public Object {
 public:
  static constexpr Kind kKind = Kind::kSrq;

  Srq(Ia& ia, Pz& pz, int capacity, int segments);
  void retire(Lock& lock) override;

  Pz& pz() const { return *pz_.get(); }
  const verbs::Srq& queue() const { return queue_; }
  bool has_failed() const { return failed_; }
  int capacity() const { return capacity_; }
  int segments() const { return segments_; }
  int low_watermark() const { return low_watermark_; }
  int available() const { return available_; }
  int outstanding() const { return available_ + unreaped_; }

  void check_operational() const;

  // For the receives of one more QP. Those that use one CQ need room in it only once.
  std::shared_ptr<Completions::Reservation> share_cq(const Evd* solicited_for);

  Status post(std::span<const Segment> segments, uint64_t cookie);
  void resize(int capacity);
  void set_low_watermark(int mark);

  // `ep` took the buffer, unless it has been freed since.
  void on_completion(const ibv_wc& completion, Ep* ep);
  // The event of a receive has left its EVD.
  static void on_reaped(const Event& event);
  void on_error();

 private:
  void add_buffers(int capacity);
  void check_watermark();

  Use<Pz> pz_;
  int capacity_;
  int segments_;
  verbs::Srq queue_;
  std::vector<std::weak_ptr<Completions::Reservation>> cq_entries_;
  Index<Srq>::Entry indexed_;
  std::vector<uint64_t> cookies_;  // By buffer number. Buffers complete in any order.
  std::vector<uint32_t> free_buffers_;
  int available_ = 0;
  int unreaped_ = 0;
  int low_watermark_ = 0;
  bool watermark_armed_ = false;
  bool failed_ = false;
};

}  // namespace daplrxe::core
