// In an --exact run the scheduler traces every thread, so nobody else can. It tells the supervisor
// their registers instead.
#pragma once

#include <elfutils/libdwfl.h>
#include <sys/types.h>

namespace fabric::stacks {

// In place of dwfl_linux_proc_attach().
void attach_through_scheduler(Dwfl* session, pid_t process);

}  // namespace fabric::stacks
