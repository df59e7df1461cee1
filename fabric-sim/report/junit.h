// Results as JUnit XML, for CI servers.
#pragma once

#include <string>

#include "report/dossier.h"

namespace fabric::report {

std::string junit_xml(const Dossier& dossier);

}  // namespace fabric::report
