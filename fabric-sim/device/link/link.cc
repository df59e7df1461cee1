// The traffic of a Link. rendezvous.cc has how its channels open and close.
#include "device/link/link.h"

#include <sched.h>

#include <cstring>

#include "base/hints.h"

namespace fabric::link {
namespace {

// A ring is widened once it has carried this many large packets. Few are, so that 64 processes can
// all talk to each other within 1 GiB.
constexpr std::size_t kLargePayload = 1024;
constexpr std::uint32_t kLargePacketsToWiden = 256;
constexpr std::uint32_t kMostWideRings = 4;

// How far a throttled sender may run ahead, so that it need not wake for every packet.
constexpr Duration kThrottleBurst = std::chrono::microseconds(500);

template <typename T>
std::byte* put(std::byte* out, const T& value) {
  std::memcpy(out, &value, sizeof value);
  return out + sizeof value;
}

std::size_t frame_size(const Parcel& parcel, std::uint8_t flags) {
  return sizeof(Envelope) + ((flags & Envelope::kHeld) != 0 ? sizeof(Instant) : 0) +
         (parcel.group != nullptr ? sizeof(wire::Gid) : 0) + wire::encoded_size(parcel.header) +
         parcel.payload.size();
}

void fill_frame(std::byte* out, const Parcel& parcel, std::uint8_t flags, Instant due) {
  // Finished in place: to read a copy just after changing part of it would stall.
  Envelope& envelope = *new (out) Envelope(parcel.route);
  envelope.flags = flags;
  if (parcel.group != nullptr) envelope.set(Envelope::kMulticast);
  envelope.round = parcel.round;
  out += sizeof envelope;
  if ((flags & Envelope::kHeld) != 0) out = put(out, due);
  if (parcel.group != nullptr) out = put(out, *parcel.group);
  const std::size_t header_size = wire::encoded_size(parcel.header);
  wire::encode(parcel.header, out);
  parcel.payload.gather(out + header_size);
}

}  // namespace

void Link::count_sent(const Parcel& parcel) {
  Counts& counts = counts_at(parcel.route.from);
  ++counts.sent;
  counts.bytes_sent += parcel.payload.size();
}

void Link::count_large(Peer& peer, const Parcel& parcel) {
  if (parcel.payload.size() >= kLargePayload && ++peer.large_packets_ % kLargePacketsToWiden == 0) {
    widen(peer);
  }
}

// Counts and captures a packet. False if there is nobody to send it to.
bool Link::account(Peer& peer, const Parcel& parcel, bool corrupt) {
  count_sent(parcel);
  if (capture_) capture(parcel, corrupt);
  return reach(peer);
}

bool Link::send(Peer& peer, const Parcel& parcel) {
  if (!account(peer, parcel, false)) return false;
  write_frame(*peer.channel_, parcel);
  count_large(peer, parcel);
  return true;
}

void Link::send_straight(Peer& peer, const Parcel& parcel) {
  Channel& channel = *peer.channel_;
  const std::size_t size = frame_size(parcel, 0);
  fill_frame(channel.begin_clear(), parcel, 0, {});
  channel.commit_clear(size);
  touched_ = true;
  count_sent(parcel);
  count_large(peer, parcel);
}

FABRIC_RARE bool Link::send(Peer& peer, const Parcel& parcel, const Verdict& verdict) {
  if (verdict.is_clean()) return send(peer, parcel);
  return account(peer, parcel, verdict.corrupt) && send_shaped(peer, parcel, verdict);
}

FABRIC_RARE void Link::widen(Peer& peer) {
  if (peer.channel_->has_been_wide() ||
      std::ranges::count_if(channels_, &Channel::has_been_wide) < kMostWideRings) {
    peer.channel_->set_wide(true);
  }
}

bool Link::send_shaped(Peer& peer, const Parcel& parcel, const Verdict& verdict) {
  // Whatever is in flight behind a loss is sent again, so a faulty link keeps little in flight.
  peer.large_packets_ = 0;
  peer.channel_->set_wide(false);
  if (verdict.lost) {
    ++dropped_;
    if (parcel.awaited) send_loss(peer, parcel);
    return false;
  }
  const Instant now = timers_.now();
  if (verdict.bits_per_second != 0) {
    constexpr std::uint64_t kWireOverhead = 70;  // Ethernet, IP, UDP and ICRC
    const std::uint64_t bits =
        8 * (kWireOverhead + encoded_size(parcel.header) + parcel.payload.size());
    peer.busy_until_ = std::max(peer.busy_until_, now - kThrottleBurst) +
                       Duration(bits * 1'000'000'000 / verdict.bits_per_second);
    if (peer.busy_until_ > now + kThrottleBurst) peer.pacer_.start_at(peer.busy_until_);
  }
  const auto flags = static_cast<std::uint8_t>(
      (verdict.delay != Duration::zero() ? Envelope::kHeld : 0) |
      (verdict.overtakable ? Envelope::kOvertakable : 0) | (verdict.timed ? Envelope::kTimed : 0));
  write_frame(*peer.channel_, parcel, flags, now + verdict.delay);
  if (verdict.duplicate) {
    if (capture_) capture(parcel, false);
    write_frame(*peer.channel_, parcel, flags, now + verdict.delay);
  }
  return true;
}

FABRIC_RARE void Link::send_loss(Peer& peer, const Parcel& parcel) {
  if (reach(peer)) write_frame(*peer.channel_, parcel, Envelope::kLost);
}

void Link::write_frame(Channel& channel, const Parcel& parcel, std::uint8_t flags, Instant due) {
  const std::size_t size = frame_size(parcel, flags);
  fill_frame(channel.begin(size), parcel, flags, due);
  channel.commit(size);
  touched_ = true;
}

FABRIC_RARE void Link::capture(Parcel parcel, bool corrupt) {
  const Envelope& envelope = parcel.route;
  const wire::IpPath path{gid_of(run_.settings(), envelope.from),
                          parcel.group ? *parcel.group : gid_of(run_.settings(), envelope.to),
                          envelope.traffic_class, envelope.hop_limit};
  const std::size_t header_size = wire::encoded_size(parcel.header);
  std::vector<std::byte> packet(header_size + parcel.payload.size());
  wire::encode(parcel.header, packet.data());
  parcel.payload.gather(packet.data() + header_size);
  if (capture_ && !capture_->add(path, envelope.source(), packet, corrupt)) {
    capture_.reset();
    run_.trace().write(
        {.kind = trace::Kind::kNote,
         .detail = "the capture is cut short: it reached 1 GiB, or the disk is full"});
  }
}

FABRIC_RARE void Link::wait_for_room(Peer& peer, Sender& sender) {
  peer.waiting_.push(&sender);
  if (!peer.pacer_.running()) peer.channel_->want_room();
}

void Link::stop_waiting(Peer& peer, Sender& sender) {
  for (std::size_t i = 0; i < peer.waiting_.size(); ++i) {
    if (peer.waiting_[i] == &sender) peer.waiting_[i] = nullptr;
  }
}

// In turn: whoever fills the ring again goes to the back of the line.
FABRIC_RARE void Link::resume(Peer& peer) {
  while (!peer.waiting_.empty() && has_room(peer, wire::kMaxMtu)) {
    Sender* sender = peer.waiting_.front();
    peer.waiting_.pop();
    if (sender != nullptr) sender->on_room();
  }
  if (!peer.waiting_.empty() && !peer.pacer_.running()) peer.channel_->want_room();
}

FABRIC_HOT bool Link::drain(Channel& channel, std::size_t most) {
  std::size_t count = 0;
  if (most == 1) channel.prepare();  // For the acknowledgement.
  for (; count < most; ++count) {
    const wire::Bytes frame = channel.reader().front();
    if (frame.empty()) break;
    if (!inbox_.take_straight(channel.peer(), frame,
                              count + 1 < most ? &channel.reader() : nullptr))
      inbox_.take(channel.peer(), frame);
    channel.reader().pop(frame);
  }
  channel.note_read();
  touched_ = true;
  return count != 0;
}

bool Link::poll(std::size_t batch) {
  bool progressed = false;
  // By index, because an answer can open a channel.
  for (std::size_t i = 0; i < channels_.size(); ++i) {  // NOLINT(modernize-loop-convert)
    Channel& channel = *channels_[i];
    if (!channel.reader().empty() && !inbox_.full()) progressed |= drain(channel, batch);
    if (channel.wants_room() && channel.take_room()) {
      resume(peer(channel.peer()));
      progressed = true;
    }
    touched_ |= channel.touched();
  }
  return progressed;
}

bool Link::is_quiet() {
  ++onlookers_;
  const bool quiet = std::ranges::all_of(*published_.load(), &Channel::is_quiet);
  onlookers_.fetch_sub(1, std::memory_order_release);
  return quiet;
}

Link::Wait Link::wait_a_moment() {
  constexpr int kLooks = 128;
  const int core = ::sched_getcpu();
  ++onlookers_;
  const Channels& channels = *published_.load();
  Wait wait = Wait::kInVain;
  for (const auto& channel : channels) {
    if (channel->shares_core(core)) wait = Wait::kPeerNeedsCore;
  }
  int looks = wait == Wait::kInVain ? kLooks : 1;
  for (; looks > 0 && wait != Wait::kOver; looks -= static_cast<int>(channels.size())) {
    if (!std::ranges::all_of(channels, &Channel::is_quiet)) wait = Wait::kOver;
  }
  onlookers_.fetch_sub(1, std::memory_order_release);
  return wait;
}

void Link::flush() {
  ++turn_;
  if (std::exchange(touched_, false)) Channel::wake_peers(channels_);
}

void Link::set_asleep(bool asleep) {
  asleep_ = asleep;
  Channel::set_asleep(channels_, asleep);
}

void Link::nudge_peers() {
  for (const auto& channel : channels_) channel->nudge();
}

std::uint64_t Link::traffic() const {
  std::uint64_t bytes = 0;
  for (const Counts& counts : counts_) bytes += counts.bytes_sent + counts.bytes_received;
  return bytes;
}

void Link::publish_counts() {
  board::NodeState& node = run_.board().node(self().node);
  const auto add = [](std::atomic<std::uint64_t>& total, std::uint64_t& count) {
    if (count != 0) total.fetch_add(std::exchange(count, 0), std::memory_order_relaxed);
  };
  for (std::uint32_t device = 0; device < run_.settings().devices; ++device) {
    add(node.ports[device].packets_sent, counts_[device].sent);
    add(node.ports[device].bytes_sent, counts_[device].bytes_sent);
    add(node.ports[device].packets_received, counts_[device].received);
    add(node.ports[device].bytes_received, counts_[device].bytes_received);
  }
  add(node.packets_dropped, dropped_);
  add(node.packets_resent, resent_);
}

}  // namespace fabric::link
