/* DAT reserves this header for adapter vendors' additions. There are none. */
#pragma once
