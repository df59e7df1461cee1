// A trace as parts of the page: its timeline, and a sequence chart for each connection.
#pragma once

#include <span>
#include <string>

#include "trace/record.h"

namespace fabric::report {

std::string timeline_html(std::span<const trace::Entry> entries);
std::string charts_html(std::span<const trace::Entry> entries);

}  // namespace fabric::report
