/* The race: one thread of the server makes a session when ESTABLISHED comes, and another uses it
 * when data comes. Nothing orders two EVDs. The cure is to make the session before accepting.
 *
 *   fabric-sim sweep --schedules 200 -- early_data */
#include <stdatomic.h>
#include <unistd.h>

#include "pair.h"

static struct pair pair;
static atomic_bool has_session;

static void* take_connection(void* unused) {
  await(pair.server.connection, DAT_CONNECTION_EVENT_ESTABLISHED);
  has_session = 1;
  return unused;
}

static void* take_data(void* unused) {
  await(pair.server.transfers, DAT_DTO_COMPLETION_EVENT);
  if (!has_session) fail("data came for a connection that has no session");
  return unused;
}

int main(void) {
#ifdef CORRECTED
  has_session = 1;
#endif
  pair_open(&pair, kMostMessages);
  const pthread_t connections = start_thread(take_connection);
  const pthread_t data = start_thread(take_data);

  await(pair.client.connection, DAT_CONNECTION_EVENT_ESTABLISHED);
  usleep(10000); /* The client prepares its request. */
  send_message(pair.client.ep);

  pthread_join(connections, NULL);
  pthread_join(data, NULL);
  pair_close(&pair);
  return 0;
}
