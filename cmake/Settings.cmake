# Compiler settings, outside packages, and the layout of the build tree.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

add_compile_options(-Wall -Wextra -Wshadow -Wconversion -Wno-sign-conversion
                    -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 12)
  add_compile_options(-Wno-stringop-overread) # It takes string_view::npos for a length.
endif()
if(FABRIC_WERROR)
  add_compile_options(-Werror)
endif()
add_compile_options($<IF:$<BOOL:${FABRIC_ASSERTIONS}>,-UNDEBUG,-DNDEBUG>)
if(FABRIC_SANITIZE)
  add_compile_options(-fsanitize=${FABRIC_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${FABRIC_SANITIZE})
endif()

if(FABRIC_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()

# The build tree has the shape of an installed one, so the command finds its parts in one way:
# relative to its own file.
set(FABRIC_BIN_DIR bin)
set(FABRIC_LIB_DIR lib)
set(FABRIC_PRELOAD_DIR lib/fabric-sim)
set(FABRIC_LIBEXEC_DIR libexec/fabric-sim)
set(FABRIC_DATA_DIR share/fabric-sim)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${FABRIC_BIN_DIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${FABRIC_LIB_DIR})

# So that a build tree can be moved, as an installed one can.
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json 3 REQUIRED)
pkg_check_modules(ibverbs REQUIRED IMPORTED_TARGET libibverbs)
pkg_check_modules(rdmacm REQUIRED IMPORTED_TARGET librdmacm)

# Ubuntu 22.04 does not package toml++. Its headers are all that is needed.
find_package(tomlplusplus 3 QUIET)
if(NOT TARGET tomlplusplus::tomlplusplus)
  message(NOTICE "toml++ is not installed, so version 3.4.0 is downloaded")
  include(FetchContent)
  FetchContent_Declare(tomlplusplus GIT_REPOSITORY https://github.com/marzer/tomlplusplus.git
                       GIT_TAG 30172438cee64926dc41fdd9c11fb3ba5b2ba9de SOURCE_SUBDIR include)
  FetchContent_MakeAvailable(tomlplusplus)
  add_library(tomlplusplus::tomlplusplus INTERFACE IMPORTED)
  target_include_directories(tomlplusplus::tomlplusplus INTERFACE ${tomlplusplus_SOURCE_DIR}/include)
endif()

if(FABRIC_TESTS)
  enable_testing()
  find_package(GTest REQUIRED)
  find_program(BATS_PROGRAM bats REQUIRED)
endif()
