/* The part of DAT that kernel and user consumers share. Only the user-level API exists here. */
#pragma once

#include "udat.h"
