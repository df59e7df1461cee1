// One rank of a job that sums arrays with Gloo's ibverbs transport, and checks the sums.
//
//   allreduce RANK RANKS FOLDER    the ranks find each other through files in the folder
#include <gloo/allreduce_ring.h>
#include <gloo/rendezvous/context.h>
#include <gloo/rendezvous/file_store.h>
#include <gloo/transport/ibverbs/device.h>

#include <algorithm>
#include <cstdio>
#include <vector>

namespace {

// Gloo's algorithms return with their last send under way, and abort if they are destroyed before
// it completes. Sends complete in order, so this waits for one more to each peer. A rank then stays
// until all have got that far, since it may have to acknowledge a send again.
void finish(gloo::Context& context, gloo::rendezvous::Store& store) {
  const int slot = context.nextSlot();
  std::vector<std::unique_ptr<gloo::transport::Buffer>> sends;
  std::vector<std::unique_ptr<gloo::transport::Buffer>> receives;
  std::vector<int> words(2 * context.size);
  std::vector<std::string> others;
  for (int peer = 0; peer < context.size; ++peer) {
    if (peer == context.rank) continue;
    auto& pair = context.getPair(peer);
    sends.push_back(pair->createSendBuffer(slot, &words[2 * peer], sizeof(int)));
    receives.push_back(pair->createRecvBuffer(slot, &words[2 * peer + 1], sizeof(int)));
    others.push_back("done-" + std::to_string(peer));
  }
  for (const auto& buffer : sends) buffer->send();
  for (const auto& buffer : sends) buffer->waitSend();
  for (const auto& buffer : receives) buffer->waitRecv();
  store.set("done-" + std::to_string(context.rank), {'1'});
  store.wait(others);
}

}  // namespace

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
  finish(*context, store);
  std::printf("rank %d: all %d sums are right\n", rank, kRounds);
} catch (const std::exception& error) {
  std::fprintf(stderr, "allreduce: %s\n", error.what());
  return 1;
}
