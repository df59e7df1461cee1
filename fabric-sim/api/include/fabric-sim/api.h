/* Faults from inside a test: add a rule, release what it holds, wait for what follows.
 *
 * The program must run under `fabric-sim run`. Every call may come from any thread, but a watch
 * belongs to one thread at a time. A call that fails returns a negative errno, and
 * fabric_sim_error() then says why:
 *
 *   -ENOTCONN    the program is not in a run
 *   -EINVAL      a bad rule, event or argument
 *   -EOPNOTSUPP  this back end cannot do that
 *   -ENOENT      no such rule, or it was removed
 *   -ENOSPC      there is no room for another rule
 *   -ETIMEDOUT   it did not happen in time
 *   any other    the system failed us, as with -ENOMEM or -EMFILE
 *
 * Timeouts are in milliseconds of real time; a negative one is for ever. */
#ifndef FABRIC_SIM_API_H
#define FABRIC_SIM_API_H

#include <errno.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* Why this thread's last failed call failed. Never NULL, and good until its next call. */
const char* fabric_sim_error(void);

/* This process's node, from 1. */
int fabric_sim_node(void);

/* "sim", "rxe" or "hca"; NULL outside a run. Inside the guest of `vm` it is "rxe". */
const char* fabric_sim_backend(void);

/* How many connections the run has had. The next one will be `conn=` one more than this. */
int fabric_sim_connections(void);

/* Zero if this run can carry out the rule. Adding it may still find no room. */
int fabric_sim_check(const char* rule);

/* Adds a rule for the whole run, and returns its id. Its matches and for= count from now, and at=
 * from the start of the command. It stays when this process ends. */
int fabric_sim_add(const char* rule);

/* Lets go of what the rule holds: completions, receives, a port, a node. It stays, and may hold
 * more. */
int fabric_sim_release(int rule);

/* Lets go likewise, and ends the rule. Its counts can still be read. */
int fabric_sim_remove(int rule);

/* Either pointer may be NULL. */
int fabric_sim_counts(int rule, uint64_t* matched, uint64_t* fired);

/* Waits until the rule has fired this many times in all. -ENOENT if it is removed before that. */
int fabric_sim_wait_fired(int rule, uint64_t times, int timeout_ms);

/* A watch collects the events that any process of the run is given from its opening on.
 * Closing NULL does nothing. */
struct fabric_sim_watch;
int fabric_sim_watch_open(struct fabric_sim_watch** watch);
void fabric_sim_watch_close(struct fabric_sim_watch* watch);

/* Waits for an event, named as for --expect, and takes it from the watch; others stay there.
 * Node 0 is any node. */
int fabric_sim_wait_event(struct fabric_sim_watch* watch, const char* event, int node,
                          int timeout_ms);

/* How many such events the watch has collected so far, taken or not. */
int fabric_sim_count_events(struct fabric_sim_watch* watch, const char* event, int node);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
