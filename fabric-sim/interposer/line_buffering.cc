// Has a role's programs print line by line, as they would on a terminal.
//
// Their output goes to a pipe, for which stdio keeps whole blocks back. The line that says a role
// is ready would never come, and a `kill` would take the program's last words with it.
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>

#include "shared/board/role_variables.h"

namespace fabric::interposer {
namespace {

[[gnu::constructor]] void buffer_by_line() {
  struct stat output {};
  if (std::getenv(board::kLabelledVariable) != nullptr && ::fstat(STDOUT_FILENO, &output) == 0 &&
      S_ISFIFO(output.st_mode)) {
    std::setvbuf(stdout, nullptr, _IOLBF, 0);
  }
}

}  // namespace
}  // namespace fabric::interposer
