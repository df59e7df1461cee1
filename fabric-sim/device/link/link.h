// One process's attachment to the fabric: its channels to the other processes, and what crosses
// them. Its owner calls it under one lock.
#pragma once

#include <list>
#include <memory>

#include "device/link/capture.h"
#include "device/link/channel.h"
#include "device/link/gate.h"
#include "device/link/inbox.h"
#include "device/link/registry.h"
#include "device/wire/pieces.h"

namespace fabric::link {

// Something that found no room, and is called back when there is.
class Sender {
 public:
  virtual ~Sender() = default;
  virtual void on_room() = 0;
};

// Another process, living or not. It stays at one address for as long as the Link.
class Peer {
 public:
  Peer(ProcessId id, TimerQueue& timers, std::function<void()> paced)
      : id_(id), pacer_(timers, std::move(paced)) {}
  ProcessId id() const { return id_; }

 private:
  friend class Link;
  ProcessId id_;
  Channel* channel_ = nullptr;       // Of two that were opened at once, the one we send on.
  std::uint32_t crashes_ = 0;        // Of its node, when we met.
  std::uint64_t tried_in_ = 0;       // The turn in which we last called it.
  std::uint32_t large_packets_ = 0;  // Since the last that a rule touched.
  Fifo<Sender*> waiting_;
  Instant busy_until_{};  // When a throttled link will have carried what it was given.
  Timer pacer_;
};

struct Parcel {
  const Envelope& route;  // But for its flags and round.
  const wire::Header& header;
  const wire::Pieces& payload;
  std::uint16_t round = 0;
  const wire::Gid* group = nullptr;
  bool awaited = false;  // The receiver waits for it, and must hear if it is lost.
};

class Link {
 public:
  // The most frames from one ring in one poll. It bounds how long a verbs call can take.
  static constexpr std::size_t kBatch = 32;

  // Throws std::system_error.
  Link(const board::Run& run, Receiver& receiver, TimerQueue& timers);

  Registry& registry() { return registry_; }
  ProcessId self() const { return registry_.self(); }
  Peer& peer(ProcessId id);
  // Opens a channel if there is none. False if no such process lives.
  bool reach(Peer& peer) { return peer.channel_ != nullptr || open_channel(peer); }

  bool has_room(Peer& peer, std::size_t payload_size) {
    return !reach(peer) ||
           (!peer.pacer_.running() && peer.channel_->has_room(kMaxFrameOverhead + payload_size));
  }
  void wait_for_room(Peer& peer, Sender& sender);
  void stop_waiting(Peer& peer, Sender& sender);

  // False if the packet is lost. Data must have asked has_room(); control packets need not.
  bool send(Peer& peer, const Parcel& parcel);
  bool send(Peer& peer, const Parcel& parcel, const Verdict& verdict);
  // A quicker way than has_room() and send(), while this holds, for a packet that no rule touches
  // and no capture wants.
  static bool is_clear(const Peer& peer, std::size_t payload_size) {
    return peer.channel_ != nullptr && !peer.pacer_.running() &&
           peer.channel_->is_clear(kMaxFrameOverhead + payload_size);
  }
  void send_straight(Peer& peer, const Parcel& parcel);
  // Sends only the news that this packet is lost. No rule, counter or capture sees it.
  void send_loss(Peer& peer, const Parcel& parcel);
  void count_retransmission() { ++resent_; }
  void count_arrival(const Arrival& arrival) {
    Counts& counts = counts_at(arrival.envelope.to);
    ++counts.received;
    counts.bytes_received += arrival.packet.payload.size();
  }

  // Delivers up to `batch` frames from each ring, and resumes senders. True if anything happened.
  bool poll(std::size_t batch);
  // Unlike the rest, these need no lock. Whether poll() would find nothing to do:
  bool is_quiet();
  // The same, for a few hundred nanoseconds. It ends at once if a peer polls on our core.
  enum class Wait : std::uint8_t { kOver, kInVain, kPeerNeedsCore };
  Wait wait_a_moment();
  bool has_sent_to_self() const { return channels_.front()->touched(); }
  // Ends a turn: wakes the peers that sleep through what it gave them.
  void flush();
  // Whether peers are to wake our descriptor. Poll once more after setting it.
  void set_asleep(bool asleep);
  void nudge_peers();
  // Something is about to be sent to it.
  static void prepare(const Peer& peer) {
    if (peer.channel_ != nullptr) peer.channel_->prepare();
  }
  // Wakes it at the end of this turn, even if it claims to be polling.
  static void rouse(Peer& peer) {
    if (peer.channel_ != nullptr) peer.channel_->insist();
  }
  void publish_counts();
  // Payload bytes sent and received since the last publish_counts().
  std::uint64_t traffic() const;

  // Readable when a peer calls, wakes us or dies. serve() deals with it.
  int descriptor() const { return epoll_.get(); }
  // False if a caller has to wait, for lack of a descriptor.
  bool serve();

  void abandon();

 private:
  struct Counts {
    std::uint64_t sent, bytes_sent, received, bytes_received;
  };
  Counts& counts_at(Port port) { return counts_[port.device % counts_.size()]; }

  bool open_channel(Peer& peer) noexcept;
  void add_channel(ProcessId id, Channel::Role role, Fd socket, const Fd& memory);
  void watch(int socket);
  bool accept_callers();
  void bury(ProcessId id);
  void publish_channels();
  bool drain(Channel& channel, std::size_t most);
  void resume(Peer& peer);

  void count_sent(const Parcel& parcel);
  void count_large(Peer& peer, const Parcel& parcel);
  void widen(Peer& peer);
  bool account(Peer& peer, const Parcel& parcel, bool corrupt);
  void write_frame(Channel& channel, const Parcel& parcel, std::uint8_t flags = 0,
                   Instant due = {});
  bool send_shaped(Peer& peer, const Parcel& parcel, const Verdict& verdict);
  void capture(Parcel parcel, bool corrupt);

  const board::Run& run_;
  TimerQueue& timers_;
  Registry registry_;
  Inbox inbox_;
  Fd epoll_;
  Fd listener_;
  Fd own_wakeups_;             // The far end of the socket of the channel to ourselves.
  std::vector<Fd> ungreeted_;  // Accepted, but their first message has not come.
  std::map<ProcessId, Peer> peers_;
  using Channels = Channel::List;
  Channels channels_;  // The first is to ourselves.
  // Copies of that list, for those without the lock. The last is current; the others stay while
  // anyone looks.
  std::list<Channels> copies_;
  std::atomic<const Channels*> published_ = nullptr;
  std::atomic<std::uint32_t> onlookers_ = 0;
  std::optional<Capture> capture_;
  std::uint64_t turn_ = 1;
  bool asleep_ = true;
  bool touched_ = false;

  std::array<Counts, rules::kMaxDevices> counts_{};
  std::uint64_t dropped_ = 0;
  std::uint64_t resent_ = 0;
};

}  // namespace fabric::link
