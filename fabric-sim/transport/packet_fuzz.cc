// Feeds a QP with work under way whatever packets a corrupt peer could put in a ring.
#include "transport/test_bench.h"
#include "wire/cm_message.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace fabric;
  using transport::Operation;
  wire::Bytes input = std::as_bytes(std::span(data, size));
  if (input.empty()) return 0;
  constexpr std::array kServices = {wire::Service::kRc, wire::Service::kUc, wire::Service::kUd};
  const wire::Service service = kServices[wire::raw(input[0]) % kServices.size()];
  input = input.subspan(1);

  transport::Bench bench(transport::Bench::kUsual, {}, service);
  transport::End& end = bench.a;
  end.room = 8;
  for (const Operation operation : {Operation::kSend, Operation::kRead, Operation::kFetchAdd}) {
    end.post(operation, 0, 600);
    end.post_receive(transport::End::kSize - 300, 300);
  }
  // Each packet follows a byte that gives its size in pairs.
  while (!input.empty()) {
    const wire::Bytes bytes =
        input.subspan(1).first(std::min<std::size_t>(2 * wire::raw(input[0]), input.size() - 1));
    input = input.subspan(1 + bytes.size());
    if (const auto message = wire::decode_cm(bytes)) wire::IpCmHeader::load(*message);
    const std::optional<wire::Packet> packet = wire::decode(bytes);
    if (!packet) {
      bench.clock.advance();
    } else if (service == wire::Service::kUd) {
      end.qp.receive_datagram(*packet, {});
    } else {
      end.qp.receive(*packet, {});
    }
    end.outbox.clear();
    end.qp.resume();
  }
  return 0;
}
