// The part that all hooks on the making and freeing of verbs and rdma_cm objects have in common.
#pragma once

#include <optional>

#include "interposer/calls.h"
#include "interposer/check/graveyard.h"
#include "interposer/inventory.h"
#include "interposer/memlock.h"
#include "interposer/verbs/limits.h"
#include "interposer/waits.h"

namespace fabric::interposer {

// make() gives the object, or null with errno set.
template <typename Make>
auto create_object(const CallInfo& call, Object kind, Make make, std::uint64_t pinned = 0) {
  return intercept(call, [&]() -> decltype(make()) {
    if (!room_for(kind, pinned)) {
      errno = ENOMEM;
      return nullptr;
    }
    auto* object = make();
    // librdmacm keeps a context and a PD of its own, which the program cannot free.
    const bool borrowed = InsideCm::active() && (kind == Object::kContext || kind == Object::kPd);
    if (object != nullptr && !borrowed) {
      add_item({.kind = kind, .handle = handle_of(object), .pinned = pinned});
    }
    return object;
  });
}

// For a queue that gets a new buffer, while the old one is still locked. resize() gives an errno.
template <typename Resize>
int resize_object(Object kind, const void* object, std::uint64_t pinned, Resize resize) {
  if (!room_to_pin(pinned)) return errno = ENOMEM;
  const int code = resize();
  if (code == 0 && remove_item(kind, handle_of(object))) {
    add_item({.kind = kind, .handle = handle_of(object), .pinned = pinned});
  }
  return code;
}

template <typename Destroy>
int destroy_object(const CallInfo& call, Object kind, const void* object, Destroy destroy) {
  if (check::uses_destroyed(rules::name_of(call.id), object)) return failure<int>(call, EINVAL);
  const auto checked_destroy = [&] {
    return check::destroy_and_bury(kObjectNames[static_cast<std::size_t>(kind)], object, destroy);
  };
  return intercept(call, [&] {
    std::optional<Waiting> for_acknowledgements;
    if (kind == Object::kCq || kind == Object::kQp || kind == Object::kSrq) {
      for_acknowledgements.emplace(call, object);
    }
    return free_item(kind, handle_of(object), checked_destroy);
  });
}

}  // namespace fabric::interposer
