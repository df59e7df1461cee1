#include "shared/trace/plain_line.h"

#include <algorithm>
#include <charconv>
#include <concepts>

#include "shared/trace/fields.h"

namespace fabric::trace {
namespace {

// Each function takes what it names from the front of the line, or returns false.
class Scanner {
 public:
  explicit Scanner(std::string_view line) : rest_(line) {}

  std::string_view rest() const { return rest_; }

  bool literal(std::string_view text) {
    if (!rest_.starts_with(text)) return false;
    rest_.remove_prefix(text.size());
    return true;
  }

  // Takes nothing if another key is next.
  bool key(std::string_view name) {
    Scanner ahead = *this;
    if (!ahead.literal(",\"") || !ahead.literal(name) || !ahead.literal("\":")) return false;
    *this = ahead;
    return true;
  }

  bool value(bool& truth) { return truth = literal("true"); }

  template <std::integral Number>
  bool value(Number& number) {
    if (rest_.starts_with('0') || rest_.starts_with("-0")) return false;  // JSON forbids 007
    const auto [end, error] = std::from_chars(rest_.begin(), rest_.end(), number);
    rest_ = {end, rest_.end()};
    return error == std::errc{};
  }

  bool value(std::string& text) {
    if (!literal("\"")) return false;
    const auto is_plain = [](unsigned char c) {
      return c >= ' ' && c <= '~' && c != '"' && c != '\\';
    };
    text.assign(rest_.begin(), std::ranges::find_if_not(rest_, is_plain));
    rest_.remove_prefix(text.size());
    return literal("\"");
  }

 private:
  std::string_view rest_;
};

}  // namespace

std::optional<Entry> parse_plain_line(std::string_view line) {
  Scanner scan(line);
  Duration::rep time = 0;
  std::string kind;
  bool good =
      scan.literal("{\"time\":") && scan.value(time) && scan.key("kind") && scan.value(kind);
  const auto* known = std::ranges::find(kKindNames, kind);
  if (!good || time < 0 || known == kKindNames.end()) return std::nullopt;

  Entry entry{.kind = static_cast<Kind>(known - kKindNames.begin()), .time = Duration(time)};
  for_each_field(entry, [&](std::string_view name, auto& value) {
    good = good && (!scan.key(name) || scan.value(value));
  });
  if (!good || scan.rest() != "}") return std::nullopt;
  return entry;
}

}  // namespace fabric::trace
