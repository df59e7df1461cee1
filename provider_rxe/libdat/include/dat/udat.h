/* The user-level DAT 1.2 API. A program includes this header alone, and links with -ldat.
 *
 * Names, values and layouts are those of the DAT 1.2 ABI on Linux. The declarations are grouped
 * by the object that they concern.
 */
#pragma once

#include <dat/dat_adapter.h>
#include <dat/dat_connection.h>
#include <dat/dat_endpoint.h>
#include <dat/dat_error.h>
#include <dat/dat_event.h>
#include <dat/dat_memory.h>
#include <dat/dat_types.h>
#include <dat/udat_config.h>
