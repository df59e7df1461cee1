add_executable(transfer session.cc transfer.cc)
target_link_libraries(transfer PRIVATE ${DAT2_LIBRARY})
set_target_properties(transfer PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${FABRIC_LIBEXEC_DIR})
install(TARGETS transfer RUNTIME DESTINATION ${FABRIC_LIBEXEC_DIR} COMPONENT tools)
