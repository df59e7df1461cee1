// Whatever a corrupt peer could put in a ring. Two QPs, or two connection managers, do real work,
// and the input says which of their packets are lost, repeated, altered or made up.
#include <cstdlib>

#include "base/fuzz_choices.h"
#include "device/cm/test_node.h"
#include "device/transport/test_bench.h"

namespace fabric::engine {
namespace {

enum class Move : std::uint8_t { kCarry, kAlter, kRepeat, kLose, kInvent, kWait, kWork, kCount };

Move next_move(Choices& choices) { return Move{choices.below(wire::raw(Move::kCount))}; }

class Transfers {
 public:
  explicit Transfers(Choices& choices)
      : choices_(choices),
        service_(choices.one_of({wire::Service::kRc, wire::Service::kUc, wire::Service::kUd})),
        bench_(transport::Bench::kUsual, {}, service_) {
    bench_.a.room = bench_.b.room = 8;
  }

  void step() {
    transport::End& from = choices_.below(2) == 0 ? bench_.a : bench_.b;
    const Move move = next_move(choices_);
    if (move == Move::kWork) return post(from);
    if (move == Move::kInvent)
      return inject(bench_.other(from), choices_.bytes(choices_.any()), {});
    if (move == Move::kWait) bench_.clock.advance();
    if (move == Move::kWait || from.outbox.empty()) return;

    const transport::Flight flight =
        move == Move::kRepeat ? from.outbox.front() : bench_.take(from);
    if (move == Move::kLose || flight.only_news_of_loss) return bench_.lose(from, flight);
    std::vector<std::byte> packet(wire::encoded_size(flight.header));
    wire::encode(flight.header, packet.data());
    packet.insert(packet.end(), flight.payload.begin(), flight.payload.end());
    if (move == Move::kAlter) choices_.alter(packet);
    inject(bench_.other(from), packet, flight.round);
  }

  // Whatever arrived, each request completes once.
  void finish() {
    std::size_t completed = 0;
    for (transport::End* end : {&bench_.a, &bench_.b}) {
      end->qp.modify({.qp_state = IBV_QPS_ERR}, IBV_QP_STATE);
    }
    while (bench_.clock.advance()) continue;
    for (const transport::End* end : {&bench_.a, &bench_.b}) {
      completed += end->sent.size() + end->received.size();
    }
    if (completed != posted_) std::abort();
  }

 private:
  void post(transport::End& end) {
    using enum transport::Operation;
    const std::uint32_t length = 4U * choices_.any();
    const std::uint32_t offset = choices_.one_of({0U, 4U, transport::End::kSize - 512});
    ++posted_;
    if (choices_.below(3) == 0) return end.post_receive(offset, length);
    end.post(choices_.one_of({kWrite, kWriteImmediate, kSend, kSendImmediate, kRead, kCompareSwap,
                              kFetchAdd, kLocalInvalidate, kSendInvalidate, kAtomicWrite}),
             offset, length);
  }

  void inject(transport::End& to, wire::Bytes bytes, transport::Round round) {
    wire::Packet packet;
    if (!wire::decode(bytes, packet)) return;
    if (service_ == wire::Service::kUd) {
      to.qp.receive_datagram(packet, {});
    } else {
      to.qp.receive(packet, round);
    }
    to.qp.resume();
  }

  Choices& choices_;
  const wire::Service service_;
  transport::Bench bench_;
  std::size_t posted_ = 0;
};

class Handshakes {
 public:
  explicit Handshakes(Choices& choices) : choices_(choices) {}

  void step() {
    cm::Node& from = choices_.below(2) == 0 ? a_ : b_;
    cm::Node& to = &from == &a_ ? b_ : a_;
    const Move move = next_move(choices_);
    if (move == Move::kWork) return act(from, to);
    if (move == Move::kInvent) return inject(from, to, choices_.bytes(wire::kMadSize));
    if (move == Move::kWait) clock_.advance();
    if (move == Move::kWait || from.outbox.empty()) return;

    const auto [message, lost] = from.outbox.front();
    if (move != Move::kRepeat) from.outbox.pop_front();
    if (move == Move::kLose || lost) {
      cm::Connection* waiting =
          lost ? to.manager.find(message.remote_id) : from.manager.find(message.local_id);
      if (waiting != nullptr) waiting->note_loss();
      return;
    }
    const wire::Mad mad = wire::encode(message);
    std::vector<std::byte> packet(mad.begin(), mad.end());
    if (move == Move::kAlter) choices_.alter(packet);
    inject(from, to, packet);
  }

  // Nothing outlives its connection.
  void finish() {
    for (cm::Node* node : {&a_, &b_}) node->connections.clear();
    if (clock_.earliest() || !a_.manager.connections().empty() ||
        !b_.manager.connections().empty()) {
      std::abort();
    }
  }

 private:
  void act(cm::Node& node, const cm::Node& peer) {
    using enum cm::Admission;
    const wire::QpNumber qp{choices_.below(3)};
    const unsigned action = choices_.below(8);
    if (action == 0 || node.connections.empty()) {
      const wire::CmMessage request{
          .kind = choices_.one_of({wire::CmKind::kReq, wire::CmKind::kSidrReq}), .qp = qp};
      node.connections.push_back(std::make_unique<cm::Connection>(
          node.manager, cm::Route{node.gid, peer.gid}, request, node));
      return;
    }
    const auto chosen =
        node.connections.begin() + choices_.below(static_cast<unsigned>(node.connections.size()));
    cm::Connection& connection = **chosen;
    switch (action) {
      case 1: connection.reply({.qp = qp}); break;
      case 2: connection.confirm(); break;
      case 3: connection.reject({}); break;
      case 4: connection.disconnect(); break;
      case 5: node.connections.erase(chosen); break;
      case 6: node.admission = choices_.one_of({kListening, kBacklogFull, kNoListener}); break;
      default:
        if (const auto farewell = connection.farewell()) connection.receive(*farewell);
    }
  }

  static void inject(const cm::Node& from, cm::Node& to, wire::Bytes mad) {
    const std::optional<wire::CmMessage> message = wire::decode_cm(mad);
    if (!message) return;
    wire::IpCmHeader::load(*message);
    to.manager.receive({to.gid, from.gid}, *message);
  }

  Choices& choices_;
  VirtualClock clock_;
  cm::Node a_{clock_, 1};
  cm::Node b_{clock_, 2};
};

template <typename Exchange>
void play(Choices& choices) {
  Exchange exchange(choices);
  while (choices.remain()) exchange.step();
  exchange.finish();
}

}  // namespace
}  // namespace fabric::engine

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace fabric::engine;
  fabric::Choices choices({data, size});
  if (choices.below(2) == 0) {
    play<Transfers>(choices);
  } else {
    play<Handshakes>(choices);
  }
  return 0;
}
