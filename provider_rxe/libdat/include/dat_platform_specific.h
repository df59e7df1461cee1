/* DAT's scalar types, on Linux. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <stdio.h> /* DAT programs count on it */
#include <sys/socket.h>
#include <sys/types.h>

#include "udat_config.h"

typedef int DAT_COUNT;
typedef uint32_t DAT_UINT32;
typedef uint64_t DAT_UINT64;
typedef unsigned long long DAT_UVERYLONG;
typedef void* DAT_PVOID;
typedef DAT_UINT64 DAT_PADDR;

typedef struct sockaddr DAT_SOCK_ADDR;
typedef struct sockaddr_in6 DAT_SOCK_ADDR6;
#define DAT_AF_INET AF_INET
#define DAT_AF_INET6 AF_INET6

#if DAT_VERSION_MAJOR >= 2
typedef int DAT_FD;

/* The three arguments of socket(2). */
typedef struct dat_comm {
  int domain;
  int type;
  int protocol;
} DAT_COMM;

#define DAT_IA_HANDLE_TO_UL(ia) ((unsigned long)(ia))
#define DAT_UL_TO_IA_HANDLE(number) ((DAT_IA_HANDLE)(number))

#define DAT_API /* the calling convention, which is the ordinary one */
#endif

/* Every provider's optimal_buffer_alignment divides this. */
#ifndef DAT_OPTIMAL_ALIGNMENT
#define DAT_OPTIMAL_ALIGNMENT 256
#endif

/* DAT programs mark their own parameters with these. */
#ifndef IN
#define IN
#endif
#ifndef OUT
#define OUT
#endif
#ifndef INOUT
#define INOUT
#endif

/* Opens each function that libdat exports. */
#ifdef __cplusplus
#define DAT_EXPORT extern "C" __attribute__((visibility("default")))
#else
#define DAT_EXPORT extern __attribute__((visibility("default")))
#endif
