/* The part of api_test that shows the header to be C. */
#include <fabric-sim/api.h>
#include <infiniband/verbs.h>

int failures_under_a_rule_from_c(void) {
  const int rule = fabric_sim_add("fail call=ibv_get_device_list");
  uint64_t fired = 0;
  if (rule < 0 || ibv_get_device_list(NULL) != NULL) return -1;
  if (fabric_sim_remove(rule) < 0 || fabric_sim_counts(rule, NULL, &fired) < 0) return -1;
  return (int)fired;
}
