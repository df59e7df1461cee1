// What the optimiser cannot guess about the path of a packet. Left alone, it stops inlining early,
// and takes code behind a dozen checks to be rare.
#pragma once

// Before a function that every packet passes. All that it calls is compiled into it, up to the next
// function with either mark.
#define FABRIC_HOT [[gnu::hot, gnu::flatten, gnu::noinline]]

// Before a function that such a one calls only for faults, errors or set-up. It stays a call.
#define FABRIC_RARE [[gnu::noinline]]

namespace fabric {

inline void relax_processor() {
#ifdef __x86_64__
  asm volatile("pause");
#else
  asm volatile("isb");
#endif
}

inline void prefetch_to_write(const void* line) {
#ifdef __x86_64__
  // Without -mprfchw the builtin fetches only for reading. Older processors ignore this.
  asm volatile("prefetchw (%0)" : : "r"(line));
#else
  __builtin_prefetch(line, 1);
#endif
}

}  // namespace fabric
