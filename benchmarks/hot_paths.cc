// The steps that every packet takes, each alone and on one core.
#include <benchmark/benchmark.h>

#include <cstdlib>
#include <cstring>

#include "base/virtual_clock.h"
#include "device/link/gate.h"
#include "device/link/ring.h"
#include "device/transport/memory.h"
#include "device/wire/packet.h"
#include "shared/board/run.h"
#include "shared/rules/language.h"

namespace fabric {
namespace {

void encode_and_decode(benchmark::State& state) {
  wire::Header header{.opcode = wire::Opcode::kWriteOnly};
  std::array<std::byte, wire::kMaxHeaderSize> bytes{};
  for ([[maybe_unused]] auto round : state) {
    benchmark::DoNotOptimize(header);
    wire::encode(header, bytes.data());
    wire::Packet packet;
    wire::decode(bytes, packet);
    benchmark::DoNotOptimize(packet);
  }
}
BENCHMARK(encode_and_decode);

void cross_a_ring(benchmark::State& state) {
  const auto memory = std::make_unique<link::RingMemory>();
  link::RingWriter writer(*memory);
  link::RingReader reader(*memory);
  std::vector<std::byte> frame(state.range(0));
  for ([[maybe_unused]] auto round : state) {
    benchmark::DoNotOptimize(writer.has_room(frame.size()));
    std::ranges::copy(frame, writer.begin(frame.size()));
    writer.commit(frame.size());
    const wire::Bytes arrived = reader.front();
    std::ranges::copy(arrived, frame.begin());
    reader.pop(arrived);
  }
  state.SetBytesProcessed(state.iterations() * state.range(0));
}
BENCHMARK(cross_a_ring)->Arg(32)->Arg(4120);

void check_a_key(benchmark::State& state) {
  const VirtualClock clock;
  transport::Memory memory(clock, 1);
  std::array<std::byte, 64> bytes{};
  wire::Key key{};
  for (int i = 0; i < state.range(0); ++i)
    key = memory.add_region({}, bytes, 0, IBV_ACCESS_REMOTE_READ);
  for ([[maybe_unused]] auto round : state) {
    benchmark::DoNotOptimize(memory.find_remote({}, key, 8, 8, IBV_ACCESS_REMOTE_READ));
  }
}
BENCHMARK(check_a_key)->Arg(1)->Arg(100'000);

void pass_rules_that_never_match(benchmark::State& state) {
  std::string directory = std::string(P_tmpdir) + "/hot_paths.XXXXXX";
  if (::mkdtemp(directory.data()) == nullptr) return state.SkipWithError("no scratch directory");
  const auto run = board::Run::create(directory, {});
  for (int i = 0; i < state.range(0); ++i) {
    run->add_rule(rules::parse_rule("drop conn=" + std::to_string(i + 2)));
  }
  const rules::Site site{.point = rules::Point::kPacket,
                         .node = 1,
                         .from = 1,
                         .to = 2,
                         .conn = 1,
                         .op = rules::Op::kSend,
                         .message = 1,
                         .packet = 1,
                         .attempt = 1};
  for ([[maybe_unused]] auto round : state) {
    if (link::is_watched(*run, site.point, 1, 2)) benchmark::DoNotOptimize(link::judge(*run, site));
  }
  std::remove(run->trace_path().c_str());
  std::remove((directory + "/board").c_str());
  std::remove(directory.c_str());
}
BENCHMARK(pass_rules_that_never_match)->Arg(0)->Arg(10);

}  // namespace
}  // namespace fabric
