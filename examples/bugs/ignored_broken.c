/* The bug: after a failed send, the client waits to hear that the peer has disconnected. But a
 * connection that fails ends with BROKEN, and nothing comes after that.
 *
 *   fabric-sim sweep --server 'ignored_broken server' -- ignored_broken {server} */
#include "session.h"

static int await_send(struct session* session) {
  for (;;) {
    DAT_EVENT event;
    if (next_event(session, session->events, &event)) return -1;
    switch (event.event_number) {
      case DAT_DTO_COMPLETION_EVENT:
        if (event.event_data.dto_completion_event_data.status == DAT_DTO_SUCCESS) return 0;
        break; /* a connection event will say why */
      case DAT_CONNECTION_EVENT_DISCONNECTED: return complain("the server has left");
#ifdef CORRECTED
      case DAT_CONNECTION_EVENT_BROKEN: return complain("the connection broke");
#endif
      default: break;
    }
  }
}

int main(int argc, char** argv) { return session_main(argc, argv, await_send); }
