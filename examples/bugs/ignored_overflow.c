/* The bug: the client waits for its completion, and never looks at the asynchronous EVD. An EVD
 * that overflows loses the event, and says so only there.
 *
 *   fabric-sim sweep --server 'ignored_overflow server' -- ignored_overflow {server} */
#include "session.h"

static int await_send(struct session* session) {
  DAT_EVENT event;
#ifdef CORRECTED
  if (next_event(session, session->events, &event)) return -1;
#else
  DAT_COUNT more = 0;
  if (check(dat_evd_wait(session->events, DAT_TIMEOUT_INFINITE, 1, &event, &more),
            "dat_evd_wait")) {
    return -1;
  }
#endif
  const int sent = event.event_number == DAT_DTO_COMPLETION_EVENT &&
                   event.event_data.dto_completion_event_data.status == DAT_DTO_SUCCESS;
  return sent ? 0 : complain("the send failed");
}

int main(int argc, char** argv) { return session_main(argc, argv, await_send); }
