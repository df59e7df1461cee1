// Counts what the process holds, for tests of leaks.
#pragma once

#include <dirent.h>

namespace conformance {

// For /proc/self/fd and its like.
inline int entries_of(const char* directory) {
  DIR* const listing = opendir(directory);
  int count = 0;
  while (readdir(listing)) ++count;
  closedir(listing);
  return count;
}

}  // namespace conformance
