#include "device/link/channel.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <cstring>

#include "base/error.h"
#include "base/hints.h"
#include "device/link/sockets.h"

namespace fabric::link {
namespace {

using Rings = std::array<RingMemory, 2>;

Mapping map_rings(const Fd& memory) {
  if (::lseek(memory.get(), 0, SEEK_END) != sizeof(Rings)) {
    throw_errno("a peer runs another version of fabric-sim", EPROTO);
  }
  return Mapping::shared(memory.get(), sizeof(Rings));
}

}  // namespace

Fd Channel::make_memory() {
  Fd memory(checked(::memfd_create("fabric-sim rings", MFD_CLOEXEC), "making rings for a peer"));
  checked(::ftruncate(memory.get(), sizeof(Rings)), "making rings for a peer");
  return memory;
}

Channel::Channel(ProcessId peer, Role role, Fd socket, const Fd& memory)
    : peer_(peer),
      socket_(std::move(socket)),
      mapping_(map_rings(memory)),
      out_(mapping_.as<Rings>()[role == Role::kCalled ? 1 : 0]),
      in_(mapping_.as<Rings>()[role == Role::kCaller ? 1 : 0]) {}

FABRIC_RARE std::byte* Channel::begin_in_backlog(std::size_t size) {
  want_room();
  return backlog_.push(std::vector<std::byte>(size)).data();
}

void Channel::want_room() {
  if (std::exchange(wants_room_, true)) return;
  out_.writer_wants_room.store(true, std::memory_order_relaxed);
  std::atomic_thread_fence(std::memory_order_seq_cst);
}

FABRIC_RARE bool Channel::take_room() {
  for (; !backlog_.empty() && writer_.has_room(backlog_.front().size()); backlog_.pop()) {
    const std::vector<std::byte> frame = std::move(backlog_.front());
    std::ranges::copy(frame, writer_.begin(frame.size()));
    writer_.commit(frame.size());
    written_ = true;
  }
  // Waiting for a good part of the ring keeps the two sides from trading it packet by packet.
  if (!has_room(writer_.lap() / 8)) return false;
  wants_room_ = false;
  out_.writer_wants_room.store(false, std::memory_order_relaxed);
  return true;
}

void Channel::wake_peer_if_needed() {
  const bool needed = written_ || in_.writer_wants_room.load(std::memory_order_relaxed);
  written_ = read_ = false;
  const bool asleep = needed && out_.reader_asleep.load(std::memory_order_relaxed) &&
                      out_.reader_asleep.exchange(false);
  if (std::exchange(insists_, false) || asleep) send_wakeup(socket_.get());
}

void Channel::wake_peers(const List& channels) {
  std::atomic_thread_fence(std::memory_order_seq_cst);
  for (const auto& channel : channels) {
    if (channel->touched()) channel->wake_peer_if_needed();
  }
}

void Channel::set_asleep(const List& channels, bool asleep) {
  for (const auto& channel : channels) {
    // Left alone when right, since the peer reads this line after every frame.
    std::atomic<bool>& flag = channel->in_.reader_asleep;
    if (flag.load(std::memory_order_relaxed) != asleep) flag.store(asleep);
  }
  std::atomic_thread_fence(std::memory_order_seq_cst);
}

void Channel::nudge() {
  if (in_.writer_wants_room.load(std::memory_order_relaxed) && reader_.empty()) {
    return send_wakeup(socket_.get());
  }
  if (nudged_at_ == writer_.head()) return;
  const std::uint64_t consumed = out_.consumed.load(std::memory_order_relaxed);
  if (std::exchange(seen_consumed_, consumed) != consumed) return;
  nudged_at_ = writer_.head();
  if (consumed != writer_.head()) send_wakeup(socket_.get());
}

}  // namespace fabric::link
