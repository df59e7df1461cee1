// The program's queues, requests and memory, as the checker knows them. Verbs and DAT share this.
#pragma once

#include <infiniband/verbs.h>

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/fifo.h"
#include "interposer/check/bulletin.h"
#include "interposer/check/intervals.h"
#include "interposer/check/stacks.h"

namespace fabric::interposer::check {

// Orders what happens in one process. Zero is never.
using Tick = std::uint64_t;

enum class Op : std::uint8_t {
  kReceive,
  kSend,
  kWrite,
  kWriteImmediate,
  kRead,
  kAtomic,
  kAtomicWrite,
  kOther
};

constexpr bool fetches(Op op) { return op == Op::kRead || op == Op::kAtomic; }
constexpr bool is_atomic(Op op) { return op == Op::kAtomic || op == Op::kAtomicWrite; }
constexpr bool is_write(Op op) { return op == Op::kWrite || op == Op::kWriteImmediate; }
constexpr bool takes_receive(Op op) { return op == Op::kSend || op == Op::kWriteImmediate; }
// Whether the device writes the local segments, rather than reads them.
constexpr bool fills(Op op) { return op == Op::kReceive || fetches(op); }

// A request as the program gives it.
struct Work {
  enum class Data : std::uint8_t {
    kRegistered,
    kInline,
    kTaken,  // inline, and copied by an earlier call: the memory may be gone
  };

  Op op = Op::kOther;
  Data data = Data::kRegistered;
  bool signalled = true;
  bool fenced = false;
  std::uint64_t id = 0;
  std::span<const ibv_sge> local;
  std::uint64_t remote = 0;
  std::uint32_t rkey = 0;
  const CallStack* stack = nullptr;

  std::uint64_t length() const {
    std::uint64_t sum = 0;
    for (const ibv_sge& segment : local) sum += segment.length;
    return sum;
  }
};

struct Region {
  Range range;
  std::uint64_t iova = 0;
  const ibv_context* context = nullptr;
  std::uint32_t lkey = 0;
  std::uint32_t rkey = 0;
  unsigned access = 0;
  bool readable = false;     // by the processor, unlike a GPU's memory
  std::uint64_t serial = 0;  // counts registrations
  const CallStack* registered = nullptr;
  const CallStack* deregistered = nullptr;

  Range addresses() const { return Range::of(iova, range.size()); }
};

enum class Loss : std::uint8_t { kDeregistered, kFreed, kUnmapped };

// Memory that the program has let go of while it was registered.
struct Hole {
  Range range;
  Loss loss = Loss::kFreed;
  std::uint64_t serial = 0;  // of the last region that is older
  const CallStack* stack = nullptr;
};

struct Queue;

// The hold of outstanding requests on some bytes. All that do the same to the same range share one,
// so a thousand receives on one buffer cost no more than two.
struct Claim {
  Range range;
  Op op = Op::kOther;
  std::uint32_t key = 0;
  std::uint32_t users = 0;
  bool forbidden = false;  // a tool has been told
  bool unreadable = false;
  std::uint64_t serial = 0;  // of its region; the greatest if that is on demand, and holds no pages
  const CallStack* registered = nullptr;

  // The newest user. Its queue is null once it is over.
  struct {
    const Queue* queue = nullptr;
    Tick posted = 0;
    std::uint64_t peer_writes = 0;
    const CallStack* stack = nullptr;
  } last;

