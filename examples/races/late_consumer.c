/* The race: the server's EVD has room for 4 completions, and 16 receives are posted. That works for
 * as long as the server keeps up. The cure is room for all that can be outstanding.
 *
 *   fabric-sim sweep --schedules 200 -- late_consumer */
#include <unistd.h>

#include "pair.h"

#ifdef CORRECTED
enum { kRoom = kMostMessages };
#else
enum { kRoom = 4 };
#endif

static struct pair pair;

static void* produce(void* unused) {
  await(pair.client.connection, DAT_CONNECTION_EVENT_ESTABLISHED);
  for (int i = 0; i < kMostMessages; ++i) {
    usleep(3000);
    send_message(pair.client.ep);
  }
  return unused;
}

int main(void) {
  pair_open(&pair, kRoom);
  const pthread_t producer = start_thread(produce);
  for (int i = 0; i < kMostMessages; ++i) {
    await(pair.server.transfers, DAT_DTO_COMPLETION_EVENT);
    DAT_EVENT error;
    if (dat_evd_dequeue(pair.async_errors, &error) == DAT_SUCCESS) fail("the EVD overflowed");
  }
  pthread_join(producer, NULL);
  pair_close(&pair);
  return 0;
}
