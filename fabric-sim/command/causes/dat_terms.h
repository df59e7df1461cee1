// Clues are written where only verbs are known. A DAT program is told the same in its own words.
#pragma once

#include <string>

namespace fabric::causes {

std::string in_dat_terms(std::string sentence);

}  // namespace fabric::causes
