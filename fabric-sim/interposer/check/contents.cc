#include "interposer/check/contents.h"

#include "interposer/check/claims.h"
#include "interposer/check/digest.h"
#include "interposer/check/regions.h"
#include "interposer/check/tools.h"

namespace fabric::interposer::check {
namespace {

// Receives are often far larger than their messages. A mistake in the code shows at its first
// receives, so only those are looked at at length.
constexpr std::uint64_t kThoroughReceives = 1024;
constexpr std::uint64_t kLongSample = 64 << 10;
constexpr std::uint64_t kShortSample = 64;
constexpr std::size_t kMostFresh = 256;

// A program may send bytes that it never set, and valgrind must not blame us for looking.
std::uint64_t value_of(Digest& digest) {
  std::uint64_t value = digest.finish();
  if (tool.load(std::memory_order_relaxed) == Tool::kValgrind) [[unlikely]] {
    mark_defined(Range::of(&value, sizeof value));
  }
  return value;
}

std::uint64_t digest_of(Range range) {
  Digest digest;
  digest.add(range);
  return value_of(digest);
}

std::uint64_t digest_of(const Request& request, std::uint64_t length = ~std::uint64_t{0}) {
  Digest digest;
  for (const Claims::Handle handle : request.claims) {
    const Range range = handle->second.range;
    const std::uint64_t part = std::min(length, range.size());
    digest.add(Range::of(range.start, part));
    length -= part;
  }
  return value_of(digest);
}

bool is_open_to_peers(Session& session, const Request& request) {
  return std::ranges::any_of(request.claims, [&](Claims::Handle handle) {
    return peers_may_write(session, handle->second.range);
  });
}

std::string buffer_in_words(const Request& request) {
  const Range first = request.claims.front()->second.range;
  return bytes_in_words(first.start, first.size()) +
         (request.claims.size() > 1 ? ", and more segments" : "");
}

// The sender's notice, if its message n goes to the queue's receive n.
const Notice* sender_to(const Queue& queue) {
  const Link* link = queue.endpoint != nullptr ? queue.endpoint->link.get() : nullptr;
  return link != nullptr && link->reliable && queue.numbered ? link->partner() : nullptr;
}

bool differs_from_sent(Session& session, const Queue& queue, const Request& request,
                       std::uint64_t length) {
  const Notice* sender = request.op == Op::kReceive ? sender_to(queue) : nullptr;
  const auto is_readable = [](Claims::Handle handle) { return !handle->second.unreadable; };
  if (sender == nullptr || !request.whole || !sender->knows(request.number, length) ||
      !std::ranges::all_of(request.claims, is_readable)) {
    return false;
  }
  for (const Claims::Handle handle : request.claims) lift_ban(handle->second);
  return sender->contradicts(request.number, length, digest_of(request, length)) &&
         sender_to(queue) != nullptr && !is_open_to_peers(session, request);
}

// One of the claims that the first `length` bytes went to.
const Claim* contested_claim(const Request& request, std::uint64_t length) {
  for (const Claims::Handle handle : request.claims) {
    const Claim& claim = handle->second;
    if (length == 0) break;
    if (claim.contested.overlaps(Range::of(claim.range.start, length))) return &claim;
    length -= std::min(length, claim.range.size());
  }
  return nullptr;
}

// Before RTR, or before the peer has sent its message.
bool nothing_has_come(const Queue& queue, std::uint64_t number) {
  const Link* link = queue.endpoint->link.get();
  if (link != nullptr && !link->opening && !queue.of_dat) return true;
  const Notice* sender = sender_to(queue);
  return sender != nullptr && sender->messages <= number && !sender->closed;
}

void look_at(Session& session, const FreshReceive& fresh, const CallStack* here) {
  Queue& queue = *fresh.queue;
  if (queue.requests.empty() || !queue.numbered) return;
  const std::uint64_t index = fresh.number - queue.requests.front().number;
  if (index >= queue.requests.size()) return;
  Request& request = queue.requests[index];
  if (request.posted != fresh.posted || !is_undisturbed(request) ||
      digest_of(fresh.sample) == fresh.digest) {
    return;
  }
  std::atomic_thread_fence(std::memory_order_acquire);
  if (!nothing_has_come(queue, fresh.number) || is_open_to_peers(session, request)) return;
  session.report(
      {Misuse::kReceiveBufferChanged, true, {{{"posted", request.stack}, {trace::kNoticed, here}}}},
      [&] {
        return "the buffer of " + in_words(queue, request.op, request.id) + ", " +
               buffer_in_words(request) + ", was changed while it waited for a message";
      });
}

}  // namespace

std::optional<std::uint64_t> digest_of(const Work& work, const Request& request) {
  if (!request.whole) return std::nullopt;
  if (work.data == Work::Data::kRegistered) return digest_of(request);
  // The driver will refuse more, and read none of it.
  constexpr std::uint64_t kMostInline = 1024;
  if (work.length() > kMostInline) return std::nullopt;
  Digest digest;
  for (const ibv_sge& segment : work.local) digest.add(Range::of(segment.addr, segment.length));
  return value_of(digest);
}

void judge_sent(Session& session, const Queue& queue, Request& request, const CallStack* here) {
  if (!request.digest || !is_undisturbed(request) || digest_of(request) == *request.digest) return;
  request.digest.reset();
  if (is_open_to_peers(session, request)) return;
  // An answer may prove that the data has arrived, and then it is sent again only as a duplicate.
  // Whoever asks for no completion means to go by that, as UCX does with its datagrams.
  const bool certain = request.answered == 0 && peer_writes(session, queue) == request.peer_writes;
  if (!certain && !request.signalled) return;
  session.report(
      {Misuse::kSendBufferChanged,
       certain,
       {{{"posted", request.stack}, {trace::kNoticed, here}}},
       conn_of(queue)},
      [&] {
        return "the buffer of " + in_words(queue, request.op, request.id) + ", " +
               buffer_in_words(request) + ", was changed before " +
               (request.signalled ? "its completion was taken"
                                  : "a later request's completion handed it back") +
               (certain ? ""
                        : "; that is safe only if what came from a peer meanwhile was its answer");
      });
}

void judge_filled(Session& session, const Queue& queue, const Request& request,
                  std::uint64_t length, const CallStack* here) {
  if (length == 0 || request.claims.empty()) return;
  const bool spoilt = differs_from_sent(session, queue, request, length);
  const auto subject = [&] { return in_words(queue, request.op, request.id); };
  if (const Claim* claim = contested_claim(request, length)) {
    session.report({Misuse::kSharedBuffer,
                    spoilt && !queue.discards,
                    {{{"posted", claim->rivals[0]}, {"the other was posted", claim->rivals[1]}}},
                    conn_of(queue)},
                   [&] {
                     return subject() + " and another outstanding request both fill " +
                            bytes_in_words(claim->contested.start, claim->contested.size()) +
                            (spoilt ? ", and its message was overwritten before its completion"
                                    : ", so one may overwrite the other's data");
                   });
  } else if (spoilt) {
    session.report({Misuse::kReceiveBufferChanged,
                    true,
                    {{{"posted", request.stack}, {trace::kNoticed, here}}},
                    conn_of(queue)},
                   [&] {
                     return "at its completion, the buffer of " + subject() + ", " +
                            buffer_in_words(request) +
                            ", did not hold what the peer had posted; unless the peer changed its "
                            "own too early, this end did";
                   });
  }
}

void watch_receive(Session& session, Queue& queue, const Request& request) {
  // A tool does better, and would object to our looking.
  if (queue.endpoint == nullptr || request.claims.empty() || !is_undisturbed(request) ||
      session->fresh_receives.size() == kMostFresh ||
      tool.load(std::memory_order_relaxed) != Tool::kNone) {
    return;
  }
  const Range first = request.claims.front()->second.range;
  const std::uint64_t most = ++session->receives <= kThoroughReceives ? kLongSample : kShortSample;
  const Range sample = Range::of(first.start, std::min(first.size(), most));
  session->fresh_receives.push_back(
      {&queue, request.number, request.posted, sample, digest_of(sample), false});
  has_unseen_receives.store(true, std::memory_order_relaxed);
}

void look_at_receives(Session& session, const CallStack* here, bool for_the_last_time) {
  for (FreshReceive& fresh : session->fresh_receives) {
    if (!std::exchange(fresh.looked, true) || for_the_last_time) look_at(session, fresh, here);
  }
  if (for_the_last_time || session->fresh_receives.size() == kMostFresh) {
    session->fresh_receives.clear();
  }
  has_unseen_receives.store(false, std::memory_order_relaxed);
}

}  // namespace fabric::interposer::check
