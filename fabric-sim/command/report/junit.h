// Results as JUnit XML, for CI servers.
#pragma once

#include <string>

#include "command/report/out_directory.h"

namespace fabric::report {

std::string junit_xml(const OutDirectory& kept);

}  // namespace fabric::report
