#include "interposer/check/ordering.h"

#include "base/owned_lock.h"
#include "interposer/check/claims.h"

namespace fabric::interposer::check {
namespace {

// The most bytes that land all at once, and the most that we take for a mere notification.
constexpr std::uint64_t kWord = 8;
constexpr std::uint64_t kShortMessage = 64;
// Counting a thread's sleeps takes a system call, so we do it only for a QP's first writes.
constexpr std::uint64_t kWritesWatched = 256;
constexpr unsigned kLockstepRounds = 16;

struct Outgoing {
  Session& session;
  Queue& queue;
  Link& link;
  const Work& work;
  Range target;  // empty for a send

  std::string in_words() const { return check::in_words(queue, work.op, work.id); }
  std::string target_in_words() const {
    return bytes_in_words(target.start, target.size()) + " on node " +
           std::to_string(link.peer_node);
  }
  template <typename Describe>
  void warn(Misuse misuse, Place earlier, Describe describe) const {
    session.report({misuse, false, {{{"posted", work.stack}, earlier}}, link.conn}, describe);
  }
};

Range target_of(const Work& work) {
  if (is_atomic(work.op)) return Range::of(work.remote, kWord);
  return is_write(work.op) || work.op == Op::kRead ? Range::of(work.remote, work.length())
                                                   : Range{};
}

void judge_depth(const Outgoing& read) {
  const Notice* partner = read.link.partner();
  const std::uint32_t at_once = std::min(read.queue.fetching, read.link.most_fetches);
  if (partner == nullptr || at_once <= partner->depth) return;
  read.session.report(
      {Misuse::kReadDepth, true, {{{"posted", read.work.stack}}}, read.link.conn}, [&] {
        return "with " + read.in_words() + ", " + std::to_string(at_once) +
               " reads or atomics are outstanding, and the responder has room for " +
               std::to_string(partner->depth) + "; this end is set to send up to " +
               std::to_string(read.link.most_fetches) + " at once";
      });
}

void judge_target(const Outgoing& access) {
  const Bulletin& peer = *access.link.peer.bulletin;
  if (peer.losses.load(std::memory_order_relaxed) == 0) [[likely]]
    return;
  const std::uint64_t key = access.work.rkey + std::uint64_t{1};
  const LostMemory* worst = nullptr;
  for (const LostMemory& lost : peer.lost) {
    if (lost.key == key && lost.remote.overlaps(access.target) && (!worst || lost.unmapped)) {
      worst = &lost;
    }
  }
  if (worst == nullptr) return;
  const std::string_view how = worst->unmapped ? "unmapped" : "freed";
  Finding* finding = access.session.report(
      {Misuse::kFreedMemory, true, {{{"posted", access.work.stack}, {how}, {"registered"}}}}, [&] {
        return access.in_words() + " is aimed at " + access.target_in_words() + ", which were " +
               std::string(how) + " there while they were registered";
      });
  if (finding == nullptr) return;
  finding->peer_node = access.link.peer_node;
  finding->peer_stacks = {worst->freed.data(), worst->registered.data()};
}

// A write that is still on its way, followed by something small, looks like data and its flag.
void judge_flag(const Outgoing& flag) {
  const auto& [data, peer, thread] = flag.session->last_write;
  const Op op = flag.work.op;
  const std::uint64_t length = flag.work.length();
  if (data == nullptr || peer != flag.link.peer.bulletin || thread != this_thread() ||
      op == Op::kRead || op == Op::kOther || length >= data->range.size() ||
      length > (takes_receive(op) ? kShortMessage : kWord) || !is_in_doubt(flag.session, *data)) {
    return;
  }
  const Place earlier{"the data was posted", data->last.stack};
  const auto describe = [&, size = data->range.size()](const char* why) {
    return flag.in_words() + " seems to announce the " + std::to_string(size) +
           " bytes of the write before it, and may arrive first: " + why;
  };
  if (data->last.queue != &flag.queue) {
    flag.warn(Misuse::kUnorderedQps, earlier,
              [&] { return describe("they are on different connections"); });
  } else if (op == Op::kWrite && flag.link.peer.bulletin->relaxed_entry(flag.work.rkey) ==
                                     flag.work.rkey + std::uint64_t{1}) {
    flag.warn(Misuse::kPlacementOrder, earlier,
              [&] { return describe("its region has IBV_ACCESS_RELAXED_ORDERING"); });
  }
}

void judge_race(const Outgoing& later, const Claim& earlier) {
  const bool reads = later.work.op == Op::kRead;
  if ((reads && earlier.op == Op::kRead) || !is_in_doubt(later.session, earlier)) return;
  if (earlier.last.queue != &later.queue) {
    later.warn(Misuse::kUnorderedQps, {"the other was posted", earlier.last.stack}, [&] {
      return later.in_words() + " and an outstanding " +
             (earlier.op == Op::kRead ? "read" : "write") + " on another connection race for " +
             later.target_in_words();
    });
  } else if (earlier.op == Op::kRead && later.queue.fenced <= earlier.last.posted) {
    later.warn(Misuse::kUnfencedRead, {"the read was posted", earlier.last.stack}, [&] {
      return later.in_words() + " changes " + later.target_in_words() +
             " that an earlier read has yet to fetch, and no fence makes it wait";
    });
  }
}

// Atomics are left out: they are made for racing.
void claim_target(const Outgoing& access, Request& request) {
  const Claim wanted{.range = access.target, .op = access.work.op, .key = access.work.rkey};
  Claims& claims = *access.link.peer_claims;
  std::optional<Claims::Handle> same;
  claims.overlapping(wanted.range, [&](const Claim& earlier, Claims::Handle handle) {
    if (earlier.key != wanted.key) return;
    judge_race(access, earlier);
    if (earlier.range == wanted.range && earlier.op == wanted.op) same = handle;
  });
  request.remote_claims = &claims;
  request.remote = join(claims, same, wanted, access.queue, request);
}

bool is_watched(const Link& link) {
  return link.notice != nullptr &&
         link.notice->writes.load(std::memory_order_relaxed) < kWritesWatched;
}

// We cannot see a program read its memory. But if two ends take turns to write, each with new
// contents, and neither polls a receive or sleeps in between, then both spin on the data itself.
void judge_lockstep(const Outgoing& write, std::uint64_t digest) {
  const Notice* partner = write.link.partner();
  if (partner == nullptr) return;
  auto& before = write.link.lockstep;
  const std::uint64_t theirs = partner->writes;
  const long sleeps = programs_sleeps();
  const bool in_turn = theirs == before.peer_writes + 1 && digest != before.digest &&
                       write.session->heard <= before.at;
  before = {theirs,
            digest,
            sleeps,
            write.session->now,
            in_turn ? before.rounds + 1 : 0,
            in_turn ? before.sleepless + (sleeps == before.sleeps ? 1 : 0) : 0};
  if (before.rounds < kLockstepRounds || before.sleepless * 4 < before.rounds * 3) return;
  write.link.notice->spins = true;
  if (!partner->spins) return;
  write.warn(Misuse::kPlacementOrder, {}, [&] {
    return "the peer seems to spin on part of the " + std::to_string(write.target.size()) +
           " bytes of " + write.in_words() +
           " to learn that all have come, but they may be placed in any order";
  });
}

}  // namespace

std::shared_ptr<Link> open_link(Session& session, board::Endpoint own) {
  auto link = std::make_shared<Link>(Link{.own = own, .notice = session->bulletins.open(own)});
  if (link->notice != nullptr) link->id = link->notice->id;
  return link;
}

void connect_link(Session& session, Link& link, board::Endpoint peer) {
  link.connected = true;
  link.peer = session->bulletins.find(peer);
  if (link.peer.notice != nullptr) {
    link.peer_id = link.peer.notice->id;
    link.peer_claims = &session->peer_claims[link.peer.bulletin];
  }
  if (link.notice != nullptr)
    link.notice->partner = link.peer_id != 0 ? link.peer_id : Notice::kStranger;
}

void close_link(Session& session, Link& link) {
  if (link.notice != nullptr) session->bulletins.close(link.own, *link.notice);
  link.notice = nullptr;
  link.id = 0;
}

void announce(Session& session, Link& link, const Work& work, std::optional<std::uint64_t> digest) {
  if (link.notice != nullptr && takes_receive(work.op)) {
    link.notice->tell_message(work.op == Op::kSend ? digest : std::nullopt, work.length());
  }
  if (link.peer.bulletin == nullptr || (!is_write(work.op) && !is_atomic(work.op))) return;
  link.peer.bulletin->tell_write(work.rkey, target_of(work));
  if (link.peer.bulletin == session->bulletins.own_if_made()) ++link.writes_to_self;
  if (is_watched(link)) ++link.notice->writes;
}

void retract(Link& link, Op op) {
  if (link.notice != nullptr && takes_receive(op)) --link.notice->messages;
}

void judge_order(Session& session, Queue& queue, Link& link, const Work& work, Request& request,
                 std::optional<std::uint64_t> digest) {
  if (link.peer.bulletin == nullptr) return;
  const Outgoing outgoing{session, queue, link, work, target_of(work)};
  if (fetches(work.op)) judge_depth(outgoing);
  judge_flag(outgoing);
  session->last_write = {};
  if (outgoing.target.empty()) return;

  judge_target(outgoing);
  if (is_atomic(work.op)) return;
  claim_target(outgoing, request);
  if (work.op != Op::kWrite) return;
  session->last_write = {&request.remote->second, link.peer.bulletin, this_thread()};
  if (digest && outgoing.target.size() > kWord && is_watched(link))
    judge_lockstep(outgoing, *digest);
}

// To poll may have been to sleep, on a crowded machine.
void note_written(Link& link) {
  if (link.lockstep.rounds != 0 && is_watched(link)) link.lockstep.sleeps = programs_sleeps();
}

}  // namespace fabric::interposer::check
