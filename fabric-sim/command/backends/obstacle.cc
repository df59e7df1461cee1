#include "command/backends/obstacle.h"

#include "command/launch/process.h"
#include "command/launch/status.h"

namespace fabric::backends {

std::string system_program(const std::string& program) {
  for (const char* directory : {"", "/usr/sbin/", "/sbin/"}) {
    if (const auto file = launch::find_program(directory + program)) return *file;
  }
  return program;
}

void need_program(Obstacles& obstacles, const std::string& program, const std::string& package) {
  if (launch::find_program(system_program(program))) return;
  obstacles.push_back({program + " is not installed", "sudo apt-get install " + package});
}

std::string describe(const Obstacles& obstacles) {
  launch::Words lines;
  for (const Obstacle& obstacle : obstacles) {
    lines.push_back("  " + obstacle.cause);
    lines.push_back("    fix: " + obstacle.remedy);
  }
  return launch::join(lines, "\n");
}

void refuse_if_any(const Obstacles& obstacles, const std::string& what) {
  if (!obstacles.empty())
    throw launch::Refusal(what + " cannot work here:\n" + describe(obstacles));
}

}  // namespace fabric::backends
