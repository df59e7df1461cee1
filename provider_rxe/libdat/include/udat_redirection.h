/* The user-level redirection macros, which are kept with all the others. */
#pragma once

#include "dat_redirection.h"
