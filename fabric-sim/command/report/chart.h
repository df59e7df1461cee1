// A trace as parts of the page: its timeline, and a sequence chart for each connection.
#pragma once

#include <string>

#include "command/sweep/recording.h"

namespace fabric::report {

std::string timeline_html(const sweep::Recording& recording);
std::string charts_html(const sweep::Recording& recording);

}  // namespace fabric::report
