// usage: blunders CASE [ROUNDS]
// Makes one mistake between node 1 and a copy of itself on node 2, and exits with 1 once it has
// been told of it. A case on timing exits with 1 if it sees wrong data in any round, and otherwise
// with 0.
#include <arpa/inet.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>

#include "bench.h"

namespace {

using namespace verbs_suite;

constexpr Terms kBrief{.timeout = 8, .retry_count = 2, .rnr_retry = 2};
constexpr std::uint32_t kLength = 3000;

struct Card {
  std::uint32_t qp;
  PortAddress port;
  std::uint64_t address;
  std::uint32_t key;
};

class Side : public Bench {
 public:
  Side(int socket, bool is_target, int round_count)
      : target(is_target),
        rounds(round_count),
        own(end({.depth = 7, .cq_size = 3})),
        socket_(socket) {
    peer = exchange(card_of(own));
  }

  template <typename Plain>
  Plain exchange(Plain value) const {
    must(send(socket_, &value, sizeof value, MSG_NOSIGNAL) == sizeof value ? 0 : EPIPE, "send");
    must(recv(socket_, &value, sizeof value, 0) == sizeof value ? 0 : EPIPE, "recv");
    return value;
  }
  void meet() const { exchange('m'); }
  Card card_of(const Region& region) const {
    return {own.qp->qp_num, port_address(), region.address(), region.mr->rkey};
  }

  void join(const Terms& terms = kBrief) const {
    connect(own, peer.qp, terms, IBV_QPS_RTS, peer.port);
    meet();
  }
  Work write(std::uint32_t length = 64) const {
    return own.work(IBV_WR_RDMA_WRITE, length).at(peer.address, peer.key).id(7);
  }
  // Node 1 posts it, while node 2 waits.
  bool fails(const Work& work) const { return !target && own.run(work) != IBV_WC_SUCCESS; }

  const bool target;
  const int rounds;
  const End own;
  Card peer{};

