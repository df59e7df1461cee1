add_executable(fabric_demo session.cc transfer.cc)
target_link_libraries(fabric_demo PRIVATE dat2)
set_target_properties(fabric_demo PROPERTIES OUTPUT_NAME transfer INSTALL_RPATH $ORIGIN/../../${FABRIC_LIB_DIR}
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${FABRIC_LIBEXEC_DIR})
install(TARGETS fabric_demo RUNTIME DESTINATION ${FABRIC_LIBEXEC_DIR} COMPONENT tools)
