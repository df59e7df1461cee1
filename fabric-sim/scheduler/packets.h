// The framing and the hexadecimal of gdb's remote protocol.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace fabric::scheduler {

// "$payload#checksum"
std::string frame_packet(std::string_view payload);
// Removes the first whole packet from `input`, with whatever came before it, and gives its payload.
std::optional<std::string> take_packet(std::string& input);

std::string to_hex(std::string_view bytes);
std::string to_hex(std::uint64_t number);
std::string from_hex(std::string_view digits);
// Removes a number, and the one character after it. Zero if there is none.
std::uint64_t take_number(std::string_view& text);

}  // namespace fabric::scheduler
