// One rank of a job that sums arrays with Gloo's ibverbs transport, and checks the sums.
//
//   allreduce RANK RANKS FOLDER    the ranks find each other through files in the folder
#include <gloo/allreduce_ring.h>
#include <gloo/rendezvous/context.h>
#include <gloo/rendezvous/file_store.h>
#include <gloo/transport/ibverbs/device.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <vector>

int main(int argc, char** argv) try {
  constexpr int kRounds = 10;
  constexpr int kNumbers = 4096;
  if (argc != 4) throw std::invalid_argument("usage: allreduce RANK RANKS FOLDER");
  const int rank = std::stoi(argv[1]);
  const int ranks = std::stoi(argv[2]);

  // The first device, its first port, and the GID of its IPv4 address.
  auto device = gloo::transport::ibverbs::CreateDevice({"", 1, 1});
  gloo::rendezvous::FileStore store(argv[3]);
  const auto context = std::make_shared<gloo::rendezvous::Context>(rank, ranks);
  context->connectFullMesh(store, device);

  std::vector<int> numbers(kNumbers);
  gloo::AllreduceRing<int> allreduce(context, {numbers.data()}, kNumbers);
  for (int round = 1; round <= kRounds; ++round) {
    std::fill(numbers.begin(), numbers.end(), round * (rank + 1));
    allreduce.run();
    if (std::count(numbers.begin(), numbers.end(), round * ranks * (ranks + 1) / 2) != kNumbers) {
      throw std::runtime_error("a sum is wrong");
    }
  }
  std::printf("rank %d: all %d sums are right\n", rank, kRounds);
  std::fflush(stdout);

  // A rank stays until all have finished, since it may have to send something again.
  store.set("done-" + std::to_string(rank), {'1'});
  for (int peer = 0; peer < ranks; ++peer) store.wait({"done-" + std::to_string(peer)});
  // Gloo's destructors race with its own thread, and crash now and then.
  std::_Exit(0);
} catch (const std::exception& error) {
  std::fprintf(stderr, "allreduce: %s\n", error.what());
  return 1;
}
