// A trace as parts of the page: its timeline, and a sequence chart for each connection.
#pragma once

#include <string>

#include "explore/recording.h"

namespace fabric::report {

std::string timeline_html(const explore::Recording& recording);
std::string charts_html(const explore::Recording& recording);

}  // namespace fabric::report
