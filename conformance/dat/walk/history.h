// What happened to an endpoint, for the message of a failure. Names are looked up only then.
#pragma once

#include <vector>

#include "harness/names.h"

namespace conformance::walk {

class History {
 public:
  struct Entry {
    const char* what;
    uint64_t number = 0;                // a cookie, say; 0 is none
    const char* enumeration = nullptr;  // of the outcome, if there is one
    uint32_t outcome = 0;
  };

  void add(const Entry& entry) { entries_.push_back(entry); }

  std::string text() const {
    std::string lines;
    for (const Entry& entry : entries_) {
      lines.append("\n  ").append(entry.what);
      if (entry.number != 0) lines += ' ' + std::to_string(entry.number);
      if (entry.enumeration) lines += ": " + name_of(entry.enumeration, entry.outcome);
    }
    return lines;
  }

 private:
  std::vector<Entry> entries_;
};

}  // namespace conformance::walk
