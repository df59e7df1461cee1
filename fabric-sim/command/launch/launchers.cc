#include "command/launch/launchers.h"

#include <cstdlib>

namespace fabric::launch {

Environment launcher_defaults(const Node& node) {
  const auto host_file = node.environment.find(kHostFileVariable);
  if (host_file == node.environment.end()) return {};
  Environment defaults{
      // Where each launcher looks for its hosts: MPICH's, Open MPI 4's and Open MPI 5's.
      {"HYDRA_HOST_FILE", host_file->second},
      {"OMPI_MCA_orte_default_hostfile", host_file->second},
      {"PRTE_MCA_prte_default_hostfile", host_file->second},
      // The nodes share one machine's cores. Open MPI would fill the first node with a rank for
      // each core, and bind the first rank of every node to the same one.
      {"OMPI_MCA_orte_set_default_slots", "1"},
      {"PRTE_MCA_prte_set_default_slots", "1"},
      {"OMPI_MCA_rmaps_base_oversubscribe", "1"},
      {"PRTE_MCA_rmaps_default_mapping_policy", "slot:oversubscribe"},
      {"OMPI_MCA_hwloc_base_binding_policy", "none"},
      {"PRTE_MCA_hwloc_default_binding_policy", "none"},
      // Debian's settings rule UCX out, and Open MPI itself prefers it only on Mellanox's adapters.
      {"OMPI_MCA_pml", ""},
      {"OMPI_MCA_osc", ""},
      {"OMPI_MCA_pml_ucx_devices", "any"},
      // It would ask the kernel for a route through an interface that only the node knows.
      {"PRTE_MCA_prtereachable", "^netlink"},
  };
  // On Mellanox's adapters UCX closes a connection without a packet. Elsewhere it sends one unless
  // every send was signalled, and MPICH 5 then retries for 9 s if the peer has closed first.
  if (std::getenv("UCX_TLS") == nullptr) defaults["UCX_RC_VERBS_TX_CQ_MODERATION"] = "0";
  // In a run within a run, the outer one's host file is no choice of the user's.
  const char* const outer = std::getenv(kHostFileVariable);
  std::erase_if(defaults, [&](const auto& variable) {
    const char* const value = std::getenv(variable.first.c_str());
    return value != nullptr && (outer == nullptr || std::string_view(value) != outer);
  });
  return defaults;
}

}  // namespace fabric::launch
