#include "shared/rules/quantity.h"

#include <array>
#include <charconv>
#include <span>
#include <stdexcept>

#include "shared/rules/rule.h"
#include "shared/rules/spelling.h"

namespace fabric::rules {
namespace {

__extension__ using Wide = unsigned __int128;

struct Unit {
  std::string_view suffix;
  std::uint64_t worth;
};

struct Scale {
  std::string_view looks_like;
  std::span<const Unit> units;
  std::uint64_t most;
  std::string_view most_text;
};

constexpr std::uint64_t kMega = 1'000'000;
constexpr std::uint64_t kGiga = 1'000'000'000;

// Of the units that divide a value, the first is used to write it.
// clang-format off
constexpr auto kTimeUnits = std::to_array<Unit>({
    {"h", 3600 * kGiga}, {"m", 60 * kGiga}, {"s", kGiga}, {"ms", kMega}, {"us", 1000}, {"ns", 1},
    {"min", 60 * kGiga}, {"µs", 1000}});
constexpr auto kSizeUnits = std::to_array<Unit>({
    {"G", 1 << 30}, {"M", 1 << 20}, {"K", 1 << 10}, {"", 1}, {"B", 1},
    {"GiB", 1 << 30}, {"MiB", 1 << 20}, {"KiB", 1 << 10},
    {"GB", 1 << 30}, {"MB", 1 << 20}, {"KB", 1 << 10}});
constexpr auto kBandwidthUnits = std::to_array<Unit>({
    {"gbit", kGiga}, {"mbit", kMega}, {"kbit", 1000}, {"bit", 1},
    {"gbit/s", kGiga}, {"mbit/s", kMega}, {"kbit/s", 1000}, {"bit/s", 1},
    {"GB/s", 8 * kGiga}, {"MB/s", 8 * kMega}, {"KB/s", 8000}, {"B/s", 8}});
// clang-format on
constexpr Unit kPercent{"%", kAlways / 100};

constexpr Scale kTime{"a duration, such as 250us, 50ms or 1.5s", kTimeUnits, 3'600'000 * kGiga,
                      "1000h"};
constexpr Scale kSize{"a size, such as 4096, 64K or 1G", kSizeUnits, std::uint64_t{1} << 50,
                      "1048576G"};
constexpr Scale kBandwidth{"a bandwidth, such as 100mbit, 1gbit or 10MB/s", kBandwidthUnits,
                           10'000 * kGiga, "10000gbit"};
constexpr Scale kRate{"a percentage, such as 2% or 0.1%", {&kPercent, 1}, kAlways, "100%"};

[[noreturn]] void refuse_quantity(std::string_view text, std::string_view is,
                                  std::string_view what = {}) {
  throw std::invalid_argument(quoted_word(text).append(" is ").append(is).append(what));
}

// "Mb/s" means bits and "MB/s" bytes, so there the case matters.
bool is_unit(std::string_view text, const Unit& unit) {
  return same_word(text, unit.suffix) && !text.ends_with("b/s");
}

// In integers, so that what is written parses back to the very same value.
std::uint64_t parse_scaled(std::string_view text, const Scale& scale) {
  constexpr std::size_t kMostDigits = 20;
  const std::string_view figure = text.substr(0, text.find_first_not_of("0123456789."));
  const std::size_t point = figure.find('.');
  if (figure.empty() || figure.back() == '.' || point != figure.rfind('.')) {
    refuse_quantity(text, "not ", scale.looks_like);
  }
  if (figure.size() > kMostDigits) refuse_quantity(text, "too long a number");

  Wide digits = 0;
  Wide divisor = 1;
  for (std::size_t i = 0; i < figure.size(); ++i) {
    if (i == point) continue;
    digits = digits * 10 + static_cast<unsigned>(figure[i] - '0');
    if (i > point) divisor *= 10;
  }
  for (const Unit& unit : scale.units) {
    if (!is_unit(text.substr(figure.size()), unit)) continue;
    const Wide value = digits * unit.worth / divisor;
    if (value > scale.most) refuse_quantity(text, "more than ", scale.most_text);
    if (value == 0 && digits != 0) refuse_quantity(text, "too small to tell from zero");
    return static_cast<std::uint64_t>(value);
  }
  if (text == "0") return 0;
  refuse_quantity(text, "not ", scale.looks_like);
}

std::string format_scaled(std::uint64_t value, const Scale& scale) {
  for (const Unit& unit : scale.units) {
    if (value >= unit.worth && value % unit.worth == 0) {
      return std::to_string(value / unit.worth).append(unit.suffix);
    }
  }
  return "0";
}

}  // namespace

std::uint64_t parse_number(std::string_view text, std::uint64_t least, std::uint64_t most) {
  std::uint64_t number = 0;
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, number);
  if (error != std::errc() || stop != end || number < least || number > most) {
    refuse_quantity(text, "not a whole number from ",
                    std::to_string(least) + " to " + std::to_string(most));
  }
  return number;
}

Duration parse_duration(std::string_view text) { return Duration(parse_scaled(text, kTime)); }
std::string format_duration(Duration duration) { return format_scaled(duration.count(), kTime); }

std::uint64_t parse_size(std::string_view text) { return parse_scaled(text, kSize); }
std::string format_size(std::uint64_t bytes) { return format_scaled(bytes, kSize); }

std::uint64_t parse_bandwidth(std::string_view text) { return parse_scaled(text, kBandwidth); }
std::string format_bandwidth(std::uint64_t bits_per_second) {
  return format_scaled(bits_per_second, kBandwidth);
}

std::uint32_t parse_rate(std::string_view text) {
  return static_cast<std::uint32_t>(parse_scaled(text, kRate));
}

std::string format_rate(std::uint32_t billionths) {
  // Adding one whole keeps the fraction's leading zeros.
  std::string fraction = std::to_string(kPercent.worth + billionths % kPercent.worth);
  fraction.front() = '.';
  fraction.erase(fraction.find_last_not_of("0.") + 1);
  return std::to_string(billionths / kPercent.worth) + fraction + "%";
}

}  // namespace fabric::rules
