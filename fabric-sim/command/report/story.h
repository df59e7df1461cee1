// A trace retold as short lines, for the terminal and the page alike. Pure.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "command/report/cast.h"
#include "command/sweep/recording.h"

namespace fabric::report {

enum class Tone { kPlain, kFault, kTrouble };

// An entry of a recording, and how many records it stands for.
struct Event {
  const trace::Entry* entry;
  std::size_t count = 1;
  const causes::Cause* cause = nullptr;  // if this is the error that says most of it
};
using Events = std::vector<Event>;

Events events_of(const sweep::Recording& recording);

// One record, or several that say the same.
struct Line {
  const trace::Entry* entry;  // the first of them
  Tone tone;
  std::string text;
  std::string where;  // of the first
  std::size_t count = 1;
  const causes::Cause* cause = nullptr;

  std::string in_full() const;
  // "cause: ... [code]"; empty if no cause is known.
  std::string reason() const;
};

// Which layer tells of a DAT program's successful transfers. Only the verbs know their direction.
enum class Traffic { kDat, kVerbs };

// What a program itself saw. A DAT program does not see the verbs beneath its provider.
Events as_programs_saw_it(std::span<const Event> events, Traffic traffic = Traffic::kDat);

// A line that repeats is counted, until something that is new comes between. A fault may be counted
// above what it followed, but nothing else is counted above the line of a fault that it followed.
std::vector<Line> story_of(std::span<const Event> events, const Cast& cast = Cast());

double milliseconds_in(Duration duration);

}  // namespace fabric::report
