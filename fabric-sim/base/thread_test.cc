#include "base/thread.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

namespace fabric {
namespace {

int threads_named(std::string_view wanted) {
  int count = 0;
  for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task")) {
    std::string name;
    std::ifstream(thread.path() / "comm") >> name;
    count += name == wanted ? 1 : 0;
  }
  return count;
}

TEST(Thread, HasBegunOnceItIsStarted) {
  for (int started = 1; started <= 50; ++started) {
    start_thread("sleeper", [] { ::pause(); });
    ASSERT_EQ(threads_named("sleeper"), started);
  }
}

}  // namespace
}  // namespace fabric
