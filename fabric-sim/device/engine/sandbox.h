// Whether the program has confined itself with a seccomp filter.
#pragma once

namespace fabric::engine {

// For the calling thread. Filters that were there when the program started, as a container's is,
// do not count.
bool has_own_sandbox();

}  // namespace fabric::engine
