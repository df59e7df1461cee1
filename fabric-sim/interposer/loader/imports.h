// Changes where the calls of a loaded object lead, for functions that we may not export ourselves.
#pragma once

#include <functional>

#include "interposer/loader/callers.h"
#include "interposer/loader/elf.h"

namespace fabric::interposer {

// With the extent of its code. Each is fully loaded, and stays so during its visit.
void for_each_object(const std::function<void(const link_map&, Extent)>& visit);

// It goes up whenever an object is loaded.
std::uint64_t objects_loaded();

// `slot` is as for_each_import() gives it.
void redirect_import(void** slot, void* function);

}  // namespace fabric::interposer
