// RLIMIT_MEMLOCK belongs to the node: it is unlimited, as on a cluster, or what `limit` makes it.
//
// A process may lower its own, and its children must inherit that, so the kernel's value still
// carries it. While that value is the one that the run began with, it stands for the node's limit.
// A process that asks for that very value gets one byte less, which reads back as what it asked.
// On a kernel's device the host's limit really applies, so there a rule can only lower it.
#include "interposer/memlock.h"

#include <unistd.h>

#include <bit>

#include "interposer/loader/next.h"
#include "interposer/verbs/limits.h"
#include "shared/trace/clue.h"

namespace fabric::interposer {
namespace {

// The sizes are those of mlx5, whose queues hold a power of two of entries.
constexpr std::uint64_t kSegmentBytes = 16;
constexpr std::uint64_t kBlockBytes = 64;

std::uint64_t ring_bytes(std::uint64_t entries, std::uint64_t entry_bytes) {
  // No device takes more, and the product must not wrap.
  const auto rounded = [](std::uint64_t n) {
    return std::bit_ceil(std::min<std::uint64_t>(n, 1 << 30));
  };
  return entries == 0 ? 0 : pages_spanned(nullptr, rounded(entries) * rounded(entry_bytes));
}

bool is_hosts(rlim_t value) {
  const rlimit& host = run().settings().host_memlock;
  return value != 0 && (value == host.rlim_cur || value == host.rlim_max);
}

// Rules aside.
rlimit own_limit() {
  rlimit limit{};
  FABRIC_NEXT(prlimit)(0, RLIMIT_MEMLOCK, nullptr, &limit);
  if (on_kernel()) return limit;
  const rlimit& host = run().settings().host_memlock;
  const auto asked = [&](rlim_t value) { return is_hosts(value + 1) ? value + 1 : value; };
  limit.rlim_max = limit.rlim_max == host.rlim_max ? RLIM_INFINITY : asked(limit.rlim_max);
  limit.rlim_cur = limit.rlim_cur == host.rlim_cur ? limit.rlim_max : asked(limit.rlim_cur);
  return limit;
}

int set_memlock(rlimit wanted, rlim_t of_node) {
  if (wanted.rlim_cur > wanted.rlim_max || wanted.rlim_max > of_node) {
    errno = wanted.rlim_cur > wanted.rlim_max ? EINVAL : EPERM;
    return -1;
  }
  if (!on_kernel()) {
    const rlimit& host = run().settings().host_memlock;
    const auto is_nodes = [&](rlim_t value) { return value == of_node || value > host.rlim_max; };
    const auto stored = [](rlim_t value) { return is_hosts(value) ? value - 1 : value; };
    wanted.rlim_cur = is_nodes(wanted.rlim_cur) ? host.rlim_cur : stored(wanted.rlim_cur);
    wanted.rlim_max = is_nodes(wanted.rlim_max) ? host.rlim_max : stored(wanted.rlim_max);
  }
  return FABRIC_NEXT(prlimit)(0, RLIMIT_MEMLOCK, &wanted, nullptr);
}

}  // namespace

int change_memlock(const rlimit* wanted, rlimit* old) {
  if (current_run() == nullptr) return FABRIC_NEXT(prlimit)(0, RLIMIT_MEMLOCK, wanted, old);
  const rlim_t of_node = limited(rules::Key::kMemlock, RLIM_INFINITY);
  const rlimit own = own_limit();
  if (wanted != nullptr && set_memlock(*wanted, of_node) != 0) return -1;
  if (old != nullptr) *old = {std::min(own.rlim_cur, of_node), std::min(own.rlim_max, of_node)};
  return 0;
}

bool may_lock(std::uint64_t bytes) {
  if (exceeds(rules::Key::kMemlock, bytes)) return false;
  // The kernel applies a process's own limit to its own devices, though not to root.
  if (on_kernel() || bytes <= own_limit().rlim_cur || geteuid() == 0) return true;
  trace::explain_call(run().trace(),
                      trace::because("memlock", "the process would have ", bytes,
                                     " bytes locked, and its RLIMIT_MEMLOCK (ulimit -l) is ",
                                     own_limit().rlim_cur));
  return false;
}

std::uint64_t pages_spanned(const void* address, std::size_t length) {
  const auto page = static_cast<std::uint64_t>(getpagesize());
  return length == 0 ? 0 : (handle_of(address) % page + length + page - 1) / page * page;
}

std::uint64_t cq_bytes(std::uint64_t entries) { return ring_bytes(entries + 1, kBlockBytes); }

std::uint64_t srq_bytes(std::uint32_t requests, std::uint32_t segments) {
  return ring_bytes(requests + std::uint64_t{1}, (std::max(segments, 1U) + 1ULL) * kSegmentBytes);
}

std::uint64_t qp_bytes(const ibv_qp_cap& cap, bool has_srq) {
  const std::uint64_t payload =
      std::max<std::uint64_t>(cap.max_send_sge * kSegmentBytes, cap.max_inline_data);
  return ring_bytes(cap.max_send_wr, kBlockBytes + payload) +
         ring_bytes(has_srq ? 0 : cap.max_recv_wr, std::max(cap.max_recv_sge, 1U) * kSegmentBytes);
}

}  // namespace fabric::interposer
