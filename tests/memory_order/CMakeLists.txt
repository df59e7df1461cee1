# The lock-free code, as it is, under a model checker. checker.h says how.
if(FABRIC_SANITIZE OR FABRIC_FUZZ) # A program can have only one sanitizer's runtime, and this is one.
  return()
endif()
find_path(RELACY_INCLUDE_DIR relacy/relacy.hpp REQUIRED)

add_library(memory_order_checker OBJECT checker.cc)
target_include_directories(memory_order_checker SYSTEM PRIVATE ${RELACY_INCLUDE_DIR})
# Relacy's threads are fibers, and a fortified longjmp refuses to change stacks. Twin sets
# private members.
target_compile_options(memory_order_checker PRIVATE -O1 -fno-access-control -U_FORTIFY_SOURCE)

set(source ${PROJECT_SOURCE_DIR}/fabric-sim)
fabric_unit_test(memory_order
  SOURCES board_test.cc link_test.cc lock_test.cc queue_test.cc
          ${source}/device/link/channel.cc ${source}/device/uabi/rxe_queue.cc
          ${source}/shared/board/board.cc ${source}/shared/board/connections.cc
          ${source}/shared/board/rule_table.cc
  LINKS memory_order_checker fabric_rules)
# Without inlining, a fence in the source is one fence in the program.
target_compile_options(memory_order_test PRIVATE -fsanitize=thread -fno-inline -fno-builtin
                       -U_FORTIFY_SOURCE $<IF:$<CXX_COMPILER_ID:GNU>,-Wno-tsan,-Wno-unused-private-field>)
target_link_options(memory_order_test PRIVATE
  LINKER:--wrap=memcpy,--wrap=memmove,--wrap=syscall,--wrap=sched_yield)