  Tick disturbed = 0;  // the contents may have changed then, through no fault of the program's
  std::array<const CallStack*, 2> rivals{};  // of two requests that both fill it, the later first
  Range contested;                           // the bytes that they share
  struct {
    Tick when = 0;
    Loss how = Loss::kFreed;
    const CallStack* stack = nullptr;
  } lost;
};
using Claims = Intervals<Claim>;

// A request that has been posted, and that the program cannot yet know to be over.
struct Request {
  std::uint64_t id = 0;
  Op op = Op::kOther;
  bool signalled = false;
  bool whole = false;  // `claims` has all of its bytes, and we may read them
  Tick posted = 0;
  Tick answered = 0;              // when the program first heard from any peer afterwards
  std::uint64_t peer_writes = 0;  // to this process, until it was posted
  std::uint64_t number = 0;       // among the receives of its queue
  std::optional<std::uint64_t> digest;
  const CallStack* stack = nullptr;
  std::vector<Claims::Handle> claims;
  Claims* remote_claims = nullptr;  // of the peer's memory; if set, `remote` is among them
  Claims::Handle remote;
};

// A CQ, or an EVD.
struct Collector {
  std::uint64_t size = 0;
  const CallStack* created = nullptr;
  std::uint64_t requests = 0;  // signalled and outstanding
  std::uint64_t receives = 0;
};

// The wire's side of a QP. A DAT program's EP borrows that of its provider's QP.
struct Link {
  board::Endpoint own;
  bool reliable = false;
  std::uint32_t send_slots = 0;
  std::uint32_t conn = 0;
  std::uint32_t most_fetches = 0;  // max_rd_atomic
  Notice* notice = nullptr;
  std::uint64_t id = 0;  // of that

  bool opening = false;    // it has been asked to go to RTR, so messages may come already
  bool receiving = false;  // it has reached RTR
  bool connected = false;  // and has one peer
  std::uint32_t peer_node = 0;
  Bulletins::Found peer;
  std::uint64_t peer_id = 0;
  Claims* peer_claims = nullptr;

  std::uint64_t writes_to_self = 0;
  struct {
    std::uint64_t peer_writes = 0;
    std::uint64_t digest = 0;
    long sleeps = 0;
    Tick at = 0;
    unsigned rounds = 0;
    unsigned sleepless = 0;
  } lockstep;

  // The notice of the QP at the other end, while it is known to be connected to this one.
  const Notice* partner() const {
    const Notice* theirs = peer.notice;
    return theirs != nullptr && id != 0 && theirs->id == peer_id && theirs->partner == id ? theirs
                                                                                          : nullptr;
  }
};

struct Endpoint;
struct SharedQueue;

struct Queue {
  Endpoint* endpoint = nullptr;  // one of these two
  SharedQueue* shared = nullptr;
  bool of_dat = false;
  bool gets_datagrams = false;
  std::uint32_t capacity = 1 << 16;
  std::shared_ptr<Collector> collector;
  Fifo<Request> requests;
  std::size_t signalled = 0;
  std::size_t share = 0;  // of its collector's count
  std::atomic<int> posters{0};

  Tick fenced = 0;
  std::uint32_t fetching = 0;  // reads and atomics since then
  bool awaits_answer = false;

  std::uint64_t receives = 0;  // ever posted
  bool numbered = true;        // receive n is known to get the peer's message n
  // It has had receives with one id and different buffers. A program that cannot tell from a
  // completion where its message is, as a benchmark, does not want the message.
  bool discards = false;
};

struct SharedQueue {
  SharedQueue() { queue.shared = this; }
  SharedQueue(const SharedQueue&) = delete;

  Queue queue;
  bool has_users = false;
  std::shared_ptr<Collector> only_collector;  // if all its users have the same
  const CallStack* deserted = nullptr;        // where a QP left without its last WQE
};

// A QP, or an EP.
struct Endpoint {
  Endpoint() { sends.endpoint = receives.endpoint = this; }
  Endpoint(const Endpoint&) = delete;

  Queue sends;
  Queue receives;
  std::shared_ptr<SharedQueue> srq;
  std::shared_ptr<Link> link;
  const void* owner = nullptr;  // its context or IA
  bool provided = false;        // a DAT provider's QP, whose requests are judged as the EP's
  bool broken = false;          // nothing that is posted now will be carried out
  bool saw_last_wqe = false;
};

}  // namespace fabric::interposer::check
