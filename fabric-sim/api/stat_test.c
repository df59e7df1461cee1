/* <fabric-sim/stat.h> from C, inside a run. Prints what `fabric-sim stat` makes of its source. */
#include <errno.h>
#include <fabric-sim/api.h>
#include <fabric-sim/stat.h>
#include <infiniband/verbs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void check(int holds, int line) {
  if (holds) return;
  fprintf(stderr, "stat_test.c:%d failed; the last error: %s\n", line, fabric_sim_error());
  exit(1);
}
#define CHECK(condition) check((condition) != 0, __LINE__)

enum { kJobs = 40 };

struct job {
  uint64_t id;
  char owner[8];
};

static size_t list_jobs(void* context, void* records, size_t room) {
  struct job* jobs = records;
  for (size_t i = 0; i < kJobs && room >= kJobs; ++i) {
    jobs[i].id = i;
    memcpy(jobs[i].owner, context, sizeof jobs[i].owner);
  }
  return kJobs;
}

static void test_regions_and_queues(void) {
  static char memory[2][100];
  struct ibv_context* context = ibv_open_device(ibv_get_device_list(NULL)[0]);
  struct ibv_pd* pd = ibv_alloc_pd(context);
  struct ibv_mr* first = ibv_reg_mr(pd, memory[0], 100, IBV_ACCESS_REMOTE_READ);
  struct ibv_mr* second = ibv_reg_mr(pd, memory[1], 50, IBV_ACCESS_REMOTE_READ);
  struct fabric_sim_stat_mr regions[2] = {0};
  size_t count = 0;
  size_t size = 0;
  CHECK(fabric_sim_stat("mrs", NULL, 0, &count, &size) == -ERANGE);
  CHECK(count == 2 && size == sizeof regions[0]);
  CHECK(fabric_sim_stat("mrs", regions, sizeof regions - 1, &count, &size) == -ERANGE);
  CHECK(count == 2 && regions[0].length == 0);

  CHECK(ibv_dereg_mr(first) == 0);
  CHECK(fabric_sim_stat("mrs", regions, sizeof regions, &count, &size) == 0 && count == 1);
  CHECK(regions[0].node == 1 && regions[0].pid == (uint64_t)getpid());
  CHECK(regions[0].address == (uintptr_t)memory[1] && regions[0].length == 50);
  CHECK(regions[0].lkey == second->lkey && regions[0].rkey == second->rkey);

  CHECK(fabric_sim_stat("srqs", NULL, 0, &count, &size) == 0 && count == 0);
  struct ibv_srq_init_attr init = {.attr = {.max_wr = 7, .max_sge = 1}};
  struct ibv_srq* srq = ibv_create_srq(pd, &init);
  struct fabric_sim_stat_srq shared;
  CHECK(fabric_sim_stat("srqs", &shared, sizeof shared, &count, &size) == 0 && count == 1);
  CHECK(shared.handle == (uintptr_t)srq && shared.length >= 7);
}

static void test_own_source(void) {
  struct fabric_sim_field fields[] = {{"id", FABRIC_SIM_NUMBER, offsetof(struct job, id), 8},
                                      {"owner", FABRIC_SIM_TEXT, offsetof(struct job, owner), 8}};
  char owner[] = "full\"one";
  struct fabric_sim_source source = {"jobs", sizeof(struct job), fields, 2, list_jobs, owner};
  struct job jobs[kJobs];
  size_t count = 0;
  size_t size = 0;
  CHECK(fabric_sim_source_register(&source) == 0);
  CHECK(fabric_sim_source_register(&source) == -EEXIST);
  CHECK(fabric_sim_stat("jobs", jobs, sizeof jobs, &count, &size) == 0);
  CHECK(count == kJobs && size == sizeof(struct job) && jobs[kJobs - 1].id == kJobs - 1);
  CHECK(system("fabric-sim stat jobs --json") == 0);

  CHECK(fabric_sim_source_deregister("jobs") == 0);
  CHECK(fabric_sim_source_deregister("jobs") == -ENOENT);
  CHECK(fabric_sim_stat("jobs", jobs, sizeof jobs, &count, &size) == -ENOENT && count == 0);
  source.name = "mrs";
  CHECK(fabric_sim_source_register(&source) == -EEXIST);
  fields[1].size = 9;
  source.name = "jobs";
  CHECK(fabric_sim_source_register(&source) == -EINVAL);
  CHECK(fabric_sim_source_register(NULL) == -EINVAL);
  CHECK(fabric_sim_stat("mrs", NULL, 8, &count, &size) == -EINVAL);
}

int main(void) {
  test_regions_and_queues();
  test_own_source();
  return 0;
}
