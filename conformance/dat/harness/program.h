// Second processes: the suite's own program again, in one of two small roles.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "base/fd.h"
#include "harness/check.h"

namespace conformance {

// "echo QUALIFIER": connects to its own adapter's address, with its DAT version as private data,
//   returns one message, and waits to be disconnected.
// "probe": opens the IA, prints "address=ADDRESS", and connects two endpoints through it.
int play_role(const std::vector<std::string>& words);

class Program {
 public:
  struct Options {
    std::vector<std::string> role;
    std::vector<std::string> environment;  // NAME=VALUE
    std::string dat_conf;                  // the text of a registry of its own, if not empty
    std::string version = kVersion;
  };

  explicit Program(const Options& options);
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  ~Program() { kill(); }

  void freeze() const;
  void kill();
  // Waits for its end. These return all that it printed.
  std::string succeeds(Where where = {}) { return ends(true, where); }
  std::string fails(Where where = {}) { return ends(false, where); }

 private:
  std::string ends(bool well, Where where);

  fabric::Fd output_;
  pid_t pid_ = -1;
};

// A file in memory, which children inherit, and its whole content.
fabric::Fd memory_file();
std::string content_of(const fabric::Fd& file);

// Whether dat.conf has the IA under test, for that version of DAT.
bool is_listed(const std::string& version);

}  // namespace conformance
