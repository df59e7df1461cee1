// One entry of the registry that names this library.
#pragma once

#include <array>
#include <string>

#include "front/call.h"

namespace daplrxe::front {

// Never destroyed: a freed handle still leads the registry to `table`.
struct Provider {
  explicit Provider(const DAT_PROVIDER_INFO& entry);

  static Provider& of(const core::Ia& ia);

  // Opens an IA of the registered entry with that name.
  static DAT_RETURN open(const char* name, bool thread_safe, DAT_COUNT async_length,
                         DAT_EVD_HANDLE* async_evd, DAT_IA_HANDLE* ia);

  DAT_PROVIDER table{};
  DAT_PROVIDER_INFO info;
  core::Adapter adapter{&table};
  std::string parameters;
  bool registered = false;
  Provider* next = nullptr;

  // What dat_ia_query points the consumer to.
  std::array<DAT_NAMED_ATTR, 9> named_attributes{};
};

}  // namespace daplrxe::front
