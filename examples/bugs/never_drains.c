/* The bug: no send is ever signalled, so none gives up its slot in the send queue.
 *
 *   fabric-sim run --check -- never_drains */
#include "loopback.h"

int main(void) {
  struct loopback loop;
  if (loopback_open(&loop)) return 1;
#ifdef CORRECTED
  const int messages = 4;
#else
  const int messages = 64;
#endif
  for (int i = 0; i < messages; ++i) {
    if (loopback_post(&loop, NULL, 0, 0) || loopback_poll(&loop)) break;
  }
  loopback_close(&loop);
  return 0;
}
