#include "command/launch/ssh_request.h"

#include <algorithm>
#include <cctype>

#include "shared/rules/spelling.h"

namespace fabric::launch {
namespace {

constexpr std::string_view kSshSwitches = "1246AaCfGgKkMNnqsTtVvXxYy";
constexpr std::string_view kSshOptionsWithValue = "BbcDEeFIiJLlmOoPpQRSWw";
constexpr std::string_view kSshOptionsWithHost = "JLRW";

bool is_among(char letter, std::string_view letters) {
  return letters.find(letter) != std::string_view::npos;
}

// [USER@]HOST, or ssh://[USER@]HOST[:PORT]
std::string host_in_destination(std::string destination) {
  constexpr std::string_view kScheme = "ssh://";
  const bool uri = destination.starts_with(kScheme);
  if (uri) destination.erase(0, kScheme.size());
  destination.erase(0, destination.rfind('@') + 1);
  return uri ? destination.substr(0, destination.find_first_of(":/")) : destination;
}

void add_names_in(std::string text, Words& names) {
  const auto parts = [](unsigned char c) { return std::isalnum(c) == 0 && !is_among(c, "-._"); };
  std::ranges::replace_if(text, parts, ' ');
  for (std::string& name : split(text, ' ')) names.push_back(std::move(name));
}

// Reads a word such as `-xp22`, and moves on to the next if that is its value.
void read_ssh_options(Words::const_iterator& word, Words::const_iterator end, SshRequest& request) {
  for (std::size_t at = 1; at < word->size(); ++at) {
    const char letter = (*word)[at];
    if (!is_among(letter, kSshOptionsWithValue)) {
      request.options.push_back({letter, ""});
      request.understood = request.understood && is_among(letter, kSshSwitches);
    } else if (at + 1 < word->size()) {
      return request.options.push_back({letter, word->substr(at + 1)});
    } else if (word + 1 != end) {
      return request.options.push_back({letter, *++word});
    } else {
      request.understood = false;
    }
  }
}

}  // namespace

bool SshRequest::has(char letter) const {
  return std::ranges::count(options, letter, &Option::letter) != 0;
}

std::optional<std::string> SshRequest::setting(std::string_view keyword) const {
  constexpr std::string_view kBetween = " \t=\"";
  for (const auto& [letter, text] : options) {
    const auto start = std::min(text.find_first_not_of(kBetween), text.size());
    const auto end = std::min(text.find_first_of(kBetween, start), text.size());
    if (letter != 'o' || !rules::same_word(text.substr(start, end - start), keyword)) continue;
    const auto value = text.find_first_not_of(kBetween, end);
    if (value == std::string::npos) return "";
    return text.substr(value, text.find_last_not_of(kBetween) + 1 - value);
  }
  return std::nullopt;
}

Words SshRequest::hosts_involved() const {
  Words names{host};
  for (const auto& [letter, value] : options) {
    if (is_among(letter, kSshOptionsWithHost)) add_names_in(value, names);
  }
  for (const char* keyword :
       {"HostName", "ProxyJump", "ProxyCommand", "LocalForward", "RemoteForward"}) {
    add_names_in(setting(keyword).value_or(""), names);
  }
  if (!understood) add_names_in(join(command, " "), names);
  return names;
}

// Options may also follow the destination.
SshRequest parse_ssh(const Words& arguments) {
  SshRequest request;
  bool has_destination = false;
  bool options_ended = false;
  for (auto word = arguments.begin(); word != arguments.end(); ++word) {
    if (!options_ended && *word == "--") {
      options_ended = true;
    } else if (!options_ended && word->size() > 1 && word->front() == '-') {
      read_ssh_options(word, arguments.end(), request);
    } else if (!has_destination) {
      has_destination = true;
      request.host = host_in_destination(*word);
    } else {
      request.command.assign(word, arguments.end());
      break;
    }
  }
  return request;
}

}  // namespace fabric::launch
