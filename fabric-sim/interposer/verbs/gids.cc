// Hooks on the calls that take or give an index into the GID table.
#include "interposer/verbs/gids.h"

#include <optional>

#include "interposer/loader/callers.h"
#include "interposer/loader/next.h"
#include "interposer/verbs/lifetimes.h"

namespace fabric::interposer {
namespace {

constinit std::array<std::atomic<std::uint32_t>, rules::kMaxDevices + 1> gid_moves{};  // by Device

// A driver and librdmacm are below the change, and work with the device's own indexes.
std::uint32_t gid_shift() {
  if (Unobserved::active() || InsideCm::active()) return 0;
  return gid_moves[static_cast<std::size_t>(OnDevice::current())];
}

std::optional<std::uint32_t> real_index(std::uint32_t shown) {
  if (shown == 0) return 0;
  return shown > gid_shift() ? std::optional(shown - gid_shift()) : std::nullopt;
}

std::uint32_t shown_index(std::uint32_t real) { return real == 0 ? 0 : real + gid_shift(); }

}  // namespace

void move_gids(rules::Set<rules::Device> devices) {
  for (std::size_t i = 0; i < gid_moves.size(); ++i) {
    if (devices.has(static_cast<rules::Device>(i))) ++gid_moves[i];
  }
}

bool use_real_gid(ibv_ah_attr& address) {
  if (address.is_global == 0) return true;
  const std::optional<std::uint32_t> index = real_index(address.grh.sgid_index);
  if (index) address.grh.sgid_index = static_cast<std::uint8_t>(*index);
  return index.has_value();
}

void use_shown_gid(ibv_ah_attr& address) {
  address.grh.sgid_index = static_cast<std::uint8_t>(shown_index(address.grh.sgid_index));
}

FABRIC_HOOK int ibv_query_gid(ibv_context* context, std::uint8_t port, int index, ibv_gid* gid) {
  if (check::uses_destroyed("ibv_query_gid", context)) return -1;
  const OnDevice on_device(context);
  const InsideCm inside = inside_cm_if_caller();
  return intercept("ibv_query_gid", [&] {
    const std::optional<std::uint32_t> real = index < 0 ? index : real_index(index);
    const Unobserved nested_calls;
    if (real) return FABRIC_NEXT(ibv_query_gid)(context, port, static_cast<int>(*real), gid);
    *gid = {};
    return 0;
  });
}

FABRIC_HOOK int _ibv_query_gid_ex(ibv_context* context, std::uint32_t port, std::uint32_t index,
                                  ibv_gid_entry* entry, std::uint32_t flags, size_t size) {
  const OnDevice on_device(context);
  // Unlike the plain form this one returns its errno, and ENODATA is how it reports an empty slot.
  bool empty = true;
  const int result = intercept("ibv_query_gid", [&] {
    const std::optional<std::uint32_t> real = real_index(index);
    if (!real) return 0;
    errno = FABRIC_NEXT(_ibv_query_gid_ex)(context, port, *real, entry, flags, size);
    empty = errno == ENODATA;
    if (errno == 0) entry->gid_index = index;
    return errno == 0 || empty ? 0 : -1;
  });
  if (result != 0) return errno;
  return empty ? ENODATA : 0;
}

FABRIC_HOOK ssize_t _ibv_query_gid_table(ibv_context* context, ibv_gid_entry* entries,
                                         size_t capacity, std::uint32_t flags, size_t size) {
  const OnDevice on_device(context);
  const ssize_t count = FABRIC_NEXT(_ibv_query_gid_table)(context, entries, capacity, flags, size);
  for (ssize_t i = 0; i < count; ++i) {
    auto& entry = *reinterpret_cast<ibv_gid_entry*>(reinterpret_cast<char*>(entries) + i * size);
    entry.gid_index = shown_index(entry.gid_index);
  }
  return count;
}

FABRIC_HOOK ibv_ah* ibv_create_ah(ibv_pd* pd, ibv_ah_attr* attr) {
  if (check::uses_destroyed("ibv_create_ah", pd)) return nullptr;
  const OnDevice on_device(pd->context);
  const InsideCm inside = inside_cm_if_caller();
  return create_object("ibv_create_ah", Object::kAh, [&]() -> ibv_ah* {
    ibv_ah_attr address = *attr;
    if (!use_real_gid(address)) {
      errno = ENODATA;
      return nullptr;
    }
    const Unobserved nested_calls;
    return FABRIC_NEXT(ibv_create_ah)(pd, &address);
  });
}

FABRIC_HOOK ibv_ah* ibv_create_ah_from_wc(ibv_pd* pd, ibv_wc* wc, ibv_grh* grh, std::uint8_t port) {
  const OnDevice on_device(pd->context);
  return create_object("ibv_create_ah", Object::kAh, [&] {
    const Unobserved nested_calls;
    return FABRIC_NEXT(ibv_create_ah_from_wc)(pd, wc, grh, port);
  });
}

FABRIC_HOOK int ibv_init_ah_from_wc(ibv_context* context, std::uint8_t port, ibv_wc* wc,
                                    ibv_grh* grh, ibv_ah_attr* attr) {
  const OnDevice on_device(context);
  const int result = [&] {
    const Unobserved nested_calls;
    return FABRIC_NEXT(ibv_init_ah_from_wc)(context, port, wc, grh, attr);
  }();
  if (result == 0) use_shown_gid(*attr);
  return result;
}

FABRIC_HOOK int ibv_destroy_ah(ibv_ah* ah) {
  return destroy_object("ibv_destroy_ah", Object::kAh, ah,
                        [&] { return FABRIC_NEXT(ibv_destroy_ah)(ah); });
}

}  // namespace fabric::interposer
