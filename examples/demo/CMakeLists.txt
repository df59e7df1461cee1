add_executable(fabric_demo session.cc transfer.cc)
target_link_libraries(fabric_demo PRIVATE dat2)
set_target_properties(fabric_demo PROPERTIES OUTPUT_NAME transfer EXPORT_NAME transfer
                      INSTALL_RPATH $ORIGIN/../../${FABRIC_LIB_DIR}
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${FABRIC_LIBEXEC_DIR})
add_executable(fabric-sim::transfer ALIAS fabric_demo)
install(TARGETS fabric_demo EXPORT fabric-sim
        RUNTIME DESTINATION ${FABRIC_LIBEXEC_DIR} COMPONENT tools)
