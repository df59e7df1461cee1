// The path of a transfer, for the optimiser: left alone, it stops inlining early.
#pragma once

// Before a function that every transfer passes. All that it calls is compiled into it, up to the
// next function with either mark.
#define DAPLRXE_HOT [[gnu::flatten, gnu::noinline]]

// Before a function that such a one calls only now and then. It stays a call.
#define DAPLRXE_RARE [[gnu::noinline]]
