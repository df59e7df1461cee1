// What the consumer is told when a call beneath the provider fails.
#include "core/status.h"

#include <string_view>

namespace daplrxe::core {
namespace {

Subtype resource_of(std::string_view call) {
  static constexpr std::pair<std::string_view, Subtype> kResources[] = {
      {"pthread_create", Subtype::kErrorHandler},
      {"ibv_alloc_pd", Subtype::kProtectionDomain},
      {"ibv_reg_mr", Subtype::kMemoryRegion},
      {"ibv_alloc_mw", Subtype::kMemoryRegion},
      {"ibv_create_cq", Subtype::kTransportEvd},
      {"ibv_resize_cq", Subtype::kTransportEvd},
      {"ibv_create_qp", Subtype::kTransportEndpoint},
      {"rdma_create_id", Subtype::kTransportEndpoint},
      {"ibv_create_srq", Subtype::kSharedQueue},
      {"ibv_modify_srq", Subtype::kSharedQueue},
  };
  for (const auto& [name, resource] : kResources) {
    if (name == call) return resource;
  }
  return Subtype::kMemory;
}

}  // namespace

Status status_of(const verbs::Error& error) {
  switch (error.code) {
    case ENOMEM:
    case ENOSPC:
    case ENOBUFS:
    case EAGAIN:
    case EMFILE:
    case ENFILE:
    case EPERM:  // As when no memory at all may be locked.
      return out_of(resource_of(error.call));
    case ENODEV: return out_of(Subtype::kDevice);
    case EOPNOTSUPP:
    case ENOSYS: return kNotSupported;
    default: return {Type::kInternalError};
  }
}

}  // namespace daplrxe::core
