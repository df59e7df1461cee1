#include "interposer/check/report.h"

#include <charconv>

#include "interposer/process.h"

namespace fabric::interposer::check {

void write_to_trace(const Finding& finding) {
  static constinit std::atomic<std::uint64_t> serials{0};
  const std::uint64_t serial = ++serials;
  for (std::size_t i = 0; i < finding.places.size(); ++i) {
    const auto& [what, stack] = finding.places[i];
    if (what.empty()) continue;
    const bool at_peer = i != 0 && finding.peer_node != 0;
    run().trace().write({.kind = trace::Kind::kPlace,
                         .name = what,
                         .from = at_peer ? finding.peer_node : run().node(),
                         .object = serial,
                         .stack = at_peer ? finding.peer_stacks[i - 1] : text_of(stack)});
  }
  run().trace().write({.kind = trace::Kind::kFinding,
                       .name = name_of(finding.misuse),
                       .status = finding.certain ? trace::kCertainError : trace::kRisk,
                       .conn = finding.conn,
                       .object = serial,
                       .detail = finding.message});
}

std::string bytes_in_words(std::uint64_t address, std::uint64_t size) {
  std::array<char, 16> hex{};
  char* end = std::to_chars(hex.data(), hex.data() + hex.size(), address, 16).ptr;
  return std::to_string(size) + (size == 1 ? " byte at 0x" : " bytes at 0x") +
         std::string(hex.data(), end);
}

}  // namespace fabric::interposer::check
