/* For a program that is a list of cases. Without an argument it prints them, each with its note. */
#pragma once

#include <stdio.h>

#include "pair.h"

struct named_case {
  const char* name;
  void (*run)(struct pair);
  const char* note;
};
#define CASE(function, note) \
  { #function, function, note }

static int run_case(const struct named_case* cases, int argc, char** argv) {
  for (; cases->name; ++cases) {
    if (argc < 2) {
      printf("%s%s%s\n", cases->name, *cases->note ? " " : "", cases->note);
    } else if (strcmp(argv[1], cases->name) == 0) {
      cases->run(connect_pair((struct wishes){0}));
      return 0;
    }
  }
  return argc < 2 ? 0 : 2;
}

static void post(struct ibv_qp* qp, enum ibv_wr_opcode opcode, const struct ibv_mr* local,
                 const struct ibv_mr* remote, unsigned flags) {
  NEED(!ibv_post_send(qp, request(opcode, local, remote, flags), &bad_request));
}

static void expect(struct ibv_qp* qp, const struct ibv_mr* local) {
  NEED(!ibv_post_recv(qp, receive(local), &bad_receive));
}

/* Writes the region somewhere, and waits. */
static void use(struct pair p, const struct ibv_mr* region) {
  static struct ibv_mr* target;
  if (!target) target = new_region(1 << 22, 0);
  post(p.requester, IBV_WR_RDMA_WRITE, region, target, IBV_SEND_SIGNALED);
  await(p.requests);
}

static struct ibv_mr part_of(const struct ibv_mr* region, size_t offset, size_t size) {
  struct ibv_mr part = *region;
  part.addr = (char*)part.addr + offset;
  part.length = size;
  return part;
}

static void fail_qp(struct ibv_qp* qp) {
  NEED(!ibv_modify_qp(qp, &(struct ibv_qp_attr){.qp_state = IBV_QPS_ERR}, IBV_QP_STATE));
}
