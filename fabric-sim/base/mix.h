// The hash behind every choice that a seed makes.
#pragma once

#include <cstdint>
#include <string_view>

namespace fabric {

// One step of SplitMix64. Saved seeds depend on it, and on the order of what is mixed in.
constexpr std::uint64_t mix(std::uint64_t hash, std::uint64_t word) {
  hash = (hash ^ word) + 0x9e3779b97f4a7c15;
  hash = (hash ^ (hash >> 30)) * 0xbf58476d1ce4e5b9;
  hash = (hash ^ (hash >> 27)) * 0x94d049bb133111eb;
  return hash ^ (hash >> 31);
}

constexpr std::uint64_t mix_text(std::uint64_t hash, std::string_view text) {
  for (const char byte : text) hash = mix(hash, static_cast<unsigned char>(byte));
  return hash;
}

}  // namespace fabric
