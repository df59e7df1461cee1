#include "command/launch/adapter_keys.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <stdexcept>
#include <vector>

#include "command/launch/words.h"
#include "shared/rules/quantity.h"
#include "shared/rules/spelling.h"

namespace fabric::launch {
namespace {

using board::Adapter;

constexpr std::uint64_t kAnyCount = INT32_MAX;
constexpr std::array<std::string_view, board::kGidFamilies> kGidFamilyWords = {"link", "ipv4",
                                                                               "ipv6"};

template <auto kField>
constexpr AdapterKey adapter_key(std::string_view name, std::uint64_t least = 0,
                                 std::uint64_t most = 1) {
  using Field = std::remove_reference_t<decltype(Adapter{}.*kField)>;
  return {
      name, least, most,
      [](Adapter& adapter, std::uint64_t value) { adapter.*kField = static_cast<Field>(value); },
      std::is_same_v<Field, bool>};
}

constexpr auto kAdapterKeys = std::to_array<AdapterKey>({
    adapter_key<&Adapter::vendor_id>("vendor_id", 0, UINT32_MAX),
    adapter_key<&Adapter::vendor_part_id>("vendor_part_id", 0, UINT32_MAX),
    adapter_key<&Adapter::device_cap_flags>("device_cap_flags", 0, UINT32_MAX),
    adapter_key<&Adapter::max_mr_size>("max_mr_size", 1, UINT64_MAX),
    adapter_key<&Adapter::max_qp>("max_qp", 1, 1 << 16),
    adapter_key<&Adapter::max_qp_wr>("max_qp_wr", 1, 1 << 20),
    adapter_key<&Adapter::max_sge>("max_sge", 1, 32),
    adapter_key<&Adapter::max_sge_rd>("max_sge_rd", 0, 32),
    adapter_key<&Adapter::max_cq>("max_cq", 1, kAnyCount),
    adapter_key<&Adapter::max_cqe>("max_cqe", 1, (1 << 24) - 1),
    // A key has 24 bits for the two together.
    adapter_key<&Adapter::max_mr>("max_mr", 1, 1 << 23),
    adapter_key<&Adapter::max_mw>("max_mw", 0, 1 << 22),
    adapter_key<&Adapter::max_pd>("max_pd", 1, kAnyCount),
    adapter_key<&Adapter::max_qp_rd_atom>("max_qp_rd_atom", 0, 255),
    adapter_key<&Adapter::max_qp_init_rd_atom>("max_qp_init_rd_atom", 0, 255),
    adapter_key<&Adapter::atomic_cap>("atomic_cap", 0, 2),
    adapter_key<&Adapter::max_mcast_grp>("max_mcast_grp", 0, kAnyCount),
    adapter_key<&Adapter::max_mcast_qp_attach>("max_mcast_qp_attach", 0, kAnyCount),
    adapter_key<&Adapter::max_ah>("max_ah", 0, kAnyCount),
    adapter_key<&Adapter::max_srq>("max_srq", 0, kAnyCount),
    adapter_key<&Adapter::max_srq_wr>("max_srq_wr", 0, 1 << 20),
    adapter_key<&Adapter::max_srq_sge>("max_srq_sge", 0, 32),
    adapter_key<&Adapter::num_comp_vectors>("num_comp_vectors", 1, kAnyCount),
    adapter_key<&Adapter::max_mtu>("max_mtu", 256, 4096),
    adapter_key<&Adapter::active_mtu>("active_mtu", 256, 4096),
    adapter_key<&Adapter::max_msg_sz>("max_msg_sz", 4096, 1 << 30),
    adapter_key<&Adapter::pkey_tbl_len>("pkey_tbl_len", 0, 256),
    adapter_key<&Adapter::gid_tbl_len>("gid_tbl_len", 1, Adapter::kMaxGids),
    adapter_key<&Adapter::max_inline>("max_inline", 0, 1024),
    adapter_key<&Adapter::send_blocks>("send_blocks"),
    adapter_key<&Adapter::alloc_mw>("alloc_mw"),
    adapter_key<&Adapter::peer_to_peer>("peer_to_peer"),
    adapter_key<&Adapter::routed>("routed"),
});

// [INDEX:]FAMILY[/v1], with commas between. An entry without an index follows the one before it.
void set_gids(Adapter& adapter, std::string_view list) {
  adapter.gids = {};
  std::uint64_t index = 0;
  for (const std::string& entry : split(list, ',')) {
    std::string_view word = entry;
    if (const std::size_t colon = word.find(':'); colon != word.npos) {
      index = rules::parse_number(word.substr(0, colon), 0, Adapter::kMaxGids - 1);
      word.remove_prefix(colon + 1);
    }
    const bool v1 = word.ends_with("/v1");
    if (v1 || word.ends_with("/v2")) word.remove_suffix(3);
    const auto* family = std::ranges::find(kGidFamilyWords, word);
    if (family == kGidFamilyWords.end()) {
      throw std::invalid_argument(rules::unknown_word("GID", word, kGidFamilyWords));
    }
    if (index == Adapter::kMaxGids) throw std::invalid_argument("the last index is 255");
    adapter.gids[index++] = {static_cast<board::GidFamily>(family - kGidFamilyWords.begin()), v1};
  }
}

void set_number(Adapter& adapter, const AdapterKey& key, std::string_view text) {
  if (key.is_switch) {
    if (text != "yes" && text != "no") throw std::invalid_argument("it is yes or no");
    return key.set(adapter, text == "yes" ? 1 : 0);
  }
  const std::uint64_t value = parse_attribute(text);
  if (key.name.ends_with("_mtu") &&
      (!std::has_single_bit(value) || value < key.least || value > key.most)) {
    throw std::invalid_argument("it is 256, 512, 1024, 2048 or 4096. Ethernet's 1500 gives 1024");
  }
  if (value < key.least || value > key.most) {
    throw std::invalid_argument(fmt::format("it is from {} to {}", key.least, key.most));
  }
  key.set(adapter, value);
}

}  // namespace

std::span<const AdapterKey> adapter_keys() { return kAdapterKeys; }

std::uint64_t parse_attribute(std::string_view text) {
  const bool hex = text.starts_with("0x") || text.starts_with("0X");
  const char* const end = text.data() + text.size();
  std::uint64_t value = 0;
  const auto [stop, error] =
      std::from_chars(text.data() + (hex ? 2 : 0), end, value, hex ? 16 : 10);
  if (error != std::errc{} || stop != end) {
    throw std::invalid_argument(rules::quoted_word(text) + " is not a number");
  }
  return value;
}

void set_adapter_key(Adapter& adapter, std::string_view word) {
  const std::string_view name = word.substr(0, word.find('='));
  const std::string_view value = word.substr(std::min(name.size() + 1, word.size()));
  const auto* key = std::ranges::find(kAdapterKeys, name, &AdapterKey::name);
  if (name == "device" || name == "port")
    throw std::invalid_argument(fmt::format("{}= chooses from a file, and this is a kind", name));
  if (key == kAdapterKeys.end() && name != "gids") {
    std::vector<std::string_view> names{"gids", "device", "port"};
    for (const AdapterKey& known : kAdapterKeys) names.push_back(known.name);
    throw std::invalid_argument(rules::unknown_word("key", name, names));
  }
  try {
    name == "gids" ? set_gids(adapter, value) : set_number(adapter, *key, value);
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument(fmt::format("{}: {}", name, error.what()));
  }
}

std::string gid_word(board::GidEntry entry) {
  return std::string(kGidFamilyWords.at(entry.family)) + (entry.v1 ? "/v1" : "");
}

}  // namespace fabric::launch
