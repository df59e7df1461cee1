// Looks names up in the table that names.cmake generates.
#include "harness/names.h"

#include "harness/abi.h"

namespace conformance {

std::span<const Name> all_names() {
  static constexpr Name kNames[] = {
#include "names.inc"
#if SUITE_DAT == 2
    {"DAT_EVENT_NUMBER", "DAT_IB_DTO_EVENT", DAT_IB_DTO_EVENT},  // the IB extension's
#endif
  };
  return kNames;
}

std::string name_of(std::string_view enumeration, uint32_t value) {
  for (const Name& name : all_names()) {
    if (name.value == value && name.enumeration == enumeration) return std::string(name.text);
  }
  return std::to_string(value);
}

std::string describe_return(uint32_t status) {
  std::string text = name_of("DAT_RETURN_TYPE", DAT_GET_TYPE(status));
  if (DAT_GET_SUBTYPE(status) != 0) {
    text += '(' + name_of("DAT_RETURN_SUBTYPE", DAT_GET_SUBTYPE(status)) + ')';
  }
  if (status != DAT_SUCCESS && !(status & DAT_CLASS_ERROR)) text += " without DAT_CLASS_ERROR";
  return text;
}

}  // namespace conformance
