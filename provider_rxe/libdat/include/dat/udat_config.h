/* What dat_ia_open() asks the registry for. */
#pragma once

#define DAT_VERSION_MAJOR 1
#define DAT_VERSION_MINOR 2

/* Define this as DAT_TRUE, before <dat/udat.h>, to open the "threadsafe" entries of dat.conf. */
#ifndef DAT_THREADSAFE
#define DAT_THREADSAFE DAT_FALSE
#endif
