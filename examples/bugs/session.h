/* For the DAT examples: a client that sends messages one at a time, and a server that takes them.
 *
 *   PROGRAM server [MESSAGES]
 *   PROGRAM ADDRESS [MESSAGES] */
#pragma once

#include <dat2/udat.h>

struct session {
  DAT_IA_HANDLE ia;
  DAT_EVD_HANDLE async_errors;
  DAT_EVD_HANDLE events; /* completions and connection events */
  DAT_EP_HANDLE ep;
  DAT_LMR_TRIPLET message;
};

/* The whole program, given the client's way to wait for a send. That returns zero, or says what
 * failed and returns -1, as the other functions here do. */
int session_main(int argc, char** argv, int (*await_send)(struct session*));

/* Waits for an event, and gives up if the adapter reports an asynchronous error meanwhile. */
int next_event(struct session* session, DAT_EVD_HANDLE evd, DAT_EVENT* event);

int check(DAT_RETURN result, const char* call);
int complain(const char* text);
