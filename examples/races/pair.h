/* Two DAT endpoints of one process, which exchange empty messages. Whatever fails here ends the
 * program with status 1. */
#pragma once

#include <dat2/udat.h>
#include <pthread.h>

enum { kMostMessages = 16 };

struct end {
  DAT_EP_HANDLE ep;
  DAT_EVD_HANDLE connection;
  DAT_EVD_HANDLE transfers;
};

struct pair {
  DAT_IA_HANDLE ia;
  DAT_EVD_HANDLE async_errors;
  struct end client;
  struct end server;
};

/* Connects the two, but takes neither's ESTABLISHED. The server has kMostMessages receives posted,
 * and room for that many of their completions. */
void pair_open(struct pair* pair, int room);
void pair_close(struct pair* pair);

void send_message(DAT_EP_HANDLE ep);
/* Waits for the next event, which must be that one. */
void await(DAT_EVD_HANDLE evd, DAT_EVENT_NUMBER wanted);
pthread_t start_thread(void* (*body)(void*));

void must(DAT_RETURN result, const char* call);
_Noreturn void fail(const char* why);
