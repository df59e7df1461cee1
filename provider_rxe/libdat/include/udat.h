/* The user-level DAT API. A program includes this header alone: as <dat2/udat.h> for DAT 2.0, and
 * links with -ldat2; or as <dat/udat.h> for DAT 1.2, and links with -ldat.
 *
 * The two folders hold the same text, and udat_config.h says which version it declares. Names,
 * values and layouts are those of that version's ABI on Linux. The declarations are grouped by the
 * object that they concern.
 */
#pragma once

#include "dat_adapter.h"
#include "dat_connection.h"
#include "dat_endpoint.h"
#include "dat_error.h"
#include "dat_event.h"
#include "dat_memory.h"
#include "dat_types.h"
#include "udat_config.h"
#include "udat_vendor_specific.h"
