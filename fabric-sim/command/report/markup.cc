#include "command/report/markup.h"

#include "shared/trace/line.h"

namespace fabric::report {
namespace {

// The length of the character that the text begins with; zero if XML does not allow it.
std::size_t allowed_length(std::string_view text) {
  const std::string_view one = text.substr(0, trace::character_length(text));
  const bool control =
      (one < " " && one != "\n" && one != "\t") || (one >= "\x7f" && one < "\u00a0");
  return control || one == "\xef\xbf\xbe" || one == "\xef\xbf\xbf" ? 0 : one.size();
}

}  // namespace

std::string escaped(std::string_view text) {
  std::string safe;
  while (!text.empty()) {
    const std::size_t length = allowed_length(text);
    switch (text[0]) {
      case '&': safe += "&amp;"; break;
      case '<': safe += "&lt;"; break;
      case '>': safe += "&gt;"; break;
      case '"': safe += "&quot;"; break;
      case '\'': safe += "&#39;"; break;
      default: safe += length != 0 ? text.substr(0, length) : "\xef\xbf\xbd";
    }
    text.remove_prefix(length != 0 ? length : 1);
  }
  return safe;
}

}  // namespace fabric::report
