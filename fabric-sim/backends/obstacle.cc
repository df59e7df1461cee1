#include "backends/obstacle.h"

#include "run/process.h"
#include "run/status.h"

namespace fabric::backends {

std::string system_program(const std::string& program) {
  for (const char* directory : {"", "/usr/sbin/", "/sbin/"}) {
    if (const auto file = run::find_program(directory + program)) return *file;
  }
  return program;
}

void need_program(Obstacles& obstacles, const std::string& program, const std::string& package) {
  if (run::find_program(system_program(program))) return;
  obstacles.push_back({program + " is not installed", "sudo apt-get install " + package});
}

std::string describe(const Obstacles& obstacles) {
  run::Words lines;
  for (const Obstacle& obstacle : obstacles) {
    lines.push_back("  " + obstacle.cause);
    lines.push_back("    fix: " + obstacle.remedy);
  }
  return run::join(lines, "\n");
}

void refuse_if_any(const Obstacles& obstacles, const std::string& what) {
  if (!obstacles.empty()) throw run::Refusal(what + " cannot work here:\n" + describe(obstacles));
}

}  // namespace fabric::backends
