// A batch, from start_poll to end_poll, is either the driver's own or replayed from our lists.
#include "interposer/verbs/extended_cq.h"

#include <cstdlib>

#include "interposer/calls.h"
#include "interposer/check/graveyard.h"
#include "interposer/loader/next.h"
#include "interposer/verbs/backlog.h"
#include "interposer/verbs/completions.h"

namespace fabric::interposer {
namespace {

int replay_next(ibv_cq_ex* raw, CqRecord& cq) {
  ibv_wc& wc = cq.extended->current;
  const int count = poll_diverted(Lock(), cq, 1, &wc);
  if (count <= 0) return count == 0 ? ENOENT : EIO;
  raw->wr_id = wc.wr_id;
  raw->status = wc.status;
  if (check::checking()) check::polled(*cq.raw, wc);
  return 0;
}

int observed(ibv_cq_ex* raw, const CqRecord& cq, int result) {
  if (result != 0) return result;
  const ibv_cq_ex& driver = cq.extended->found;
  ibv_wc wc{.wr_id = raw->wr_id, .status = raw->status};
  // The driver has readers only for the fields that the program asked for.
  if (driver.read_qp_num != nullptr) wc.qp_num = driver.read_qp_num(raw);
  if (wc.status == IBV_WC_SUCCESS) {
    wc.opcode = driver.read_opcode(raw);
    if (driver.read_byte_len != nullptr) wc.byte_len = driver.read_byte_len(raw);
  }
  observe(cq, wc);
  if (check::checking()) check::polled(*cq.raw, wc);
  return 0;
}

int begin_batch(ibv_cq_ex* raw, ibv_poll_cq_attr* attr) {
  CqRecord& cq = *cqs.find(raw);
  ExtendedCq& extended = *cq.extended;
  // Said first, so that the agent either sees it or has already diverted the CQ.
  if (cq.channel != nullptr) ++extended.direct_batches;
  const bool direct = !must_divert(cq);
  const int result = direct ? observed(raw, cq, extended.found.start_poll(raw, attr)) : ENOENT;
  if (result != 0 && cq.channel != nullptr) --extended.direct_batches;
  if (direct) return result;

  std::unique_lock batch(extended.replay);
  if (const int status = replay_next(raw, cq)) return status;
  extended.replayer = pthread_self();
  batch.release();
  return 0;
}

int start_poll(ibv_cq_ex* raw, ibv_poll_cq_attr* attr) {
  if (check::checking() && cqs.find(raw) == nullptr && check::is_buried("ibv_start_poll", raw)) {
    return EINVAL;
  }
  // This form returns a positive errno, of which ENOENT only means that the CQ is empty.
  bool empty = false;
  const int result = intercept("ibv_poll_cq", [&] {
    const int status = begin_batch(raw, attr);
    empty = status == ENOENT;
    return empty ? 0 : -std::abs(status);
  });
  return empty ? ENOENT : -result;
}

bool replaying(const ExtendedCq& extended) {
  return extended.replayer.load(std::memory_order_relaxed) == pthread_self();
}

int next_poll(ibv_cq_ex* raw) {
  CqRecord& cq = *cqs.find(raw);
  if (replaying(*cq.extended)) return replay_next(raw, cq);
  return observed(raw, cq, cq.extended->found.next_poll(raw));
}

void end_poll(ibv_cq_ex* raw) {
  CqRecord& cq = *cqs.find(raw);
  ExtendedCq& extended = *cq.extended;
  if (replaying(extended)) {
    extended.replayer = pthread_t{};
    extended.replay.unlock();
  } else {
    extended.found.end_poll(raw);
    if (cq.channel != nullptr) --extended.direct_batches;
  }
}

// It is named if a failed completion leaves it undefined.
template <auto reader, auto field, SymbolName name = "">
void wrap_reader(ibv_cq_ex& cq) {
  using Value = decltype((cq.*reader)(&cq));
  if (cq.*reader == nullptr) return;
  cq.*reader = [](ibv_cq_ex* raw) -> Value {
    const ExtendedCq& extended = *cqs.find(raw)->extended;
    if (name.text[0] != '\0' && raw->status != IBV_WC_SUCCESS && check::checking()) {
      check::read_undefined(name.text);
      if constexpr (std::string_view(name.text) == "byte_len") return check::kJunk;
    }
    return replaying(extended) ? extended.current.*field : (extended.found.*reader)(raw);
  };
}

// A plain completion does not have these fields.
template <auto reader>
void wrap_reader(ibv_cq_ex& cq) {
  using Value = decltype((cq.*reader)(&cq));
  if (cq.*reader == nullptr) return;
  cq.*reader = [](ibv_cq_ex* raw) -> Value {
    const ExtendedCq& extended = *cqs.find(raw)->extended;
    return replaying(extended) ? 0 : (extended.found.*reader)(raw);
  };
}

}  // namespace

std::unique_ptr<ExtendedCq> wrap_extended_cq(ibv_cq_ex& raw) {
  auto extended = std::make_unique<ExtendedCq>();
  extended->found = raw;
  raw.start_poll = start_poll;
  raw.next_poll = next_poll;
  raw.end_poll = end_poll;
  wrap_reader<&ibv_cq_ex::read_opcode, &ibv_wc::opcode, "opcode">(raw);
  wrap_reader<&ibv_cq_ex::read_vendor_err, &ibv_wc::vendor_err>(raw);
  wrap_reader<&ibv_cq_ex::read_byte_len, &ibv_wc::byte_len, "byte_len">(raw);
  wrap_reader<&ibv_cq_ex::read_imm_data, &ibv_wc::imm_data, "imm_data">(raw);
  wrap_reader<&ibv_cq_ex::read_qp_num, &ibv_wc::qp_num>(raw);
  wrap_reader<&ibv_cq_ex::read_src_qp, &ibv_wc::src_qp, "src_qp">(raw);
  wrap_reader<&ibv_cq_ex::read_wc_flags, &ibv_wc::wc_flags, "wc_flags">(raw);
  wrap_reader<&ibv_cq_ex::read_slid, &ibv_wc::slid, "slid">(raw);
  wrap_reader<&ibv_cq_ex::read_sl, &ibv_wc::sl, "sl">(raw);
  wrap_reader<&ibv_cq_ex::read_dlid_path_bits, &ibv_wc::dlid_path_bits, "dlid_path_bits">(raw);
  wrap_reader<&ibv_cq_ex::read_completion_ts>(raw);
  wrap_reader<&ibv_cq_ex::read_completion_wallclock_ns>(raw);
  wrap_reader<&ibv_cq_ex::read_cvlan>(raw);
  wrap_reader<&ibv_cq_ex::read_flow_tag>(raw);
  return extended;
}

}  // namespace fabric::interposer
