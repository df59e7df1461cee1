#include "harness/device.h"

#include <cstdlib>
#include <fstream>

#include "harness/check.h"

namespace conformance {
namespace {

std::string device_attribute(const std::string& file) {
  const char* const device = std::getenv("FABRIC_DEVICE");
  std::string line;
  if (device) std::getline(std::ifstream("/sys/class/infiniband/" + (device + file)), line);
  return line;
}

}  // namespace

bool on_iwarp() {
  static const bool answer = device_attribute("/node_type").ends_with("RNIC");
  return answer;
}

bool on_roce() { return !on_iwarp() && device_attribute("/ports/1/link_layer") == "Ethernet"; }

void not_on_iwarp(const std::string& because) {
  if (on_iwarp()) skip("on iWARP, " + because);
}

}  // namespace conformance
