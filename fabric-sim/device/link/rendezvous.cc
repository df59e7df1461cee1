// How a Link's channels open and close. Whoever first has something to send makes the rings, and
// passes them over the other's socket. If both do so at once, each sends on its own channel.
#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include "base/error.h"
#include "base/hints.h"
#include "base/unseen.h"
#include "device/link/complaint.h"
#include "device/link/link.h"
#include "device/link/sockets.h"

namespace fabric::link {

Link::Link(const board::Run& run, Receiver& receiver, TimerQueue& timers)
    : run_(run),
      timers_(timers),
      registry_(run),
      inbox_(receiver, timers, run.settings()),
      epoll_(checked(::epoll_create1(EPOLL_CLOEXEC), "making an epoll descriptor")),
      listener_(listen_at(registry_.directory(), registry_.socket_name(self()))) {
  watch(listener_.get());
  if (run.settings().pcap) capture_.emplace(run.directory());

  // Now, since news of a peer's death comes this way, perhaps when no descriptor is left.
  std::array<int, 2> ends{};
  checked(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends.data()),
          "opening a socket to ourselves");
  Fd near(ends[0]);
  own_wakeups_.reset(ends[1]);
  watch(own_wakeups_.get());
  add_channel(self(), Channel::Role::kSelf, std::move(near), Channel::make_memory());
}

FABRIC_RARE Peer& Link::peer(ProcessId id) {
  if (const auto known = peers_.find(id); known != peers_.end()) return known->second;
  return peers_.try_emplace(id, id, timers_, [this, id] { resume(peer(id)); }).first->second;
}

void Link::watch(int socket) {
  epoll_event interest{.events = EPOLLIN, .data = {.fd = socket}};
  checked(::epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, socket, &interest), "watching a peer");
}

FABRIC_RARE bool Link::open_channel(Peer& peer) noexcept try {
  if (peer.id().slot < kFirstSlot || peer.id().slot > kLastSlot) return false;
  // One try in a turn, however many packets it has for a dead process.
  if (std::exchange(peer.tried_in_, turn_) == turn_) return false;
  Fd socket = connect_to(registry_.directory(), registry_.socket_name(peer.id()));
  if (!socket) return false;
  const Fd memory = Channel::make_memory();
  if (!send_greeting(socket.get(), self(), memory.get())) return false;
  watch(socket.get());
  add_channel(peer.id(), Channel::Role::kCaller, std::move(socket), memory);
  return true;
} catch (const std::exception& error) {
  complain(error);
  return false;
}

void Link::add_channel(ProcessId id, Channel::Role role, Fd socket, const Fd& memory) {
  Channel& channel =
      *channels_.emplace_back(std::make_shared<Channel>(id, role, std::move(socket), memory));
  if (id != self()) run_.board().note_link_used();
  set_asleep(asleep_);
  publish_channels();
  Peer& other = peer(id);
  if (other.channel_ != nullptr) return;
  other.channel_ = &channel;
  other.large_packets_ = 0;
  other.crashes_ = run_.board().node(id.node).crashes;
}

// Either an onlooker finds the new copy, or it is counted here.
void Link::publish_channels() {
  published_ = &copies_.emplace_back(channels_);
  if (onlookers_ == 0) copies_.erase(copies_.begin(), std::prev(copies_.end()));
}

bool Link::accept_callers() {
  // A greeting's memory is lost if it arrives when no descriptor is free, so one is kept back.
  Fd spare(static_cast<int>(::syscall(SYS_fcntl, epoll_.get(), F_DUPFD_CLOEXEC, 0)));
  if (!spare) return false;
  while (Fd socket = accept_from(listener_.get())) {
    watch(socket.get());
    ungreeted_.push_back(std::move(socket));
  }
  const bool all_accepted = errno != EMFILE && errno != ENFILE;
  spare.reset();

  std::erase_if(ungreeted_, [&](Fd& socket) {
    const std::optional<Greeting> greeting = receive_greeting(socket.get());
    if (!greeting) return false;
    const ProcessId caller = greeting->caller;
    if (greeting->memory && caller.node >= 1 && caller.node <= run_.settings().nodes) {
      add_channel(caller, Channel::Role::kCalled, std::move(socket), greeting->memory);
    } else {
      ::epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, socket.get(), nullptr);
    }
    return true;
  });
  return all_accepted;
}

bool Link::serve() {
  std::array<epoll_event, 64> events;
  const long count = ::syscall(SYS_epoll_pwait, unseen(epoll_.get()), events.data(), events.size(),
                               0, nullptr, 0L);
  bool called = false;
  std::vector<ProcessId> dead;
  for (const epoll_event& event : std::span(events.data(), std::max(0L, count))) {
    const int socket = event.data.fd;
    const auto channel = std::ranges::find(channels_, socket, &Channel::socket);
    if (socket == own_wakeups_.get()) {
      drain_wakeups(socket);
    } else if (channel == channels_.end()) {
      called = true;
    } else if (!drain_wakeups(socket) || (*channel)->reader().corrupt()) {
      dead.push_back((*channel)->peer());
    }
  }
  // A dying peer may have opened a second channel that holds its last words.
  const bool answered = (!called && dead.empty()) || accept_callers();
  for (const ProcessId id : dead) bury(id);
  return answered || !called;
}

void Link::bury(ProcessId id) {
  // A new process may have the slot already, so only channels that have hung up are closed.
  Channels closed;
  for (std::size_t i = 0; i < channels_.size();) {
    Channel& channel = *channels_[i];
    if (channel.peer() != id || (!has_hung_up(channel.socket()) && !channel.reader().corrupt())) {
      ++i;
      continue;
    }
    drain(channel, RingMemory::kSize / kLine);
    ::epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, channel.socket(), nullptr);
    channel.abandon();
    closed.push_back(std::move(channels_[i]));
    channels_.erase(channels_.begin() + static_cast<std::ptrdiff_t>(i));
  }
  publish_channels();
  Peer& other = peer(id);
  if (std::ranges::find(closed, other.channel_, &std::shared_ptr<Channel>::get) == closed.end())
    return;
  other.channel_ = nullptr;
  other.pacer_.stop();
  inbox_.take_death(id, run_.board().node(id.node).crashes != other.crashes_);
  resume(other);
}

void Link::abandon() {
  for (const auto& channel : channels_) channel->abandon();
  ungreeted_.clear();
  capture_.reset();
  own_wakeups_.reset();
  listener_.reset();
  epoll_.reset();
  registry_.abandon();
}

}  // namespace fabric::link
