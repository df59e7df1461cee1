// Whatever a link does to packets, each message arrives once, whole and in order, or the connection
// fails; and each request completes exactly once. For a long run: RC_PARAMS=max_success=100000.
#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <cstring>
#include <random>

#include "device/transport/test_bench.h"

namespace fabric::transport {
namespace {

constexpr std::uint32_t kStride = 6 * Bench::kMtu;  // Each request has this much memory to itself.
constexpr std::uint32_t kMostRequests = 16;
constexpr std::uint64_t kAddend = 7;

// Out of a hundred packets.
struct Weather {
  unsigned lost, duplicated, late, time_passes;
};

struct Planned {
  Operation operation;
  std::uint32_t offset;
  std::uint32_t length;
};

std::vector<Planned> plan(const std::vector<std::uint16_t>& numbers, std::uint32_t first_offset) {
  constexpr std::array kOperations = {Operation::kSend, Operation::kWrite,
                                      Operation::kWriteImmediate, Operation::kRead,
                                      Operation::kFetchAdd};
  std::vector<Planned> requests;
  for (const std::uint16_t number : numbers) {
    if (requests.size() == kMostRequests) break;
    const Operation operation = kOperations[number % kOperations.size()];
    requests.push_back({operation,
                        first_offset + static_cast<std::uint32_t>(requests.size()) * kStride,
                        operation == Operation::kFetchAdd ? 8 : number % kStride});
  }
  return requests;
}

bool takes_receive(const Planned& request) {
  return request.operation == Operation::kSend || request.operation == Operation::kWriteImmediate;
}

class Storm {
 public:
  Storm(Bench& bench, Weather weather, std::uint32_t seed)
      : bench_(bench), weather_(weather), random_(seed) {}

  // False once no packet is on its way and no timer runs.
  bool step() {
    if (chance(weather_.time_passes) && bench_.clock.advance()) return true;
    const bool quiet = bench_.a.outbox.empty() && bench_.b.outbox.empty();
    if (!late_.empty() && (quiet || chance(10))) {
      const auto chosen = late_.begin() + static_cast<std::ptrdiff_t>(random_() % late_.size());
      const auto [from, flight] = *chosen;
      late_.erase(chosen);
      bench_.deliver(*from, flight);
      return true;
    }
    if (quiet) return bench_.clock.advance();

    End& from =
        bench_.b.outbox.empty() || (!bench_.a.outbox.empty() && chance(50)) ? bench_.a : bench_.b;
    const Flight flight = bench_.take(from);
    if (flight.only_news_of_loss || chance(weather_.lost)) {
      bench_.lose(from, flight);
    } else if (chance(weather_.late)) {
      bench_.lose(from, flight);
      late_.emplace_back(&from, flight);
    } else {
      bench_.deliver(from, flight);
      if (chance(weather_.duplicated)) late_.emplace_back(&from, flight);
    }
    return true;
  }

  bool chance(unsigned percent) { return random_() % 100 < percent; }

 private:
  Bench& bench_;
  Weather weather_;
  std::mt19937 random_;
  std::vector<std::pair<End*, Flight>> late_;
};

// One direction of the conversation.
class Flow {
 public:
  Flow(End& from, End& to, std::vector<Planned> requests)
      : from_(from),
        to_(to),
        requests_(std::move(requests)),
        source_(from.bytes),
        target_(to.bytes) {
    for (const Planned& planned : requests_) {
      SendRequest request = from_.request(planned.operation, planned.offset, planned.length);
      request.atomic.operand = kAddend;
      from_.post(request);
      if (takes_receive(planned)) receives_.push_back(planned);
    }
  }

  // Receives come late, so that RNR NAKs are part of the weather.
  void post_a_receive() {
    if (posted_ < receives_.size()) to_.post_receive(receives_[posted_++].offset, kStride);
  }

