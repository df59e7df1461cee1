// A finding on its way into the trace.
#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "interposer/check/stacks.h"
#include "shared/trace/misuse.h"

namespace fabric::interposer::check {

using trace::Misuse;

struct Place {
  std::string_view what;  // empty if there is no such place
  const CallStack* stack = nullptr;
};

struct Charge {
  Misuse misuse;
  bool certain = false;
  std::array<Place, 4> places;  // the one most at fault comes first
  std::uint32_t conn = 0;

  // The same for the same misuse at the same places.
  std::uint64_t key() const {
    auto sum = static_cast<std::uint64_t>(misuse) * 2 + (certain ? 1 : 0);
    for (const Place& place : places) {
      sum = (sum + 1) * 0x9e3779b97f4a7c15 + reinterpret_cast<std::uintptr_t>(place.stack);
    }
    return sum;
  }
};

struct Finding : Charge {
  std::string message;

  // If the places after the first are in a peer's process: its node, and their stacks.
  std::uint32_t peer_node = 0;
  std::array<std::string, 3> peer_stacks;

  std::size_t request = 0;    // in a list that is being posted, the one that it is about
  bool even_refused = false;  // it stands though that one is not accepted
};

void write_to_trace(const Finding& finding);

// "1 byte at 0x7f10"
std::string bytes_in_words(std::uint64_t address, std::uint64_t size);

}  // namespace fabric::interposer::check
