// Reads the saved output of `ibv_devinfo -v`. It goes by the names of the lines and never by their
// indentation, and passes over what it does not know, such as prompts.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace fabric::launch {

inline constexpr std::size_t kMaxDevinfoSize = 4 << 20;

struct DevinfoLine {
  std::string place;  // FILE:LINE
  std::string value;  // what follows the colon, with single blanks between its words
};

// By name, such as `max_qp` or `GID[3]`. A line that is only a flag's name has no value.
using DevinfoLines = std::map<std::string, DevinfoLine, std::less<>>;

struct DevinfoPort {
  std::string number;
  DevinfoLines lines;
};

struct DevinfoDevice {
  std::string name;
  std::string place;
  DevinfoLines lines;
  std::vector<DevinfoPort> ports;
};

// There is at least one. Throws std::invalid_argument, whose message begins with `file`.
std::vector<DevinfoDevice> parse_devinfo(std::string_view text, const std::string& file);

}  // namespace fabric::launch
