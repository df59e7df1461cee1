/* The user-level redirection macros, which are kept with all the others. */
#pragma once

#include <dat/dat_redirection.h>
