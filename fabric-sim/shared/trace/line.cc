#include "shared/trace/line.h"

#include <charconv>
#include <type_traits>

#include "shared/trace/fields.h"
#include "shared/trace/stack.h"

namespace fabric::trace {
std::size_t character_length(std::string_view text) {
  const auto byte = [&](std::size_t i) {
    return i < text.size() ? static_cast<unsigned char>(text[i]) : 0;
  };
  const int lead = byte(0);
  if (lead < 0x80) return 1;
  if (lead < 0xc2 || lead > 0xf4) return 0;
  // The second byte rules out overlong forms, surrogates, and what lies beyond U+10FFFF.
  const int lowest = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
  const int highest = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
  if (byte(1) < lowest || byte(1) > highest) return 0;
  const std::size_t length = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
  for (std::size_t i = 2; i < length; ++i) {
    if ((byte(i) & 0xc0) != 0x80) return 0;
  }
  return length;
}

void Line::put(std::string_view bytes) {
  size_ += bytes.copy(bytes_.data() + size_, kCapacity - size_);
}

template <typename Number>
void Line::put_number(Number number) {
  size_ =
      std::to_chars(bytes_.data() + size_, bytes_.data() + kCapacity, number).ptr - bytes_.data();
}

void Line::put_string(std::string_view text, std::size_t longest) {
  constexpr std::string_view kHex = "0123456789abcdef";
  put("\"");
  const std::size_t limit = size_ + longest;
  while (!text.empty() && size_ < limit) {
    const std::size_t length = character_length(text);
    const auto byte = static_cast<unsigned char>(text.front());
    if (length == 0) {
      put("\\ufffd");
    } else if (byte < 0x20) {
      put("\\u00");
      put(kHex.substr(byte >> 4, 1));
      put(kHex.substr(byte & 0xf, 1));
    } else {
      if (byte == '"' || byte == '\\') put("\\");
      put(text.substr(0, length));
    }
    text.remove_prefix(length == 0 ? 1 : length);
  }
  put(text.empty() ? "\"" : "...\"");
}

Line::Line(const Record& record) {
  put("{\"time\":");
  put_number(record.time.count());
  put(",\"kind\":");
  put_string(name_of(record.kind));
  for_each_field(record, [this]<typename Value>(std::string_view name, const Value& value) {
    if (value == Value{}) return;
    put(",\"");
    put(name);
    put("\":");
    if constexpr (std::is_same_v<Value, std::string_view>) {
      put_string(value, name == "stack" ? StackText::kCapacity : kLongestText);
    } else if constexpr (std::is_same_v<Value, bool>) {
      put("true");
    } else {
      put_number(value);
    }
  });
  put("}\n");
}

}  // namespace fabric::trace
