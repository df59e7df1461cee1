// Checks handles and converts outcomes.
#include "front/call.h"

#include <new>

#include "core/evd.h"
#include "core/hints.h"
#include "front/version.h"

namespace daplrxe::front {
namespace {

Subtype blame_for(Expected kind) {
  // In the order of Kind. DAT has no subtype for an EVD as such; the registries use this one.
  constexpr Subtype kBlame[] = {Subtype::kCr,         Subtype::kPsp, Subtype::kRsp, Subtype::kCsp,
                                Subtype::kEp,         Subtype::kSrq, Subtype::kRmr, Subtype::kLmr,
                                Subtype::kRequestEvd, Subtype::kCno, Subtype::kPz,  Subtype::kIa};
  return kind ? kBlame[static_cast<size_t>(*kind)] : Subtype::kFirstHandle;
}

}  // namespace

DAT_RETURN code_of(Status status) {
  if (!status.failed()) return DAT_SUCCESS;
  return DAT_CLASS_ERROR | static_cast<DAT_RETURN>(status.type) << 16 |
         subtype_number(status.subtype);
}

DAPLRXE_RARE Status status_of_exception() {
  try {
    throw;
  } catch (const Status& status) {
    return status;
  } catch (const verbs::Error& error) {
    return core::status_of(error);
  } catch (const std::bad_alloc&) {
    return core::out_of(Subtype::kMemory);
  }
}

DAT_RETURN enter(DAT_HANDLE handle, Expected kind, Body body) {
  const core::Slot* slot = slot_of(handle);
  if (slot == nullptr) return code_of(bad_handle(blame_for(kind)));
  const Uncancellable whole;
  Lock lock(*slot->adapter);
  Object* object = slot->object;
  // A closing IA waits for its callers to leave, so it can let no more in.
  if (object == nullptr || object->ia().is_closing() || (kind && object->kind() != *kind)) {
    return code_of(bad_handle(blame_for(kind)));
  }
  try {
    return code_of(body.invoke(body.closure, *object, lock));
  } catch (...) {
    return code_of(status_of_exception());
  }
}

Object& find(core::Ia& ia, DAT_HANDLE handle, Kind kind, Subtype blame) {
  Object* object = ia.adapter().find(handle);
  if (object == nullptr || object->kind() != kind || &object->ia() != &ia) throw bad_handle(blame);
  return *object;
}

core::Evd* find_evd(core::Ia& ia, DAT_HANDLE handle, unsigned streams, Subtype blame) {
  auto* evd = find_optional<core::Evd>(ia, handle, blame);
  if (evd != nullptr && !evd->accepts(streams)) throw bad_handle(blame);
  return evd;
}

void check_query(uint64_t mask, uint64_t known, const void* result) {
  if ((mask & ~known) != 0) throw bad_argument(2);
  if (result == nullptr) throw bad_argument(3);
}

bool is_graceful(DAT_CLOSE_FLAGS flags) {
  if (flags != DAT_CLOSE_ABRUPT_FLAG && flags != DAT_CLOSE_GRACEFUL_FLAG) throw bad_argument(2);
  return flags == DAT_CLOSE_GRACEFUL_FLAG;
}

DAT_RETURN free_object(DAT_HANDLE handle, Kind kind, std::optional<core::IaCounter> counter) {
  return with<Object>(handle, kind, [&](Object& object, Lock& lock) {
    core::Ia& ia = object.ia();
    ia.free(lock, object);
    if (counter) ia.counters().count(*counter);
  });
}

}  // namespace daplrxe::front
