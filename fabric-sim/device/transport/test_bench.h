// Two connected QPs under a virtual clock, with the packets between them in the test's hands.
#pragma once

#include <deque>

#include "base/virtual_clock.h"
#include "device/transport/queue_pair.h"

namespace fabric::transport {

struct Flight {
  wire::Header header;
  std::vector<std::byte> payload;
  Round round{};
  bool only_news_of_loss = false;
};

class End final : Host, SendQueue, ReceiveQueue {
 public:
  static constexpr unsigned kAllAccess = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE |
                                         IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC |
                                         IBV_ACCESS_MW_BIND;
  static constexpr Domain kDomain{1};
  static constexpr std::uint32_t kSize = 64 << 10;

  End(VirtualClock& clock, const Quirks& quirks, wire::Service service, std::uint8_t number)
      : memory(clock, number),
        qp({*this, clock, memory, quirks, *this, *this, service, wire::QpNumber{number}, kDomain,
            kDomain}) {
    constexpr std::uint32_t kPeriod = 251;
    for (std::uint32_t i = 0; i < kPeriod; ++i) bytes[i] = static_cast<std::byte>(i + number * 64);
    for (std::uint32_t done = kPeriod; done < kSize; done *= 2) {
      std::copy_n(bytes.data(), std::min(done, kSize - done), &bytes[done]);
    }
  }

  // The buffer is registered at address 0, so offsets and addresses are the same.
  SendRequest request(Operation operation, std::uint32_t offset, std::uint32_t length) {
    const ibv_sge& segment = segments_.emplace_back(ibv_sge{offset, length, wire::raw(key)});
    return {.id = ++posted_,
            .operation = operation,
            .flags = IBV_SEND_SIGNALED,
            .segments = {&segment, 1},
            .address = offset,
            .key = key};
  }
  void post(const SendRequest& request) {
    sends_.push_back(request);
    qp.ring_doorbell();
  }
  void post(Operation operation, std::uint32_t offset, std::uint32_t length) {
    post(request(operation, offset, length));
  }
  void post_receive(std::uint32_t offset, std::uint32_t length) {
    receives_.push_back(
        {.id = offset, .segment_count = 1, .storage = {ibv_sge{offset, length, wire::raw(key)}}});
  }
  bool same(const End& other, std::uint32_t offset, std::uint32_t length) const {
    return std::equal(&bytes[offset], &bytes[offset] + length, &other.bytes[offset]);
  }

  alignas(8) std::array<std::byte, kSize> bytes{};
  Memory memory;
  const wire::Key key = memory.add_region(kDomain, bytes, 0, kAllAccess);
  QueuePair qp;

  std::deque<Flight> outbox;
  std::size_t room = SIZE_MAX;  // For data packets in the outbox.
  std::vector<ibv_wc> sent;
  std::vector<ibv_wc> received;
  std::vector<ibv_event_type> events;
  std::vector<Mishap> mishaps;
  std::uint32_t slots_released = 0;

 private:
  Fate transmit(const Outgoing& packet) override {
    const bool short_answer = packet.header.is(wire::kResponse) && !packet.header.is(wire::kRead);
    if (!short_answer && outbox.size() >= room) return Fate::kBlocked;
    Flight& flight = outbox.emplace_back(
        Flight{packet.header, std::vector<std::byte>(packet.payload.size()), packet.round});
    packet.payload.gather(flight.payload.data());
    return Fate::kSent;
  }
  void report_loss(wire::Psn psn, Round round) override {
    outbox.push_back({qp.header(wire::Opcode::kAcknowledge, psn), {}, round, true});
  }
  void complete_send(const ibv_wc& wc) override { sent.push_back(wc); }
  void complete_receive(const ibv_wc& wc, bool /*solicited*/) override { received.push_back(wc); }
  void raise(ibv_event_type event) override { events.push_back(event); }
  void explain(Mishap mishap) override { mishaps.push_back(std::move(mishap)); }
  void on_error() override {}

  bool fetch(SendRequest& request) override { return pop(sends_, request); }
  void release(std::uint32_t count) override { slots_released += count; }
  bool take(ReceiveRequest& request) override { return pop(receives_, request); }

  template <typename T>
  static bool pop(std::deque<T>& queue, T& into) {
    if (queue.empty()) return false;
    into = queue.front();
    queue.pop_front();
    return true;
  }

  std::deque<SendRequest> sends_;
  std::deque<ReceiveRequest> receives_;
  std::deque<ibv_sge> segments_;
  std::uint64_t posted_ = 0;
};

class Bench {
 public:
  static constexpr std::uint32_t kMtu = 256;
  static constexpr std::uint32_t kFirstPsn = 0xfffffe;  // So that every test crosses the wrap.
  static constexpr ibv_qp_attr kUsual{.path_mtu = IBV_MTU_256,
                                      .rq_psn = kFirstPsn,
                                      .sq_psn = kFirstPsn,
                                      .qp_access_flags = End::kAllAccess,
                                      .max_rd_atomic = 4,
                                      .max_dest_rd_atomic = 4,
                                      .min_rnr_timer = 12,
                                      .timeout = 14,
                                      .retry_cnt = 7,
                                      .rnr_retry = 7};

  explicit Bench(ibv_qp_attr attributes = kUsual, Quirks habits = {},
                 wire::Service service = wire::Service::kRc)
      : quirks(habits), a(clock, quirks, service, 1), b(clock, quirks, service, 2) {
    attributes.qp_state = IBV_QPS_RTS;
    a.qp.modify(attributes, ~0U);
    b.qp.modify(attributes, ~0U);
  }

  End& other(const End& end) { return &end == &a ? b : a; }

  Flight take(End& from) {
    Flight flight = std::move(from.outbox.front());
    from.outbox.pop_front();
    from.qp.resume();
    return flight;
  }

  void deliver(End& from, const Flight& flight) {
    if (flight.only_news_of_loss ||
        !other(from).qp.receive({flight.header, flight.payload}, flight.round)) {
      lose(from, flight);
    }
  }

  // The link tells whoever waits for the packet.
  void lose(End& from, const Flight& flight) {
    (flight.header.is(wire::kResponse) ? other(from) : from)
        .qp.note_loss(flight.header.psn, flight.round);
  }

  // Carries packets, losing those that `lost` picks, until there are none.
  template <typename Predicate>
  void carry(Predicate lost) {
    while (!a.outbox.empty() || !b.outbox.empty()) {
      End& from = a.outbox.empty() ? b : a;
      const Flight flight = take(from);
      if (!flight.only_news_of_loss && lost(flight.header)) {
        lose(from, flight);
      } else {
        deliver(from, flight);
      }
    }
  }
  void carry() {
    carry([](const wire::Header&) { return false; });
  }

  // The same, and lets time pass, until no timer runs either.
  template <typename Predicate>
  void settle(Predicate lost) {
    do {
      carry(lost);
    } while (clock.advance());
  }

  Duration elapsed() const { return clock.now() - Instant(); }

  VirtualClock clock;
  const Quirks quirks;
  End a;
  End b;
};

}  // namespace fabric::transport
