// What the runs are made on. Arguments that GoogleTest does not take, such as `--profile strict` or
// `--backend rxe`, go to every run, and tell the tests which results are right there.
#pragma once

#include <string>
#include <vector>

namespace scenarios {

using Options = std::vector<std::string>;

inline Options common_options;

// Otherwise the device is the kernel's.
bool on_sim();
bool on_hca();
// Whether the device has Soft-RoCE's habits rather than an adapter's. docs/verbs.md lists them.
bool like_soft_roce();

}  // namespace scenarios
