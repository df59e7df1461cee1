// Objects that the program has destroyed, so that we know them if it uses one again.
//
// The memory of the latest is kept from the allocator. So no new object has such an address, and
// the inline ibv_post_send and its like still find their way to our hooks.
#pragma once

#include <cerrno>
#include <string_view>
#include <type_traits>

#include "interposer/check/checking.h"
#include "interposer/check/events.h"
#include "interposer/check/heap_hooks.h"
#include "interposer/check/verbs.h"

namespace fabric::interposer::check {

// `block` is its memory, or null for a DAT handle.
void bury(std::string_view kind, const void* object, void* block);

// If it is, that is a finding, and errno is EINVAL.
FABRIC_RARE bool is_buried(std::string_view call, const void* object, bool of_dat = false);

// Whether the call must fail, since one of its arguments has been destroyed.
template <typename... Arguments>
bool uses_destroyed(std::string_view call, Arguments... arguments) {
  const auto is_dead = [&]<typename Argument>(Argument argument) {
    if constexpr (std::is_pointer_v<Argument>) return is_buried(call, argument);
    return false;
  };
  return checking() && (is_dead(arguments) || ...);
}

// Destroys a verbs or rdma_cm object by way of destroy(), which gives zero on success.
template <typename Destroy>
int destroy_and_bury(std::string_view kind, const void* object, Destroy destroy) {
  if (!checking()) return destroy();
  settle_events(object);
  const KeepBlock keep(object);
  const int result = destroy();
  if (result == 0) destroyed(object);
  if (keep.block() != nullptr) bury(kind, object, keep.block());
  return result;
}

}  // namespace fabric::interposer::check
