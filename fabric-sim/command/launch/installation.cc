#include "command/launch/installation.h"

#include <filesystem>

#include "command/launch/files.h"
#include "command/launch/status.h"

namespace fabric::launch {

std::string own_executable() {
  // Remembered, since the link gains " (deleted)" if the file is rebuilt during a long sweep.
  static const std::string path = std::filesystem::read_symlink("/proc/self/exe");
  return path;
}

std::string installation_prefix() {
  return std::filesystem::path(own_executable()).parent_path().parent_path();
}

std::string installed(std::string_view part) {
  std::string path = installation_prefix() + '/' + std::string(part);
  if (!exists(path)) throw Refusal(path + " is missing: the build or installation is incomplete");
  return path;
}

}  // namespace fabric::launch
