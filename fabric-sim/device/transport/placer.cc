#include "device/transport/placer.h"

#include "shared/board/relaxed.h"

namespace fabric::transport {
namespace {

// Beyond this, the wait ends early.
constexpr std::size_t kMostBytesHeld = 64 << 20;

void place_now(Place place, wire::Bytes bytes) {
  Pieces target;
  target.add(place, bytes.size());
  target.scatter(bytes.data());
}

}  // namespace

Placer::Placer(QueuePair& qp, Choice choose)
    : qp_(qp), choose_(std::move(choose)), timer_(qp.setup.timers, [this] { catch_up(); }) {}

Placer::~Placer() { qp_.setup.memory.forget(*this); }

bool Placer::receive(const wire::Packet& request, Round round) {
  if (bytes_held_ > kMostBytesHeld) catch_up();
  if (waiting_.empty() && !must_wait(request.header)) return carry_out(request, round);
  waiting_.push_back({request.header, {request.payload.begin(), request.payload.end()}, round});
  bytes_held_ += request.payload.size();
  return true;
}

bool Placer::is_relaxed_write(const wire::Header& first) const {
  return first.is(wire::kWrite) && !first.is(wire::kImmediate) &&
         qp_.setup.memory.has_access(first.rkey, board::kAccessRelaxed);
}

bool Placer::must_wait(const wire::Header& header) const {
  if (!is_busy() || !header.is(wire::kFirst)) return false;
  return completion_ || !relaxed_ || !is_relaxed_write(header);
}

bool Placer::carry_out(const wire::Packet& request, Round round) {
  const wire::Header& header = request.header;
  const bool next = header.psn == qp_.expected_psn();
  if (next && header.is(wire::kFirst)) begin_message(request);
  const bool taken = qp_.receive(request, round, *this);
  if (next && header.is(wire::kLast) && header.psn != qp_.expected_psn()) {
    whole_ = true;
    if (std::exchange(late_, false) && is_busy()) {
      if (chosen_.tail_first) place_tail();
      timer_.start(chosen_.delay);
    }
  }
  return taken;
}

void Placer::begin_message(const wire::Packet& first) {
  const wire::Header& header = first.header;
  const bool has_data =
      (header.is(wire::kSend) || header.is(wire::kWrite)) && !first.payload.empty();
  // A send that found no receive comes again.
  if (std::exchange(first_psn_, header.psn) != header.psn) {
    chosen_ = has_data ? choose_(header, first.payload.size() > kTail) : Placement{};
  }
  // A write that passes others would not do so if it were late as well.
  late_ = chosen_.delay != Duration::zero() && !is_busy();
  whole_ = !late_;
  if (late_) relaxed_ = is_relaxed_write(header);
}

void Placer::store(const Pieces& target, const std::byte* data) {
  if (!late_) return target.scatter(data);
  target.for_each([&](Place place, std::size_t size) {
    stores_.push_back({place, {data, data + size}});
    data += size;
  });
  bytes_held_ += target.size();
  qp_.setup.memory.lend_to(*this);
  if (!timer_.running()) timer_.start(chosen_.delay);
}

void Placer::complete(const ibv_wc& completion, bool solicited) {
  if (stores_.empty()) return qp_.setup.host.complete_receive(completion, solicited);
  completion_.emplace(completion, solicited);
}

// Oldest first, so that the very last byte is still the last of them.
void Placer::place_tail() {
  std::deque<Store> tail;
  for (std::size_t left = kTail; left != 0 && !stores_.empty();) {
    Store& last = stores_.back();
    const std::size_t size = std::min(left, last.bytes.size());
    const std::size_t rest = last.bytes.size() - size;
    tail.push_front({{last.place.data + rest, last.place.pin},
                     {last.bytes.end() - static_cast<std::ptrdiff_t>(size), last.bytes.end()}});
    last.bytes.resize(rest);
    if (rest == 0) stores_.pop_back();
    left -= size;
    bytes_held_ -= size;
  }
  for (const Store& part : tail) place_now(part.place, part.bytes);
}

void Placer::settle() {
  for (; !stores_.empty(); stores_.pop_front()) {
    place_now(stores_.front().place, stores_.front().bytes);
    bytes_held_ -= stores_.front().bytes.size();
  }
  if (const auto due = std::exchange(completion_, std::nullopt)) {
    qp_.setup.host.complete_receive(due->first, due->second);
  }
}

void Placer::catch_up() {
  timer_.stop();
  settle();
  while (!waiting_.empty() && !must_wait(waiting_.front().header)) {
    const Waiting next = std::move(waiting_.front());
    waiting_.pop_front();
    bytes_held_ -= next.payload.size();
    carry_out({next.header, next.payload}, next.round);
  }
}

void Placer::stop() {
  timer_.stop();
  // The receive of a message that broke off may be the program's again already.
  if (!whole_) stores_.clear();
  settle();
  if (!waiting_.empty())
    qp_.setup.host.report_loss(waiting_.back().header.psn, waiting_.back().round);
  waiting_.clear();
  bytes_held_ = 0;
  late_ = false;
}

}  // namespace fabric::transport
