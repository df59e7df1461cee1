/* DAT reserves this header for adapter vendors' user-level additions. There are none. */
#pragma once

#include "dat_vendor_specific.h"