 private:
  int socket_;
};

bool dead_key(Side& side) {
  side.join();
  const Region gone = side.region();
  const Card card = side.exchange(side.card_of(gone));
  side.own.receive();
  must(side.destroy(gone.mr), "ibv_dereg_mr");
  side.meet();
  if (!side.target) {
    side.own.post(side.write().at(card.address, card.key));
    side.own.post(side.write().id(8));
    for (int i = 0; i < 2; ++i) side.own.sent();
  } else {
    side.event();
  }
  return side.own.received().status != IBV_WC_SUCCESS;
}

bool wrong_psn(Side& side) {
  side.connect(side.own, side.peer.qp, kBrief, IBV_QPS_RTR, side.peer.port);
  ibv_qp_attr change = side.attributes(IBV_QPS_RTS, side.peer.qp, kBrief);
  change.sq_psn = 0x1234;
  must(
      ibv_modify_qp(side.own.qp, &change, static_cast<int>(required_mask(IBV_QPT_RC, IBV_QPS_RTS))),
      "RTS");
  side.meet();
  return side.fails(side.write());
}

bool full_queue(Side& side) {
  side.join({});
  if (side.target) return false;
  while (side.own.try_post(side.write().flags(0)) == 0) continue;
  for (int i = 0; i < 100'000; ++i) side.own.try_post(side.write());
  return true;
}

bool overrun(Side& side) {
  side.join();
  for (int i = 0; i < 5; ++i) side.own.receive();
  side.meet();
  if (!side.target) side.own.run(side.own.work());
  if (side.target) side.own.received();
  side.meet();
  for (int i = 0; i < 4 && !side.target; ++i) side.own.run(side.own.work());
  return side.target && side.event();
}

bool makes_qp(Side& side, std::uint32_t depth, std::uint32_t inline_bytes) {
  ibv_qp_init_attr wanted{.send_cq = side.own.send_cq,
                          .recv_cq = side.own.send_cq,
                          .cap = {depth, 1, 1, 1, inline_bytes},
                          .qp_type = IBV_QPT_RC};
  ibv_qp* qp = ibv_create_qp(side.pd, &wanted);
  return qp != nullptr && ibv_destroy_qp(qp) == 0;
}

bool probes(Side& side) {
  for (std::uint32_t bytes = 8192; !makes_qp(side, 1, bytes);) bytes /= 2;
  return false;
}

// Gives whether `round` said so in any round, on either node.
bool ever(Side& side, const std::function<bool(std::uint8_t)>& round) {
  side.join({});
  for (int i = 1; i <= side.rounds; ++i) {
    const auto mark = static_cast<std::uint8_t>(i);
    std::ranges::fill(side.own.bytes, side.target ? 0 : mark);
    side.meet();
    const bool wrong = round(mark);
    if (side.exchange(wrong) || wrong) return true;
  }
  return false;
}

bool differs(const Region& region, std::uint32_t length, std::uint8_t mark) {
  return !std::ranges::all_of(region.copy(length), [&](std::uint8_t byte) { return byte == mark; });
}

void await_byte(const Region& region, std::uint32_t offset, std::uint8_t mark) {
  const auto arrived = [&] { return std::atomic_ref(region.bytes[offset]).load() == mark; };
  must(comes_true(arrived) ? 0 : ETIMEDOUT, "waiting for a byte");
}

bool reuses_buffer(Side& side, bool waits, unsigned flags) {
  return ever(side, [&](std::uint8_t mark) {
    if (side.target) {
      side.own.receive();
      side.meet();
      side.own.received();
      return differs(side.own, 64, mark);
    }
    side.meet();
    side.own.post(side.own.work().flags(IBV_SEND_SIGNALED | flags));
    if (waits) side.own.sent();
    std::ranges::fill(side.own.bytes, 0);
    if (!waits) side.own.sent();
    return false;
  });
}

bool polls_last_byte(Side& side, ibv_wr_opcode opcode, bool awaits_completion) {
  return ever(side, [&](std::uint8_t mark) {
    const bool receives = side.target && opcode != IBV_WR_RDMA_WRITE;
    if (receives) side.own.receive();
    side.meet();
    if (!side.target)
      return side.own.run(side.own.work(opcode, kLength).at(side.peer.address, side.peer.key)) != 0;
    if (awaits_completion) side.own.received();
    await_byte(side.own, kLength - 1, mark);
    const bool wrong = differs(side.own, kLength, mark);
    if (receives && !awaits_completion) side.own.received();
    return wrong;
  });
}

bool polls_flag(Side& side, unsigned data_access, unsigned flag_access) {
  const Region data = side.region(kFullAccess | data_access);
  const Region flag = side.region(kFullAccess | flag_access);
  flag.word() = 0;
  const Card their_data = side.exchange(side.card_of(data));
  const Card their_flag = side.exchange(side.card_of(flag));
  return ever(side, [&](std::uint8_t mark) {
    if (side.target) return await_byte(flag, 7, mark), differs(data, kLength, mark);
    side.own.post(side.write(kLength).at(their_data.address, their_data.key).flags(0));
    return side.own.run(side.write(8).at(their_flag.address, their_flag.key)) != 0;
  });
}

// The target is told by the socket, once the write has completed.
bool tells_aside(Side& side, bool reads_back) {
  return ever(side, [&](std::uint8_t mark) {
    if (!side.target) side.own.run(side.write(kLength));
    if (!side.target && reads_back)
      side.own.run(side.own.work(IBV_WR_RDMA_READ, 1).at(side.peer.address, side.peer.key));
    side.meet();
    return side.target && differs(side.own, kLength, mark);
  });
}

// The second write waits behind the first, which is late.
bool destroys_target(Side& side) {
  side.join();
  if (!side.target) {
    side.own.post(side.write());
    side.own.post(side.write());
    side.own.sent();
  }
  side.meet();
  if (side.target) must(side.destroy(side.own.qp), "ibv_destroy_qp");
  return !side.target && side.own.sent().status == IBV_WC_RETRY_EXC_ERR;
}

constexpr unsigned kRelaxed = IBV_ACCESS_RELAXED_ORDERING;

// clang-format off
const std::map<std::string, bool (*)(Side&)> kCases{
    {"dead-key", dead_key},
    {"own-key", [](Side& s) {
       if (!s.target) s.peer.key = s.region().mr->lkey;
       return s.join(), s.fails(s.write()); }},
    {"own-buffer", [](Side& s) { return s.join(), s.fails(s.write().at(s.own)); }},
    {"swapped-key", [](Side& s) { return s.join(), s.fails(s.write().at(s.peer.address, htonl(s.peer.key))); }},
    {"range", [](Side& s) { return s.join(), s.fails(s.write().at(s.peer.address + kRegionSize - 56, s.peer.key)); }},
    {"right", [](Side& s) {
       s.peer = s.exchange(s.card_of(s.region(IBV_ACCESS_REMOTE_READ)));
       return s.join(), s.fails(s.write()); }},
    {"short-receive", [](Side& s) {
       s.join(), s.own.receive(3, 2000), s.meet();
       return s.fails(s.own.work(IBV_WR_SEND, kLength)); }},
    {"no-receive", [](Side& s) { return s.join(), s.fails(s.own.work()); }},
    {"no-receive-ever", [](Side& s) { return s.join({}), s.fails(s.own.work()); }},
    {"write", [](Side& s) { return s.join(), s.fails(s.write()); }},
    {"senders-qp", [](Side& s) { return s.peer.qp += s.target ? 0 : 5, s.join(), s.fails(s.write()); }},
    {"targets-qp", [](Side& s) { return s.peer.qp += s.target ? 5 : 0, s.join(), s.fails(s.write()); }},
    {"psn", wrong_psn},
    {"gid", [](Side& s) {
       if (s.target) s.peer.port = s.port_address();
       return s.join(), s.fails(s.write()); }},
    {"mtu", [](Side& s) { return s.join({.mtu = s.target ? IBV_MTU_512 : IBV_MTU_1024}), s.fails(s.write(kLength)); }},
    {"closed", [](Side& s) {
       s.join();
       if (s.target) s.own.move_to(IBV_QPS_ERR);
       return s.meet(), s.fails(s.write()); }},
    {"full-queue", full_queue},
    {"inline", [](Side& s) { return s.join(), !s.target && s.own.try_post(s.write(100).flags(IBV_SEND_INLINE)) != 0; }},
    {"state", [](Side& s) { return !s.target && s.own.try_post(s.write()) != 0; }},
    {"overrun", overrun},
    {"probes", probes},
    {"limit", [](Side& s) { return !s.target && !probes(s) && !makes_qp(s, 1'000'000, 0); }},

    {"reuses-early", [](Side& s) { return reuses_buffer(s, false, 0); }},
    {"reuses-inline", [](Side& s) { return reuses_buffer(s, false, IBV_SEND_INLINE); }},
    {"reuses-later", [](Side& s) { return reuses_buffer(s, true, 0); }},
    {"polls-write", [](Side& s) { return polls_last_byte(s, IBV_WR_RDMA_WRITE, false); }},
    {"polls-receive", [](Side& s) { return polls_last_byte(s, IBV_WR_SEND, false); }},
    {"awaits-immediate", [](Side& s) { return polls_last_byte(s, IBV_WR_RDMA_WRITE_WITH_IMM, true); }},
    {"strict-flag", [](Side& s) { return polls_flag(s, kRelaxed, 0); }},
    {"relaxed-flag", [](Side& s) { return polls_flag(s, kRelaxed, kRelaxed); }},
    {"tells-aside", [](Side& s) { return tells_aside(s, false); }},
    {"destroys-target", destroys_target},
    {"reads-back", [](Side& s) { return tells_aside(s, true); }},
};
// clang-format on

// Gives our end of a socket whose other end is the copy's standard input.
int start_target(std::vector<const char*> arguments) {
  std::array<int, 2> ends{};
  must(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()), "socketpair");
  arguments.insert(arguments.begin(), {"fabric-sim", "on", "2", "--"});
  arguments.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
  must(posix_spawnp(nullptr, arguments[0], &actions, nullptr, const_cast<char**>(arguments.data()),
                    environ),
       "starting the target");
  close(ends[1]);
  return ends[0];
}

}  // namespace

int main(int argc, char** argv) try {
  const auto run = kCases.at(argc > 1 ? argv[1] : "");
  const char* node = std::getenv("FABRIC_NODE");
  const bool target = node != nullptr && std::string(node) == "2";
  bool wrong = false;
  {
    Side side(target ? STDIN_FILENO : start_target({argv, argv + argc}), target,
              argc > 2 ? std::stoi(argv[2]) : 1);
    wrong = run(side);
    wrong |= side.exchange(wrong);
  }
  if (!target) wait(nullptr);
  return wrong && !target ? 1 : 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "blunders: %s\n", error.what());
  return 2;
}
