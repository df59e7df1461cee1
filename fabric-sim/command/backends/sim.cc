#include "command/backends/sim.h"

#include <fmt/core.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/error.h"
#include "base/fd.h"
#include "command/launch/installation.h"
#include "command/launch/status.h"
#include "shared/board/run.h"

namespace fabric::backends {
namespace {

class Sim : public Backend {
 public:
  explicit Sim(const launch::Options& options)
      : nodes_(options.nodes),
        remarks_(options.adapter.remarks),
        library_(launch::installed("lib/fabric-sim/libfabric-sim-device.so")) {
    if (!options.pcap.empty() && !options.adapter.description.starts_with("roce")) {
      remarks_.emplace_back("the capture shows the packets as RoCE v2 would carry them");
    }
  }

  std::vector<launch::Node> set_up(const std::string&) override {
    const std::string network = claim_network();
    std::vector<launch::Node> nodes;
    for (int number = 1; number <= nodes_; ++number) {
      nodes.push_back({.number = number,
                       .address = fmt::format("{}.{}", network, number),
                       .device = "rxe0",
                       .preloads = {library_},
                       .emulated = true});
    }
    return nodes;
  }

  std::vector<std::string> finish(const board::Run& run) override {
    bool carried = run.board().link_used();
    for (int node = 1; node <= nodes_; ++node)
      carried |= run.board().node(node).packets_sent() != 0;
    if (!carried)
      remarks_.emplace_back("the fabric carried nothing: no program sent an RDMA packet");
    return remarks_;
  }

 private:
  // "127.A.B", with room above B for a node's other devices. Programs bind TCP ports on these
  // addresses, so two runs must not share them. The claim is an abstract socket name: it has the
  // scope of a network namespace, as the addresses do, and goes when we go. Nothing listens on it.
  std::string claim_network() {
    claim_ = Fd(checked(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), "cannot make a socket"));
    // As text all are equally long, or a program's later allocations would move between exact runs.
    constexpr unsigned kLeast = 100;
    constexpr unsigned kPerOctet = (256 - kLeast) / launch::kMostDevices;
    constexpr unsigned kNetworks = (255 - kLeast) * kPerOctet;
    unsigned first = 0;
    checked(::getrandom(&first, sizeof first, 0), "cannot get a random number");
    for (unsigned step = 0; step < kNetworks; ++step) {
      const unsigned index = (first % kNetworks + step) % kNetworks;
      std::string network = fmt::format("127.{}.{}", kLeast + index / kPerOctet,
                                        kLeast + index % kPerOctet * launch::kMostDevices);
      sockaddr_un name{.sun_family = AF_UNIX};
      ("fabric-sim " + network).copy(name.sun_path + 1, sizeof name.sun_path - 1);
      if (::bind(claim_.get(), reinterpret_cast<sockaddr*>(&name), sizeof name) == 0)
        return network;
      if (errno != EADDRINUSE) throw_errno("cannot claim loopback addresses");
    }
    throw launch::Refusal("other runs have taken all the loopback addresses");
  }

  int nodes_;
  launch::Words remarks_;
  std::string library_;
  Fd claim_;
};

}  // namespace

std::unique_ptr<Backend> make_sim(const launch::Options& options) {
  return std::make_unique<Sim>(options);
}

}  // namespace fabric::backends
