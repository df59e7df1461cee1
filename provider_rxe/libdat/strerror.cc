// dat_strerror: the names of the return types and subtypes.
#include <algorithm>
#include <iterator>
#include <utility>

#include "libdat/status.h"

namespace {

using Named = std::pair<DAT_RETURN, const char*>;
constexpr Named kTypes[] = {
#include "dat_return_type.inc"
};
constexpr Named kSubtypes[] = {
#include "dat_return_subtype.inc"
};

}  // namespace

DAT_RETURN dat_strerror(DAT_RETURN status, const char** type, const char** subtype) {
  using daplrxe::libdat::bad_argument;
  const Named* const found = std::ranges::find_if(
      kTypes, [&](const Named& each) { return DAT_GET_TYPE(each.first) == DAT_GET_TYPE(status); });
  const size_t number = DAT_GET_SUBTYPE(status);
  if (found == std::end(kTypes) || number >= std::size(kSubtypes))
    return bad_argument(DAT_INVALID_ARG1);
  if (!type) return bad_argument(DAT_INVALID_ARG2);
  *type = found->second;
  if (subtype) *subtype = number == DAT_NO_SUBTYPE ? "" : kSubtypes[number].second;
  return DAT_SUCCESS;
}
