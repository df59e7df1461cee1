#include "shared/board/connections.h"

#include <thread>

#include "base/clock.h"

namespace fabric::board {
namespace {

// An endpoint's cell is one word: the peer's key, then a bit for the passive side, then the number.
constexpr std::uint64_t kPassiveBit = std::uint64_t{1} << 31;
constexpr std::uint64_t kNumberMask = kPassiveBit - 1;
constexpr std::uint64_t kBeingNumbered = kNumberMask;
constexpr unsigned kQpBits = 24;
constexpr auto kClaimPatience = std::chrono::seconds(2);

std::uint32_t key_of(Endpoint endpoint) {
  return endpoint.node << kQpBits | (endpoint.qp & ((1U << kQpBits) - 1));
}
std::uint32_t peer_in(std::uint64_t word) { return static_cast<std::uint32_t>(word >> 32); }
std::uint64_t with_peer(std::uint64_t word, std::uint32_t peer) {
  return (word & (kPassiveBit | kNumberMask)) | std::uint64_t{peer} << 32;
}

// Whether the cell holds a connection that `peer` may be the other end of.
bool awaits(std::uint64_t word, std::uint32_t peer) {
  return word != 0 && (peer_in(word) == 0 || peer_in(word) == peer);
}

Connection connection_in(std::uint64_t word) {
  if (word == 0 || word == kBeingNumbered) return {};
  return {.number = static_cast<std::uint32_t>(word & kNumberMask),
          .side = (word & kPassiveBit) != 0 ? rules::Side::kPassive : rules::Side::kActive,
          .peer_node = peer_in(word) >> kQpBits};
}

}  // namespace

// The cell's word, numbered now if it was empty. Claiming the cell before drawing a number leaves
// no gaps when both ends come at once. A claim that is not followed up was made by a process that
// died.
std::uint64_t Connections::number(std::atomic<std::uint64_t>& cell, std::uint32_t peer) {
  const Instant give_up = Clock::now() + kClaimPatience;
  for (std::uint64_t word = 0; !cell.compare_exchange_strong(word, kBeingNumbered); word = 0) {
    if (word != kBeingNumbered) return word;
    if (Clock::now() > give_up) break;
    std::this_thread::yield();
  }
  std::uint64_t claim = kBeingNumbered;
  const std::uint64_t word = with_peer(++count_, peer);
  return cell.compare_exchange_strong(claim, word) ? word : claim;
}

Connection Connections::open(Endpoint local) {
  auto* const cell = endpoints_.at(key_of(local));
  return cell == nullptr ? Connection{} : connection_in(number(*cell, 0));
}

Connection Connections::join(Endpoint local, Endpoint remote) {
  const std::uint32_t me = key_of(local);
  const std::uint32_t peer = key_of(remote);
  auto* const mine = endpoints_.at(me);
  auto* const theirs = endpoints_.at(peer);
  if (mine == nullptr || theirs == nullptr) return {};

  std::uint64_t word = mine->load();
  if (word != 0 && !awaits(word, peer)) mine->store(word = 0);  // left from an earlier connection
  if (word == 0) {
    // Unless the peer has opened the connection, both ends number it in the lower one's cell.
    const std::uint64_t other = peer < me ? number(*theirs, me) : theirs->load();
    if (other != kBeingNumbered && awaits(other, me)) word = other ^ kPassiveBit;
  }
  if (word == 0 || word == kBeingNumbered) word = number(*mine, peer);
  word = with_peer(word, peer);
  mine->store(word);
  return connection_in(word);
}

Connection Connections::find(Endpoint local) {
  const auto* const cell = endpoints_.find(key_of(local));
  return cell == nullptr ? Connection{} : connection_in(cell->load());
}

void Connections::forget(Endpoint local) {
  if (auto* const cell = endpoints_.find(key_of(local))) cell->store(0);
}

}  // namespace fabric::board
