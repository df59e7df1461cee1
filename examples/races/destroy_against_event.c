/* The race: once its request is acknowledged, the program allows the handler some time, and frees
 * the EP. A handler that is late then reposts to an EP that is gone. The cure is to wait for the
 * handler, and not for a time.
 *
 *   fabric-sim sweep --schedules 200 -- destroy_against_event */
#include <unistd.h>

#include "pair.h"

static struct pair pair;

static void* handle_event(void* unused) {
  await(pair.server.transfers, DAT_DTO_COMPLETION_EVENT);
  must(dat_ep_post_recv(pair.server.ep, 0, NULL, (DAT_DTO_COOKIE){0}, 0), "dat_ep_post_recv");
  return unused;
}

int main(void) {
  pair_open(&pair, 2 * kMostMessages);
  const pthread_t handler = start_thread(handle_event);
  await(pair.client.connection, DAT_CONNECTION_EVENT_ESTABLISHED);
  send_message(pair.client.ep);
  await(pair.client.transfers, DAT_DTO_COMPLETION_EVENT);

#ifdef CORRECTED
  pthread_join(handler, NULL);
  must(dat_ep_free(pair.server.ep), "dat_ep_free");
#else
  usleep(10000);
  must(dat_ep_free(pair.server.ep), "dat_ep_free");
  pthread_join(handler, NULL);
#endif
  pair_close(&pair);
  return 0;
}
