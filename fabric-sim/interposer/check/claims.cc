#include "interposer/check/claims.h"

#include "interposer/check/regions.h"
#include "interposer/check/tools.h"

namespace fabric::interposer::check {
namespace {

// A datagram's receive starts with room for its routing header, and many programs give all their
// receives the same.
constexpr std::uint64_t kRoutingHeader = sizeof(ibv_grh);

std::string_view name_of(Op op) {
  constexpr auto kNames =
      std::to_array<std::string_view>({"receive", "send", "write", "write with immediate", "read",
                                       "atomic", "atomic write", "request"});
  return kNames[static_cast<std::size_t>(op)];
}

// The request that is being posted, and one of its segments.
struct Newcomer {
  Session& session;
  const Queue& queue;
  const Work& work;
  Request& request;
  Range range;

  bool is_inline() const { return work.data != Work::Data::kRegistered; }
  std::string in_words() const { return check::in_words(queue, work.op, work.id); }
};

// What a read is yet to fetch is about to be sent on.
void judge_forwarding(const Newcomer& sender, const Claim& read) {
  const bool same_queue = read.last.queue == &sender.queue;
  const bool fenced = same_queue && sender.queue.fenced > read.last.posted;
  if (read.last.queue == nullptr || (fenced && !sender.is_inline())) return;
  sender.session.report(
      {Misuse::kUnfencedRead,
       true,
       {{{"posted", sender.work.stack}, {"the read was posted", read.last.stack}}},
       conn_of(sender.queue)},
      [&] {
        return sender.in_words() + " takes its data from " +
               bytes_in_words(read.range.start, read.range.size()) + " that an earlier " +
               std::string(name_of(read.op)) + " has yet to fill, " +
               (!same_queue          ? "on another connection"
                : sender.is_inline() ? "and inline data is taken at once, fence or no fence"
                                     : "and no fence makes it wait");
      });
}

// Two reads of one queue fill their buffers in order, and few want the results of all their
// atomics.
bool are_rivals(const Newcomer& later, const Claim& earlier) {
  if (earlier.last.queue == nullptr) return false;
  if (later.work.op == Op::kAtomic && earlier.op == Op::kAtomic) return false;
  return !fetches(later.work.op) || earlier.last.queue != &later.queue;
}

// Fills in `wanted` with what the meeting means for the newcomer.
void meet(const Newcomer& later, Claim& earlier, Claim& wanted) {
  if (!fills(later.work.op) && !fills(earlier.op)) return;
  // One buffer for a request and its reply is no mistake: the one causes the other. But from now on
  // the program may touch it, and its contents prove nothing.
  lift_ban(earlier);
  earlier.disturbed = wanted.disturbed = later.request.posted;
  if (!fills(later.work.op)) {
    if (fetches(earlier.op)) judge_forwarding(later, earlier);
  } else if (fills(earlier.op) && are_rivals(later, earlier)) {
    earlier.contested = wanted.contested = earlier.range.shared_with(wanted.range);
    earlier.rivals = wanted.rivals = {later.work.stack, earlier.last.stack};
  }
}

// False, and a finding, if the segment's memory or its region is gone.
bool is_sound(const Newcomer& user, const Region& region) {
  const Hole* hole = nullptr;
  if (region.deregistered == nullptr &&
      (hole = hole_in(user.session, region, user.range)) == nullptr) {
    return true;
  }
  const Loss loss = hole != nullptr ? hole->loss : Loss::kDeregistered;
  Finding* finding = user.session.report(
      {hole != nullptr ? Misuse::kFreedMemory : Misuse::kDeregisteredRegion,
       true,
       {{{"posted", user.work.stack},
         {name_of(loss), hole != nullptr ? hole->stack : region.deregistered},
         {"registered", region.registered}}},
       conn_of(user.queue)},
      [&] {
        return user.in_words() + " uses " + bytes_in_words(user.range.start, user.range.size()) +
               (loss == Loss::kDeregistered ? " by the key of a region that is deregistered"
                : loss == Loss::kFreed      ? " of a block that was freed while it was registered"
                                            : " that were unmapped while they were registered: the "
                                              "region still has the old pages");
      });
  if (finding != nullptr) finding->even_refused = true;
  return false;
}

// `region` is null for inline data, which is taken at once and so claims nothing.
void claim_range(const Newcomer& user, const Region* region) {
  Claim wanted{.range = user.range, .op = user.work.op};
  if (region != nullptr) {
    wanted.key = region->lkey;
    wanted.serial =
        (region->access & IBV_ACCESS_ON_DEMAND) == 0 ? region->serial : ~std::uint64_t{0};
    wanted.registered = region->registered;
  }
  std::optional<Claims::Handle> same;
  user.session->claims.overlapping(user.range, [&](Claim& earlier, Claims::Handle handle) {
    meet(user, earlier, wanted);
    if (earlier.range == wanted.range && earlier.op == wanted.op && earlier.key == wanted.key &&
        !earlier.unreadable) {
      same = handle;
    }
  });
  if (wanted.disturbed != 0 && !fills(wanted.op)) user.request.whole = false;
  if (region == nullptr) return;

  if (tool.load(std::memory_order_relaxed) != Tool::kNone && region->readable) [[unlikely]] {
    vet(wanted.range);
    wanted.forbidden = fills(wanted.op) && wanted.disturbed == 0;
    if (wanted.forbidden) forbid(wanted.range);
  }
  user.request.claims.push_back(join(user.session->claims, same, wanted, user.queue, user.request));
}

// True if it was the claim's newest user.
bool leave(Claims& claims, Claims::Handle handle, const Request& request) {
  Claim& claim = handle->second;
  const bool newest = claim.last.posted == request.posted;
  if (newest) claim.last.queue = nullptr;
  if (--claim.users == 0) {
    lift_ban(claim);
    claims.erase(handle);
  }
  return newest;
}

// Its completion will tell whether any harm came of it.
void mark_lost(Session& session, Claim& claim, Loss how, const CallStack* stack) {
  lift_ban(claim);
  claim.disturbed = ++session->now;
  claim.unreadable = true;
  if (claim.lost.when != 0 || stack == nullptr) return;
  claim.lost = {session->now, how, stack};

  // Many a program ends with receives that will never be met, or unsignalled requests that it
  // knows to have arrived. And its completion may never be polled.
  const Queue* queue = claim.last.queue;
  if (claim.op == Op::kReceive || !is_in_doubt(session, claim) || queue->signalled == 0) return;
  session.report(
      {how == Loss::kDeregistered ? Misuse::kDeregisteredRegion : Misuse::kFreedMemory,
       false,
       {{{name_of(how), stack}, {"posted", claim.last.stack}, {"registered", claim.registered}}},
       conn_of(*queue)},
      [&] {
        return bytes_in_words(claim.range.start, claim.range.size()) + " were " +
               std::string(name_of(how)) + " under an outstanding " +
               std::string(name_of(claim.op));
      });
}

}  // namespace

std::string in_words(const Queue& queue, Op op, std::uint64_t id) {
  return "the " + std::string(name_of(op)) + (queue.of_dat ? " (cookie " : " (wr_id ") +
         std::to_string(id) + ')';
}

std::uint32_t conn_of(const Queue& queue) {
  return queue.endpoint != nullptr && queue.endpoint->link ? queue.endpoint->link->conn : 0;
}

std::uint64_t peer_writes(Session& session, const Queue& queue) {
  const Bulletin* own = session->bulletins.own_if_made();
  if (own == nullptr || queue.endpoint == nullptr) return 0;
  const Link* link = queue.endpoint->link.get();
  return own->writes.load(std::memory_order_relaxed) - (link != nullptr ? link->writes_to_self : 0);
}

bool is_in_doubt(Session& session, const Claim& claim) {
  return claim.last.queue != nullptr && session->heard < claim.last.posted &&
         peer_writes(session, *claim.last.queue) == claim.last.peer_writes;
}

Claims::Handle join(Claims& claims, std::optional<Claims::Handle> same, const Claim& wanted,
                    const Queue& queue, const Request& request) {
  const auto handle = same ? *same : claims.insert(wanted);
  ++handle->second.users;
  handle->second.last = {&queue, request.posted, request.peer_writes, request.stack};
  return handle;
}

void claim_segments(Session& session, const Queue& queue, const Work& work, Request& request) {
  std::uint64_t skip = queue.gets_datagrams ? kRoutingHeader : 0;
  request.whole = work.data != Work::Data::kTaken;
  for (const ibv_sge& segment : work.local) {
    Newcomer user{session, queue, work, request, Range::of(segment.addr, segment.length)};
    const std::uint64_t skipped = std::min<std::uint64_t>(skip, segment.length);
    skip -= skipped;
    if (segment.length == skipped) continue;
    if (user.is_inline()) {
      claim_range(user, nullptr);
      continue;
    }
    const Region* region = region_of(session, segment);
    if (region != nullptr) {
      user.range = Range::of(segment.addr - region->iova + region->range.start + skipped,
                             segment.length - skipped);
    }
    const bool sound = region != nullptr && is_sound(user, *region);
    if (sound) claim_range(user, region);
    if (!sound || !region->readable) request.whole = false;
  }
}

void release_claims(Session& session, Request& request) {
  for (const Claims::Handle handle : request.claims) leave(session->claims, handle, request);
  request.claims.clear();
  if (Claims* claims = std::exchange(request.remote_claims, nullptr)) {
    const Claim* claim = &request.remote->second;
    const bool last = claim->users == 1;
    if ((leave(*claims, request.remote, request) || last) && claim == session->last_write.claim) {
      session->last_write = {};
    }
  }
}

void lift_ban(Claim& claim) {
  if (std::exchange(claim.forbidden, false)) allow(claim.range);
}

bool is_undisturbed(const Request& request) {
  return request.whole && std::ranges::all_of(request.claims, [&](Claims::Handle handle) {
           return handle->second.disturbed < request.posted;
         });
}

void disturb_claims(Session& session, Range range) {
  session->claims.overlapping(
      range, [&](Claim& claim, auto) { mark_lost(session, claim, Loss::kUnmapped, nullptr); });
}

void free_under_claims(Session& session, const Hole& hole) {
  session->claims.overlapping(hole.range, [&](Claim& claim, auto) {
    if (claim.serial <= hole.serial) mark_lost(session, claim, hole.loss, hole.stack);
  });
}

void deregister_under_claims(Session& session, const Region& region) {
  session->claims.overlapping(region.range, [&](Claim& claim, auto) {
    if (claim.key == region.lkey)
      mark_lost(session, claim, Loss::kDeregistered, region.deregistered);
  });
}

}  // namespace fabric::interposer::check
