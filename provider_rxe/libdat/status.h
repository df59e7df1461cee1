// Builds a failing DAT_RETURN.
#pragma once

#include "dat_error.h"

namespace daplrxe::libdat {

constexpr DAT_RETURN failure(DAT_RETURN_TYPE type, DAT_RETURN_SUBTYPE subtype = DAT_NO_SUBTYPE) {
  return DAT_CLASS_ERROR | static_cast<DAT_RETURN>(type) | static_cast<DAT_RETURN>(subtype);
}

constexpr DAT_RETURN bad_argument(DAT_RETURN_SUBTYPE which) {
  return failure(DAT_INVALID_PARAMETER, which);
}

}  // namespace daplrxe::libdat
