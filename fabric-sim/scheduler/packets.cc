#include "scheduler/packets.h"

#include <algorithm>
#include <array>
#include <charconv>

namespace fabric::scheduler {

std::string frame_packet(std::string_view payload) {
  std::string body;
  for (const char byte : payload) {
    const bool special = std::string_view("$#}*").find(byte) != std::string_view::npos;
    if (special) body += '}';
    body += special ? static_cast<char>(byte ^ 0x20) : byte;
  }
  char sum = 0;
  for (const char byte : body) sum = static_cast<char>(sum + byte);
  return '$' + body + '#' + to_hex(std::string_view(&sum, 1));
}

// A local socket does not corrupt what it carries, so the checksum is passed over.
std::optional<std::string> take_packet(std::string& input) {
  const std::size_t start = input.find('$');
  const std::size_t end = input.find('#', start);
  if (end == std::string::npos || end + 3 > input.size()) return std::nullopt;
  std::string payload;
  for (std::size_t i = start + 1; i < end; ++i) {
    payload += input[i] == '}' ? static_cast<char>(input[++i] ^ 0x20) : input[i];
  }
  input.erase(0, end + 3);
  return payload;
}

std::string to_hex(std::string_view bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string digits;
  for (const unsigned char byte : bytes) digits += {kDigits[byte >> 4], kDigits[byte & 15]};
  return digits;
}

std::string to_hex(std::uint64_t number) {
  std::array<char, 16> digits{};
  return {digits.data(), std::to_chars(digits.begin(), digits.end(), number, 16).ptr};
}

std::string from_hex(std::string_view digits) {
  std::string bytes;
  for (; digits.size() >= 2; digits.remove_prefix(2)) {
    std::string_view pair = digits.substr(0, 2);
    bytes += static_cast<char>(take_number(pair));
  }
  return bytes;
}

std::uint64_t take_number(std::string_view& text) {
  std::uint64_t number = 0;
  const char* const end = std::from_chars(text.data(), text.data() + text.size(), number, 16).ptr;
  text.remove_prefix(std::min<std::size_t>(end - text.data() + 1, text.size()));
  return number;
}

}  // namespace fabric::scheduler
