#include "device/uabi/rxe_queue.h"

#include <endian.h>

#include <bit>
#include <cstring>

#include "device/engine/refusal.h"

namespace fabric::uabi {
namespace {

using transport::Operation;

static_assert(sizeof(rxe_sge) == sizeof(ibv_sge));

// Where a request's segments or inline data start. Not sizeof: in C++, the kernel's way to declare
// a flexible array adds an empty member, which takes room.
constexpr std::size_t kDmaInfoSize = offsetof(rxe_dma_info, reserved) + sizeof(std::uint32_t);
constexpr std::size_t kSendTail = offsetof(rxe_send_wqe, dma) + kDmaInfoSize;
constexpr std::size_t kReceiveTail = offsetof(rxe_recv_wqe, dma) + kDmaInfoSize;

std::size_t send_element_size(const ibv_qp_cap& wanted) {
  const std::size_t segments = std::max(wanted.max_send_sge, 1U) * sizeof(rxe_sge);
  return kSendTail + std::max<std::size_t>(segments, wanted.max_inline_data);
}

// Copies `count` elements to the start of a new ring.
std::unique_ptr<RxeRing> resized(Arena& arena, const RxeRing& old, std::uint32_t first,
                                 std::uint32_t count, std::uint32_t capacity, bool exact) {
  if (count > capacity) {
    engine::refuse(EINVAL, "in-use", "the queue holds ", count, ", which is more than ", capacity);
  }
  auto ring = std::make_unique<RxeRing>(arena, capacity, old.element_size(), exact);
  for (std::uint32_t i = 0; i < count; ++i) {
    std::memcpy(ring->element(i), old.element(first + i), old.element_size());
  }
  ring->publish_producer(count);
  return ring;
}

void read_target(const rxe_send_wr& wr, transport::SendRequest& request) {
  request.address = wr.wr.rdma.remote_addr;
  request.key = wire::Key{wr.wr.rdma.rkey};
  request.immediate = be32toh(wr.ex.imm_data);
  switch (request.operation) {
    case Operation::kSend:
    case Operation::kSendImmediate: {
      const auto ud = part_of<RxeDatagram>(wr);
      request.datagram = {ud.ah_num, wire::QpNumber{ud.remote_qpn & 0xffffff}, ud.remote_qkey};
      break;
    }
    case Operation::kCompareSwap:
      request.key = wire::Key{wr.wr.atomic.rkey};
      request.atomic = {wr.wr.atomic.swap, wr.wr.atomic.compare_add};
      break;
    case Operation::kFetchAdd:
      request.key = wire::Key{wr.wr.atomic.rkey};
      request.atomic = {wr.wr.atomic.compare_add, 0};
      break;
    case Operation::kLocalInvalidate:
    case Operation::kSendInvalidate: request.immediate = wr.ex.invalidate_rkey; break;
    case Operation::kBindWindow: {
      const auto mw = part_of<RxeBind>(wr);
      request.key = wire::Key{mw.rkey};
      request.bind = {mw.length, wire::Key{mw.mw_rkey}, wire::Key{mw.mr_lkey}, mw.access};
      break;
    }
    default: break;
  }
}

}  // namespace

RxeRing::RxeRing(Arena& arena, std::uint32_t capacity, std::size_t element_size, bool exact)
    : arena_(arena),
      mask_(std::bit_ceil(std::max(capacity, 1U) + 1) - 1),
      capacity_(exact ? capacity : mask_),
      shift_(static_cast<unsigned>(std::bit_width(element_size - 1))),
      extent_(arena.allocate(sizeof(RxeRingHeader) + ((std::size_t{mask_} + 1) << shift_))) {
  std::memset(extent_.data, 0, sizeof(RxeRingHeader));
  header().log2_elem_size = shift_;
  header().index_mask = mask_;
}

RxeSendQueue::RxeSendQueue(Arena& arena, ibv_qp_cap& wanted, bool exact)
    : ring_(arena, wanted.max_send_wr, send_element_size(wanted), exact) {
  ring_.publish_consumer(0);
  wanted.max_send_wr = ring_.capacity();
  if (!exact) {
    wanted.max_send_sge = std::max(wanted.max_send_sge, 1U);
    wanted.max_inline_data = static_cast<std::uint32_t>(send_element_size(wanted) - kSendTail);
  }
  max_segments_ = wanted.max_send_sge;
  max_inline_ = wanted.max_inline_data;
}

bool RxeSendQueue::fetch(transport::SendRequest& request) {
  if (ring_.distance(fetched_, ring_.producer().load(std::memory_order_acquire)) == 0) return false;
  const std::byte* element = ring_.element(fetched_++);
  const auto& wqe = *reinterpret_cast<const rxe_send_wqe*>(element);
  const std::byte* tail = element + kSendTail;
  const std::uint32_t opcode = wqe.wr.opcode;
  const std::uint32_t length = wqe.dma.length;
  const std::uint32_t segments = wqe.dma.num_sge;

  request.id = wqe.wr.wr_id;
  request.flags = wqe.wr.send_flags;
  request.operation =
      static_cast<Operation>(std::min<std::uint32_t>(opcode, wire::raw(Operation::kInvalid)));
  request.segments = {};
  request.inline_data = {};
  read_target(wqe.wr, request);
  // The extended QP calls mark inline data only by a length with no segments.
  request.is_inline = (request.flags & IBV_SEND_INLINE) != 0 || (segments == 0 && length != 0);
  if (request.is_inline ? length > std::max(max_inline_, 8U) : segments > max_segments_) {
    request.operation = Operation::kInvalid;
  } else if (request.is_inline) {
    request.inline_data = {tail, length};
  } else {
    request.segments = {reinterpret_cast<const ibv_sge*>(tail), segments};
  }
  return true;
}

RxeReceiveQueue::RxeReceiveQueue(Arena& arena, std::uint32_t capacity, std::uint32_t max_segments,
                                 bool exact)
    : arena_(arena),
      max_segments_(exact ? max_segments : std::max(max_segments, 1U)),
      exact_(exact),
      ring_(std::make_unique<RxeRing>(arena, capacity,
                                      kReceiveTail + max_segments_ * sizeof(rxe_sge), exact)) {
  ring_->publish_consumer(0);
}

bool RxeReceiveQueue::take(transport::ReceiveRequest& request) {
  if (size() == 0) return false;
  const std::byte* element = ring_->element(taken_);
  const auto& wqe = *reinterpret_cast<const rxe_recv_wqe*>(element);
  request.id = wqe.wr_id;
  request.segment_count = std::min(wqe.dma.num_sge, max_segments_);
  std::copy_n(reinterpret_cast<const ibv_sge*>(element + kReceiveTail), request.segment_count,
              request.storage.begin());
  ring_->publish_consumer(++taken_);
  return true;
}

void RxeReceiveQueue::resize(std::uint32_t capacity) {
  ring_ = resized(arena_, *ring_, taken_, size(), capacity, exact_);
  ring_->publish_consumer(taken_ = 0);
}

RxeCompletionQueue::RxeCompletionQueue(Arena& arena, std::uint32_t capacity, bool exact)
    : arena_(arena),
      exact_(exact),
      ring_(std::make_unique<RxeRing>(arena, capacity, sizeof(ibv_wc), exact)) {}

bool RxeCompletionQueue::push(const ibv_wc& completion) {
  if (size() >= capacity()) return false;
  // Field by field: wider loads would wait until every store before them had reached the cache, and
  // the last of those is an ACK's, to a line that the peer is reading.
  const auto copy = [&](auto... fields) {
    auto& entry = *reinterpret_cast<ibv_wc*>(ring_->element(pushed_));
    ((entry.*fields = completion.*fields), ...);
  };
  copy(&ibv_wc::wr_id, &ibv_wc::status, &ibv_wc::opcode, &ibv_wc::vendor_err, &ibv_wc::byte_len,
       &ibv_wc::imm_data, &ibv_wc::qp_num, &ibv_wc::src_qp, &ibv_wc::wc_flags, &ibv_wc::pkey_index,
       &ibv_wc::slid, &ibv_wc::sl, &ibv_wc::dlid_path_bits);
  ring_->publish_producer(++pushed_);
  return true;
}

void RxeCompletionQueue::resize(std::uint32_t capacity) {
  const std::uint32_t count = size();
  ring_ = resized(arena_, *ring_, pushed_ - count, count, capacity, exact_);
  pushed_ = count;
}

}  // namespace fabric::uabi
