#include "command/launch/steering.h"

#include <algorithm>
#include <array>
#include <cctype>

namespace fabric::launch {
namespace {

constexpr std::array kSteeringPrefixes{
    "DAPL_",  "DAT_",     "FI_",   "GASNET_", "GLOO_",      "HCOLL_",    "HYDRA_",    "IBV_",
    "I_MPI_", "MLX4_",    "MLX5_", "MPICH_",  "MPIR_CVAR_", "MV2_",      "MVP_",      "NCCL_",
    "OMPI_",  "NVSHMEM_", "OPAL_", "PSM2_",   "PSM3_",      "PMIX_MCA_", "PRTE_MCA_", "RCCL_",
    "RDMAV_", "RDMA_",    "UCC_",  "UCX_",    "VERBS_"};

// The last three are Open MPI's key for a job, libfabric's, and lists of other variables.
constexpr std::array kSecretWords{"KEY",  "TOKEN",   "SECRET", "PASSW",     "_PASS",
                                  "PWD",  "AUTH",    "CRED",   "PRIVATE",   "COOKIE",
                                  "CERT", "LICEN",   "BEARER", "SIGNATURE", "PRECONDITION",
                                  "UUID", "ENV_LIST"};

bool looks_secret(std::string text) {
  for (char& letter : text)
    letter = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
  for (const char* harmless : {"PKEY", "_RKEY", "_QKEY", "CREDIT"}) {
    text = replace_all(std::move(text), harmless, "_");
  }
  const bool has_login = text.find('@', std::min(text.find("://"), text.size())) != text.npos;
  return has_login ||
         std::ranges::any_of(kSecretWords, [&](auto word) { return text.find(word) != text.npos; });
}

}  // namespace

bool is_recordable(std::string_view name, std::string_view value) {
  const auto fits = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  return std::ranges::any_of(kSteeringPrefixes,
                             [&](auto start) { return name.starts_with(start); }) &&
         std::ranges::all_of(name, fits) && name != "DAT_OVERRIDE" &&  // which each run sets
         !looks_secret(std::string(name)) && !looks_secret(std::string(value));
}

Environment steering_variables() {
  Environment variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const std::string_view name = text.substr(0, text.find('='));
    const std::string_view value = text.substr(std::min(name.size() + 1, text.size()));
    if (is_recordable(name, value)) variables.emplace(name, value);
  }
  return variables;
}

}  // namespace fabric::launch
