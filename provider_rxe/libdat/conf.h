// The grammar of dat.conf. Pure: text in, entries and problems out.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace daplrxe::libdat {

// What an open asks for, and what an entry or a registration offers.
struct Key {
  std::string name;
  uint32_t major = 0;
  uint32_t minor = 0;
  bool thread_safe = false;

  bool operator==(const Key&) const = default;
};

struct Entry {
  Key key;
  std::string library;
  std::string ia_parameters;
  int line = 0;
};

struct Problem {
  int line = 0;
  std::string cause;
};

struct Conf {
  std::vector<Entry> entries;  // the user-level, default ones
  std::vector<Problem> problems;
};

// A bad line costs only itself: one file serves every provider on a machine.
Conf parse_conf(std::string_view text);

}  // namespace daplrxe::libdat
