#include "harness/fabric.h"

#include <unistd.h>

namespace scenarios {
namespace {

std::string value_of(const std::string& flag, std::string value = "") {
  for (std::size_t i = 0; i < common_options.size(); ++i) {
    const std::string& word = common_options[i];
    if (word == flag && i + 1 < common_options.size()) value = common_options[i + 1];
    if (word.starts_with(flag + '=')) value = word.substr(flag.size() + 1);
  }
  return value;
}

}  // namespace

bool on_sim() { return value_of("--backend", "sim") == "sim"; }
bool on_hca() { return value_of("--backend") == "hca"; }

bool like_soft_roce() {
  if (on_sim()) return value_of("--profile") == "rxe";
  // Only a software device has a parent interface.
  const std::string parent = "/sys/class/infiniband/" + value_of("--device") + "/parent";
  return !on_hca() || ::access(parent.c_str(), F_OK) == 0;
}

}  // namespace scenarios
