// A trace retold as short lines, for the terminal and the page alike. Pure.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "trace/record.h"

namespace fabric::report {

enum class Tone { kPlain, kFault, kTrouble };

// One record, or several that say the same.
struct Line {
  const trace::Entry* entry;  // the first of them
  Tone tone;
  std::string text;
  std::string where;  // of the first
  std::size_t count = 1;

  std::string in_full() const;
};

// Which layer tells of a DAT program's successful transfers. Only the verbs know their direction.
enum class Traffic { kDat, kVerbs };

// What a program itself saw. A DAT program does not see the verbs beneath its provider.
std::vector<trace::Entry> as_programs_saw_it(std::span<const trace::Entry> entries,
                                             Traffic traffic = Traffic::kDat);

// A line that repeats is counted, until something that is new comes between. The lines point into
// `entries`.
std::vector<Line> story_of(std::span<const trace::Entry> entries);

double milliseconds_in(Duration duration);

}  // namespace fabric::report
