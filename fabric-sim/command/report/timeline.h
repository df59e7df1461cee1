// A trace as lines for a terminal, in which a fault and its consequences read as one story.
#pragma once

#include <string>

#include "command/report/story.h"

namespace fabric::report {

struct TimelineStyle {
  bool colour = false;
  bool verbose = false;  // also state changes, connection messages and the layers beneath DAT
};

// The records that a timeline shows unless it is verbose.
Events essentials(const sweep::Recording& recording);

std::string timeline(const sweep::Recording& recording, TimelineStyle style = {});

// Whether to write colour to the descriptor: it is a terminal, and NO_COLOR is not set.
bool wants_colour(int fd);

// The QPs of a line that tells of trouble or of a QP's state; else empty.
std::string qps_in(const Line& line, const Cast& cast);

}  // namespace fabric::report
