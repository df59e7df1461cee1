#include "command/launch/devinfo.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <sstream>
#include <stdexcept>

#include "command/launch/words.h"
#include "shared/rules/spelling.h"

namespace fabric::launch {
namespace {

// Chat programs and web pages turn tabs into spaces of several kinds.
std::string with_plain_blanks(std::string text) {
  for (const char* blank : {"\u00a0", "\u2002", "\u2003", "\u202f", "\u3000", "\ufeff"}) {
    text = replace_all(std::move(text), blank, " ");
  }
  return replace_all(replace_all(std::move(text), "\r\n", "\n"), "\r", "\n");
}

// What follows a # is the note of whoever pasted it.
Words words_before_comment(const std::string& text) {
  Words words;
  std::istringstream in(text);
  for (std::string word; in >> word && !word.starts_with('#');) words.push_back(word);
  return words;
}

struct Margin {
  std::size_t length = 0;  // in the line
  int likeness = 0;        // how many of its numbers that end a name, as in node7, are the same
};

// Whether the line begins like the model, but for blanks and the values of numbers, such as times.
std::optional<Margin> margin_like(std::string_view model, std::string_view line) {
  const auto take = [](std::string_view& text, std::string_view characters) {
    const std::string_view run = text.substr(0, text.find_first_not_of(characters));
    text.remove_prefix(run.size());
    return run;
  };
  constexpr std::string_view kDigits = "0123456789";
  Margin margin{line.size()};
  for (unsigned char last = 0; take(model, " \t"), !model.empty();) {
    take(line, " \t");
    if (const std::string_view number = take(model, kDigits); !number.empty()) {
      const std::string_view other = take(line, kDigits);
      if (other.empty()) return std::nullopt;
      margin.likeness += std::islower(last) != 0 && number == other ? 1 : 0;
    } else if (line.starts_with(model[0])) {
      last = model[0];
      model.remove_prefix(1);
      line.remove_prefix(1);
    } else {
      return std::nullopt;
    }
  }
  margin.length -= line.size();
  return margin;
}

// pdsh, clush, mpirun, mail and a CI's log each put a margin before every line. Whatever precedes
// `hca_id:` is taken for one, and the lines that have it belong to that device.
class DevinfoReader {
 public:
  void read(std::string_view line, const std::string& place) {
    line.remove_prefix(std::min(line.find_first_not_of(" \t"), line.size()));
    if (const std::size_t start = line.find("hca_id:"); start != line.npos) {
      const Words name = words_before_comment(std::string(line.substr(start + 7)));
      if (name.size() != 1) return;
      const std::string_view margin = line.substr(0, start);
      margins_.emplace_back(margin.substr(0, margin.find_last_not_of(" \t") + 1));
      by_margin_[margins_.back()] = devices.size();
      devices.push_back({name[0], place});
      return;
    }
    if (devices.empty()) return;
    const auto known = by_margin_.lower_bound(line);
    if (known != by_margin_.end() && !known->first.empty() && line.starts_with(known->first)) {
      return add(devices[known->second], line.substr(known->first.size()), place);
    }
    constexpr std::size_t kMostAtOnce = 32;  // pdsh's hosts
    std::size_t device = devices.size() - 1;
    Margin best{.likeness = -1};
    for (std::size_t i = devices.size() - std::min(devices.size(), kMostAtOnce); i < devices.size();
         ++i) {
      const auto margin = margins_[i].empty() ? std::nullopt : margin_like(margins_[i], line);
      if (margin && margin->likeness >= best.likeness)
        std::tie(device, best) = std::tie(i, *margin);
    }
    add(devices[device], line.substr(best.length), place);
  }

  std::vector<DevinfoDevice> devices;

 private:
  static void add(DevinfoDevice& device, std::string_view line, const std::string& place) {
    const std::size_t colon = std::min(line.find(':'), line.size());
    const std::string name = join(words_before_comment(std::string(line.substr(0, colon))), "");
    const std::string value =
        join(words_before_comment(std::string(line.substr(std::min(colon + 1, line.size())))), " ");
    if (name == "port") {
      device.ports.push_back({value});
    } else if (!name.empty()) {
      (device.ports.empty() ? device.lines : device.ports.back().lines)
          .try_emplace(name, DevinfoLine{place, value});
    }
  }

  // The latest device of each. In this order, a line's margin is the first that is not before it.
  std::map<std::string, std::size_t, std::greater<>> by_margin_;
  Words margins_;  // of each device
};

}  // namespace

std::vector<DevinfoDevice> parse_devinfo(std::string_view text, const std::string& file) {
  const std::string name = rules::printable(file);
  const auto refuse = [&](std::string_view why) {
    throw std::invalid_argument(fmt::format("{}: {}", name, why));
  };
  if (text.size() > kMaxDevinfoSize) {
    refuse(fmt::format("the output of ibv_devinfo may have {} MiB", kMaxDevinfoSize >> 20));
  }
  if (text.find('\0') != text.npos) refuse("this is not UTF-8 text; save the file as UTF-8");

  DevinfoReader reader;
  std::size_t number = 0;
  for (const std::string& line : split(with_plain_blanks(std::string(text)), '\n')) {
    reader.read(line, fmt::format("{}:{}", name, ++number));
  }
  if (reader.devices.empty()) {
    refuse("it has no line `hca_id:`, so it is not the output of `ibv_devinfo -v`");
  }
  return std::move(reader.devices);
}

}  // namespace fabric::launch
