// The arguments of an ssh command, read as OpenSSH reads them.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "command/launch/words.h"

namespace fabric::launch {

struct SshRequest {
  struct Option {
    char letter;
    std::string value;
  };

  std::vector<Option> options;
  std::string host;  // without the user and the port; empty if none is given
  Words command;
  bool understood = true;  // otherwise an option is unknown, and the rest is a guess

  bool has(char letter) const;
  // The value of the first `-o KEYWORD=VALUE`, which is the one that counts.
  std::optional<std::string> setting(std::string_view keyword) const;
  // Every word that ssh might take for a host: also those of jumps, proxies and forwarded ports.
  Words hosts_involved() const;
};

SshRequest parse_ssh(const Words& arguments);

}  // namespace fabric::launch
