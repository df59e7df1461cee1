// The boundary between the C ABI and the core: handles in, DAT_RETURN out, and no exceptions.
//
// This folder is compiled once for each version of DAT, against that version's abi.h.
#pragma once

#include <type_traits>

#include DAPLRXE_ABI_HEADER
#include "core/ia.h"
#include "core/status.h"

namespace daplrxe::front {

using core::bad_argument;
using core::bad_handle;
using core::Kind;
using core::kNotSupported;
using core::kSuccess;
using core::Lock;
using core::Object;
using core::Status;
using core::Subtype;

DAT_RETURN code_of(Status status);

// Call inside a catch block. Anything that is not ours goes on.
Status status_of_exception();

// rdma-core reads and writes descriptors, and a thread cancelled there would leave a call half
// done.
class Uncancellable {
 public:
  Uncancellable() { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &before_); }
  Uncancellable(const Uncancellable&) = delete;
  ~Uncancellable() { pthread_setcancelstate(before_, nullptr); }

 private:
  int before_ = 0;
};

// The body of a call, without its type.
struct Body {
  Status (*invoke)(void* closure, Object& object, Lock& lock);
  void* closure;
};

// A kind of handle, or any.
using Expected = std::optional<Kind>;

DAT_RETURN enter(DAT_HANDLE handle, Expected kind, Body body);

// Runs `work` on the handle's object, under the lock. It takes the object and perhaps the lock, and
// it returns a Status or nothing.
template <class T, class Work>
DAT_RETURN with(DAT_HANDLE handle, Expected kind, Work work) {
  const auto invoke = [](void* closure, Object& object, Lock& lock) -> Status {
    const auto call = [&] {
      Work& typed = *static_cast<Work*>(closure);
      if constexpr (std::is_invocable_v<Work, T&>) {
        return typed(static_cast<T&>(object));
      } else {
        return typed(static_cast<T&>(object), lock);
      }
    };
    if constexpr (std::is_void_v<decltype(call())>) {
      call();
      return kSuccess;
    } else {
      return call();
    }
  };
  return enter(handle, kind, {invoke, &work});
}

template <class T, class Work>
DAT_RETURN with(DAT_HANDLE handle, Work work) {
  return with<T>(handle, T::kKind, work);
}

// A further handle among a call's arguments. It must be live, and belong to `ia`.
Object& find(core::Ia& ia, DAT_HANDLE handle, Kind kind, Subtype blame);

template <class T>
T& find(core::Ia& ia, DAT_HANDLE handle, Subtype blame) {
  return static_cast<T&>(find(ia, handle, T::kKind, blame));
}

template <class T>
T* find_optional(core::Ia& ia, DAT_HANDLE handle, Subtype blame) {
  return handle == DAT_HANDLE_NULL ? nullptr : &find<T>(ia, handle, blame);
}

// As find_optional(), for an EVD that must accept one of `streams`.
core::Evd* find_evd(core::Ia& ia, DAT_HANDLE handle, unsigned streams, Subtype blame);

// The checks that every query makes of its second and third arguments.
void check_query(uint64_t mask, uint64_t known, const void* result);

DAT_RETURN free_object(DAT_HANDLE handle, Kind kind, std::optional<core::IaCounter> counter);

// For the second argument of dat_ia_close and dat_ep_disconnect.
bool is_graceful(DAT_CLOSE_FLAGS flags);

inline DAT_BOOLEAN boolean(bool value) { return value ? DAT_TRUE : DAT_FALSE; }

template <class T>
void set_if_wanted(T* result, std::type_identity_t<T> value) {
  if (result != nullptr) *result = value;
}

}  // namespace daplrxe::front
