// The value of --adapter: a kind or a file, and then any number of KEY=VALUE.
//
// A file is read once, when the option is, and becomes a kind with keys. It is that description
// which scenarios and recordings hold, so they need no file.
#pragma once

#include <string>
#include <string_view>

#include "command/launch/words.h"
#include "shared/board/settings.h"

namespace fabric::launch {

struct AdapterChoice {
  std::string description = "roce";
  Words remarks;  // what was taken from a file, and what cannot be imitated
};

// Throws std::invalid_argument.
AdapterChoice choose_adapter(const std::string& value);

// The same for a file's text. `name` is for messages, and `keys` are the words that followed it.
AdapterChoice choose_adapter(std::string_view text, const std::string& name, const Words& keys);

// The limits that the description leaves out are the profile's. Throws std::invalid_argument.
board::Adapter make_adapter(std::string_view description,
                            board::Profile profile = board::Profile::kHardware);

}  // namespace fabric::launch
