// Results as one HTML page, which has no script and loads nothing.
#pragma once

#include <string>

#include "report/dossier.h"

namespace fabric::report {

std::string html_page(const Dossier& dossier);

}  // namespace fabric::report
