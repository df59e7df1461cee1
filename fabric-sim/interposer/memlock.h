// The limit on locked memory, and what each object counts against it.
#pragma once

#include <infiniband/verbs.h>
#include <sys/resource.h>

#include <cstdint>

namespace fabric::interposer {

// As prlimit(), for this process.
int change_memlock(const rlimit* wanted, rlimit* old);

// Whether the process may have so many bytes locked in all. If a rule says no, it has fired.
bool may_lock(std::uint64_t bytes);

// The whole pages that a registration covers, which is what the kernel charges for.
std::uint64_t pages_spanned(const void* address, std::size_t length);

// An adapter's queues are in the process's memory, and locked like any region.
std::uint64_t cq_bytes(std::uint64_t entries);
std::uint64_t srq_bytes(std::uint32_t requests, std::uint32_t segments);
std::uint64_t qp_bytes(const ibv_qp_cap& cap, bool has_srq);

}  // namespace fabric::interposer
