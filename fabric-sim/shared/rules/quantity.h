// Numbers and their units, as people type them. The parsers throw std::invalid_argument.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/clock.h"

namespace fabric::rules {

// Whether the text begins with a digit.
inline bool is_numeric(std::string_view text) { return text.find_first_of("0123456789") == 0; }

std::uint64_t parse_number(std::string_view text, std::uint64_t least, std::uint64_t most);

// 250us, 1.5s, 2m; at most 1000 hours.
Duration parse_duration(std::string_view text);
std::string format_duration(Duration duration);

// 4096, 64K, 64KiB, 1G: powers of 1024.
std::uint64_t parse_size(std::string_view text);
std::string format_size(std::uint64_t bytes);

// 100mbit, 1gbit, 10MB/s: powers of 1000. In bits per second.
std::uint64_t parse_bandwidth(std::string_view text);
std::string format_bandwidth(std::uint64_t bits_per_second);

// 2%, 0.01%. In billionths.
std::uint32_t parse_rate(std::string_view text);
std::string format_rate(std::uint32_t billionths);

}  // namespace fabric::rules