  void check(bool must_succeed) const {
    RC_ASSERT(from_.sent.size() == requests_.size());
    bool failed = false;
    std::size_t acknowledged = 0;
    for (std::size_t i = 0; i < requests_.size(); ++i) {
      const ibv_wc& wc = from_.sent[i];
      RC_ASSERT(wc.wr_id == i + 1);
      if (wc.status == IBV_WC_SUCCESS) {
        RC_ASSERT(!failed);
        check_effect(requests_[i]);
        acknowledged += takes_receive(requests_[i]) ? 1 : 0;
      } else {
        RC_ASSERT(!must_succeed);
        RC_ASSERT(wc.status == (failed ? IBV_WC_WR_FLUSH_ERR : first_failure(wc)));
        failed = true;
      }
    }
    check_receives(acknowledged);
  }

 private:
  static ibv_wc_status first_failure(const ibv_wc& wc) {
    return wc.status == IBV_WC_WR_FLUSH_ERR ? wc.status : IBV_WC_RETRY_EXC_ERR;
  }

  void check_effect(const Planned& planned) const {
    const bool fetches =
        planned.operation == Operation::kRead || planned.operation == Operation::kFetchAdd;
    const std::byte* expected = &(fetches ? target_ : source_)[planned.offset];
    RC_ASSERT(
        std::memcmp(&(fetches ? from_ : to_).bytes[planned.offset], expected, planned.length) == 0);
    if (planned.operation != Operation::kFetchAdd) return;
    std::array<std::uint64_t, 2> before_and_after{};
    std::memcpy(&before_and_after[0], expected, 8);
    std::memcpy(&before_and_after[1], &to_.bytes[planned.offset], 8);
    RC_ASSERT(before_and_after[1] == before_and_after[0] + kAddend);
  }

  void check_receives(std::size_t acknowledged) const {
    std::size_t arrived = 0;
    for (const ibv_wc& wc : to_.received) {
      if (wc.status != IBV_WC_SUCCESS) continue;
      const Planned& planned = receives_.at(arrived++);
      RC_ASSERT(wc.wr_id == planned.offset && wc.byte_len == planned.length);
      check_effect(planned);
    }
    RC_ASSERT(arrived >= acknowledged);
    RC_ASSERT(to_.received.size() == (to_.qp.state() == IBV_QPS_ERR ? posted_ : arrived));
  }

  End& from_;
  End& to_;
  std::vector<Planned> requests_;
  std::vector<Planned> receives_;
  std::size_t posted_ = 0;
  const std::array<std::byte, End::kSize> source_;
  const std::array<std::byte, End::kSize> target_;
};

void converse(bool endless_retries) {
  const auto percent = [](unsigned most) { return *rc::gen::inRange(0U, most + 1); };
  const Weather weather{percent(endless_retries ? 40 : 80), percent(20), percent(20), percent(5)};
  Bench bench(Bench::kUsual, {.seven_retries_are_endless = endless_retries});
  bench.a.room = 1 + percent(20);
  bench.b.room = 1 + percent(20);
  const auto numbers = rc::gen::container<std::vector<std::uint16_t>>(
      rc::gen::resize(100, rc::gen::arbitrary<std::uint16_t>()));
  Flow there(bench.a, bench.b, plan(*numbers, 0));
  Flow back(bench.b, bench.a, plan(*numbers, kMostRequests * kStride));

  Storm storm(bench, weather, *rc::gen::noShrink(rc::gen::arbitrary<std::uint32_t>()));
  for (int steps = 0; storm.step(); ++steps) {
    RC_ASSERT(steps < 1'000'000);
    if (storm.chance(10)) (storm.chance(50) ? there : back).post_a_receive();
  }
  for (End* end : {&bench.a, &bench.b}) end->qp.look_at_receives();
  bench.clock.advance();
  there.check(endless_retries);
  back.check(endless_retries);
}

TEST(AnyWeather, WithEndlessRetriesEverythingArrivesOnceAndInOrder) {
  EXPECT_TRUE(rc::check([] { converse(true); }));
}

TEST(AnyWeather, WithSevenRetriesEverythingCompletesOnceAndSuccessIsTrue) {
  EXPECT_TRUE(rc::check([] { converse(false); }));
}

}  // namespace
}  // namespace fabric::transport
