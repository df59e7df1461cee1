// The link's ring, and the handshake by which each end of a channel sleeps and wakes the other.
#include <gtest/gtest.h>

#include <cstring>

#include "base/futex.h"
#include "checker.h"
#include "device/link/channel.h"
#include "device/link/sockets.h"

namespace fabric::link {
namespace {

using Bell = std::atomic<std::uint32_t>;

// What the present execution has in place of a memory file and a socket.
std::array<RingMemory, 2>* present_rings = nullptr;
std::array<Bell, 2>* present_bells = nullptr;
int callers_socket = -1;

// One process, which takes its turns as Link and Progress do when no thread of the program polls.
class Process {
 public:
  Process(Channel::Role role, const Fd& memory, Bell& bell) : bell_(bell) {
    channels_.push_back(
        std::make_shared<Channel>(ProcessId{}, role, Fd(::dup(memory.get())), memory));
  }

  Channel& channel() { return *channels_[0]; }

  // Each line of a frame starts with its size, there where a later lap puts a frame's own.
  void write(std::uint32_t size) {
    std::byte* const frame = channel().begin(size);
    for (const std::uint32_t at : stamps(size)) std::memcpy(frame + at, &size, sizeof size);
    channel().commit(size);
  }

  void send_control(std::uint32_t size) {
    write(size);
    finish_turn();
  }

  void send_data(std::uint32_t size) {
    while (!channel().has_room(size)) {
      channel().want_room();
      finish_turn();
      sleep_until([&] { return !channel().wants_room(); });
    }
    send_control(size);
  }

  void finish_turn() {
    flush();
    while (step()) continue;
  }

  void sleep_until(const std::function<bool()>& done) {
    while (!done()) {
      futex_wait(bell_, rings_heard_);
      rings_heard_ = bell_;
      step();
      fall_asleep();
    }
  }

  void fall_asleep() {
    Channel::set_asleep(channels_, true);
    while (step()) continue;
  }

  std::vector<std::uint32_t> received;

 private:
  static std::vector<std::uint32_t> stamps(std::uint32_t size) {
    std::vector<std::uint32_t> places{0};
    for (std::uint32_t at = kLine - 4; at + 4 <= std::min(size, 256U); at += kLine)
      places.push_back(at);
    return places;
  }

  bool step() {
    bool progressed = false;
    if (RingReader& reader = channel().reader(); !reader.empty()) {
      if (const wire::Bytes frame = reader.front(); !frame.empty()) {
        const auto size = static_cast<std::uint32_t>(frame.size());
        for (const std::uint32_t at : stamps(size)) {
          std::uint32_t stamp = 0;
          std::memcpy(&stamp, &frame[at], sizeof stamp);
          order::require(stamp == size);
        }
        received.push_back(size);
        reader.pop(frame);
        progressed = true;
      }
      order::require(!reader.corrupt());
      channel().note_read();
    }
    progressed |= channel().wants_room() && channel().take_room();
    flush();
    return progressed;
  }

  void flush() {
    if (channel().touched()) Channel::wake_peers(channels_);
  }

  Channel::List channels_;
  Bell& bell_;
  std::uint32_t rings_heard_ = 0;
};

struct TwoProcesses : order::Scenario {
  TwoProcesses() {
    callers_socket = writer.channel().socket();
    order::name(rings[0].bytes, "frames");
    order::name(rings[0].consumed, "consumed");
    order::name(rings[0].reader_asleep, "reader asleep");
    order::name(rings[1].reader_asleep, "writer asleep");
    order::name(rings[0].writer_wants_room, "wants room");
    order::name(bells, "socket");
    writer.fall_asleep();
  }

  void read_all(const std::vector<std::uint32_t>& sizes) {
    reader.fall_asleep();
    reader.sleep_until([&] { return reader.received.size() >= sizes.size(); });
    order::require(reader.received == sizes);
  }

  static const Fd& memory() {
    static const Fd file = Channel::make_memory();
    return file;
  }

  std::array<RingMemory, 2>& rings = *(present_rings = &order::shared<std::array<RingMemory, 2>>());
  std::array<Bell, 2>& bells = *(present_bells = &order::shared<std::array<Bell, 2>>());
  Process writer{Channel::Role::kCaller, memory(), bells[0]};
  Process reader{Channel::Role::kCalled, memory(), bells[1]};
};

// One frame nearly fills the ring. The writer waits for room, and then writes over that frame.
struct FullRing : TwoProcesses {
  FullRing() { writer.send_control(60'000); }

  void run(int thread) override {
    if (thread == 1) read_all({60'000, 8000, 20, 100});
    if (thread != 0) return;
    writer.send_data(8000);
    writer.send_control(20);
    writer.send_data(100);
  }
};

// Short frames wait in the backlog, and then take the lines of the large one.
struct Backlog : TwoProcesses {
  Backlog() { writer.send_control(RingMemory::kNarrow - 4); }

  void run(int thread) override {
    if (thread == 1) read_all({RingMemory::kNarrow - 4, 20, 100, 8});
    if (thread != 0) return;
    for (const std::uint32_t size : {20, 100, 8}) writer.send_control(size);
    writer.sleep_until([&] { return !writer.channel().wants_room(); });
  }
};

using order::Weakening;

TEST(Channel, DeliversEveryFrameWholeAndLosesNoWakeUp) {
  EXPECT_SOUND(order::check<FullRing>());
  EXPECT_SOUND(order::check<Backlog>());
}

TEST(Channel, NeedsEachAcquireAndRelease) {
  for (const char* name : {"frames", "consumed"}) {
    for (const Weakening::Kind kind : {Weakening::kLoads, Weakening::kStores})
      EXPECT_EQ(order::check<FullRing>({kind, name}).failure, "DATA RACE") << name << ' ' << kind;
  }
}

TEST(Channel, NeedsEachFence) {
  const std::size_t fences = order::check<FullRing>().fences;
  EXPECT_EQ(fences, 3);
  for (std::size_t fence = 0; fence < fences; ++fence)
    EXPECT_EQ(order::check<FullRing>({Weakening::kFence, "", fence}).failure, "DEADLOCK") << fence;
}

}  // namespace

void send_wakeup(int socket) { futex_advance((*present_bells)[socket == callers_socket], 1); }

}  // namespace fabric::link

// Both ends must have the rings at one address.
fabric::Mapping fabric::Mapping::shared(int, std::size_t size, std::size_t) {
  Mapping mapping;
  mapping.data_ = reinterpret_cast<std::byte*>(link::present_rings);
  mapping.size_ = size;
  return mapping;
}

fabric::Mapping::~Mapping() { data_ = nullptr; }
