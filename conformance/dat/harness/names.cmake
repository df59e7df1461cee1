# write_dat_names(OUTPUT HEADER [FLAG...])
# Writes a row {"ENUMERATION", "NAME", NAME} for each value that a provider can hand to a consumer.
function(write_dat_names output header)
  execute_process(COMMAND ${CMAKE_C_COMPILER} -E -P ${ARGN} -include ${header} -x c /dev/null
                  OUTPUT_VARIABLE source COMMAND_ERROR_IS_FATAL ANY)
  set(wanted "RETURN_TYPE|RETURN_SUBTYPE|EVENT_NUMBER|DTO_COMPLETION_STATUS")
  string(REGEX MATCHALL "{[^{}]*} *DAT_(${wanted}|[A-Z]+_ASYNC_ERROR_REASON)" enumerations "${source}")
  set(rows "")
  foreach(enumeration IN LISTS enumerations)
    string(REGEX MATCHALL "DAT_[A-Z0-9_]+" names "${enumeration}")
    list(POP_BACK names type)
    list(FILTER names EXCLUDE REGEX "_BASE$") # where extensions start counting; not values
    foreach(name IN LISTS names)
      string(APPEND rows "{\"${type}\", \"${name}\", ${name}},\n")
    endforeach()
  endforeach()
  file(CONFIGURE OUTPUT ${output} CONTENT "${rows}" @ONLY)
endfunction()
