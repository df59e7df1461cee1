// Results as one HTML page, which has no script and loads nothing.
#pragma once

#include <string>

#include "command/report/out_directory.h"

namespace fabric::report {

std::string html_page(const OutDirectory& kept);

}  // namespace fabric::report
