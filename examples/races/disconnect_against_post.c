/* The race: a thread sees that it is connected, and posts. Between the two, another may take
 * DISCONNECTED and free the EP. The cure is to hold the lock until the post is made.
 *
 *   fabric-sim sweep --schedules 200 -- disconnect_against_post */
#include <stdbool.h>
#include <unistd.h>

#include "pair.h"

static struct pair pair;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool connected = true;

static void* send_heartbeat(void* unused) {
  pthread_mutex_lock(&lock);
#ifdef CORRECTED
  if (connected) send_message(pair.client.ep);
  pthread_mutex_unlock(&lock);
#else
  const bool may_send = connected;
  pthread_mutex_unlock(&lock);
  if (may_send) send_message(pair.client.ep);
#endif
  return unused;
}

static void* end_session(void* unused) {
  await(pair.server.connection, DAT_CONNECTION_EVENT_ESTABLISHED);
  usleep(5000); /* The server has had enough. */
  must(dat_ep_disconnect(pair.server.ep, DAT_CLOSE_ABRUPT_FLAG), "dat_ep_disconnect");
  return unused;
}

int main(void) {
  pair_open(&pair, kMostMessages);
  await(pair.client.connection, DAT_CONNECTION_EVENT_ESTABLISHED);
  const pthread_t heartbeat = start_thread(send_heartbeat);
  const pthread_t server = start_thread(end_session);

  DAT_EVENT end; /* DISCONNECTED or BROKEN */
  DAT_COUNT more = 0;
  must(dat_evd_wait(pair.client.connection, DAT_TIMEOUT_INFINITE, 1, &end, &more), "dat_evd_wait");
  pthread_mutex_lock(&lock);
  connected = false;
  must(dat_ep_free(pair.client.ep), "dat_ep_free");
  pthread_mutex_unlock(&lock);

  pthread_join(heartbeat, NULL);
  pthread_join(server, NULL);
  pair_close(&pair);
  return 0;
}
