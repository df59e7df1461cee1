// What two processes can do through shared memory with no protocol at all: the limits of the
// machine. On a host with several groups of cores they change as the processes are moved about.
//
//   bare_link latency     one cache line, one way, in microseconds
//   bare_link bandwidth   4 KiB frames copied into a ring and out again, in MiB/s
//   bare_link yield       the latency when each end gives up its core to wait
#include <sched.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <string_view>

#include "base/error.h"
#include "base/fd.h"
#include "base/mapping.h"
#include "device/link/ring.h"
#include "device/wire/pieces.h"

namespace fabric::link {
namespace {

// One process's ends of the two rings.
class End {
 public:
  End(RingMemory& out, RingMemory& in, bool wide, bool yields)
      : writer_(out), reader_(in), yields_(yields) {
    writer_.set_wide(wide);
  }

  void send(std::size_t size) {
    while (!writer_.has_room(size)) continue;
    wire::Pieces(std::span(buffer_).first(size)).gather(writer_.begin(size));
    writer_.commit(size);
  }

  void receive() {
    wire::Bytes frame;
    while ((frame = reader_.front()).empty()) {
      if (yields_) ::sched_yield();
    }
    wire::Pieces(std::span(buffer_).first(frame.size())).scatter(frame.data());
    reader_.pop(frame);
  }

 private:
  RingWriter writer_;
  RingReader reader_;
  bool yields_;
  alignas(kLine) std::array<std::byte, wire::kMaxMtu> buffer_{};
};

double measure(bool bulk, bool yields) {
  constexpr int kRounds = 100'000;
  using Rings = std::array<RingMemory, 2>;
  const Fd memory(checked(::memfd_create("rings", 0), "making the rings"));
  checked(::ftruncate(memory.get(), sizeof(Rings)), "making the rings");
  const Mapping mapping = Mapping::shared(memory.get(), sizeof(Rings));
  auto& [there, back] = mapping.as<Rings>();

  if (checked(::fork(), "starting the peer") == 0) {
    End peer(back, there, bulk, yields);
    for (int round = 1; round <= kRounds; ++round) {
      peer.receive();
      if (!bulk || round == kRounds) peer.send(8);
    }
    ::_exit(0);
  }
  End self(there, back, bulk, yields);
  const Instant start = Clock::now();
  for (int round = 1; round <= kRounds; ++round) {
    self.send(bulk ? wire::kMaxMtu : 8);
    if (!bulk || round == kRounds) self.receive();
  }
  const double seconds = std::chrono::duration<double>(Clock::now() - start).count();
  ::wait(nullptr);
  return bulk ? kRounds * (wire::kMaxMtu / 1048576.0) / seconds : seconds * 1e6 / (2 * kRounds);
}

}  // namespace
}  // namespace fabric::link

int main(int argc, char** argv) try {
  const std::string_view what = argc == 2 ? argv[1] : "";
  if (what != "latency" && what != "bandwidth" && what != "yield") {
    throw std::runtime_error("usage: bare_link latency|bandwidth|yield");
  }
  std::printf("%g\n", fabric::link::measure(what == "bandwidth", what == "yield"));
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "bare_link: %s\n", error.what());
  return 1;
}
