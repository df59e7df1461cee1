// The keys of an adapter's description.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "shared/board/adapter.h"

namespace fabric::launch {

// A key whose value is a number, or yes or no.
struct AdapterKey {
  std::string_view name;
  std::uint64_t least;
  std::uint64_t most;  // that sim can do
  void (*set)(board::Adapter&, std::uint64_t);
  bool is_switch = false;
};

std::span<const AdapterKey> adapter_keys();

// Decimal, or hexadecimal after 0x. Throws std::invalid_argument, as the next does.
std::uint64_t parse_attribute(std::string_view text);

// Carries out one word KEY=VALUE.
void set_adapter_key(board::Adapter& adapter, std::string_view word);

// For the key `gids`: `ipv4/v1`, say.
std::string gid_word(board::GidEntry entry);

}  // namespace fabric::launch
