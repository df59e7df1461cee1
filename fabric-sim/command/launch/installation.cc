#include "command/launch/installation.h"

#include <unistd.h>

#include <array>
#include <climits>

#include "base/error.h"
#include "command/launch/files.h"
#include "command/launch/status.h"

namespace fabric::launch {

std::string own_executable() {
  // Remembered, since the link gains " (deleted)" if the file is rebuilt during a long sweep.
  static const std::string path = [] {
    std::array<char, PATH_MAX> buffer;
    const ssize_t size = checked(::readlink("/proc/self/exe", buffer.data(), buffer.size()),
                                 "cannot read /proc/self/exe");
    return std::string(buffer.data(), size);
  }();
  return path;
}

std::string installation_prefix() {
  const std::string self = own_executable();
  const std::string bin = self.substr(0, self.rfind('/'));
  return bin.substr(0, bin.rfind('/'));
}

std::string installed(std::string_view part) {
  std::string path = installation_prefix() + '/' + std::string(part);
  if (!exists(path)) throw Refusal(path + " is missing: the build or installation is incomplete");
  return path;
}

}  // namespace fabric::launch
