#include "command/causes/dat_terms.h"

#include <array>
#include <utility>

#include "command/launch/words.h"

namespace fabric::causes {
namespace {

using Term = std::pair<std::string_view, std::string_view>;

// Each is followed by a number that only the provider knows, and which goes with it.
constexpr auto kNumberedTerms = std::to_array<Term>({
    {"QP 0x", "the EP"},
    {"CQ 0x", "the provider's CQ"},
    {" wr_id=", ""},
});

constexpr auto kTerms = std::to_array<Term>({
    {"the QP's", "the EP's"},
    {"rkey", "rmr_context"},
    {"lkey", "lmr_context"},
    {"no region or window", "no LMR or RMR"},
    {"a region", "an LMR"},
    {"a window", "an RMR"},
    {"deregistered", "freed"},
    {"deallocated", "freed"},
    {"another PD", "another PZ"},
    {"IBV_ACCESS_REMOTE_WRITE", "DAT_MEM_PRIV_REMOTE_WRITE_FLAG"},
    {"IBV_ACCESS_REMOTE_READ", "DAT_MEM_PRIV_REMOTE_READ_FLAG"},
    {"IBV_ACCESS_LOCAL_WRITE", "DAT_MEM_PRIV_LOCAL_WRITE_FLAG"},
    {"max_dest_rd_atomic", "max_rdma_read_in"},
    {"the program had moved", "the provider had moved"},
    {"its rdma_cm id", "its EP or CR"},
    {"has an id that", "has a service point that"},
});

}  // namespace

std::string in_dat_terms(std::string sentence) {
  for (const auto& [verbs, dat] : kNumberedTerms) {
    for (std::size_t at = 0; (at = sentence.find(verbs, at)) != std::string::npos;
         at += dat.size()) {
      const std::size_t end = sentence.find_first_not_of("0123456789abcdef", at + verbs.size());
      sentence.replace(at, end == std::string::npos ? end : end - at, dat);
    }
  }
  for (const auto& [verbs, dat] : kTerms) sentence = launch::replace_all(sentence, verbs, dat);
  return sentence;
}

}  // namespace fabric::causes
