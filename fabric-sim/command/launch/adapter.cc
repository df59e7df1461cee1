#include "command/launch/adapter.h"

#include <fmt/core.h>

#include <algorithm>
#include <sstream>
#include <stdexcept>

#include "command/launch/adapter_keys.h"
#include "command/launch/devinfo.h"
#include "command/launch/files.h"
#include "command/launch/likeness.h"
#include "shared/rules/spelling.h"

namespace fabric::launch {
namespace {

// Each kind's values where they are not RoCE's, in the order of board::kAdapterKinds.
constexpr std::array<std::string_view, board::kAdapterKinds.size()> kKindDefaults = {
    "",
    "pkey_tbl_len=8 gids=link",
    "device_cap_flags=0x1222c00 max_sge_rd=1 atomic_cap=0 max_ah=0 max_mcast_grp=0 "
    "max_mcast_qp_attach=0 pkey_tbl_len=0 gid_tbl_len=1 gids=link",
};

constexpr std::string_view kSoftRoceLimits =
    "max_qp_wr=1048576 max_srq_wr=1048576 max_sge=32 max_sge_rd=32 max_srq_sge=32 max_inline=512 "
    "max_cqe=32767";

Words blank_separated(std::string_view text) {
  Words words;
  std::istringstream in{std::string(text)};
  for (std::string word; in >> word;) words.push_back(word);
  return words;
}

const board::AdapterKind* kind_named(std::string_view name) {
  const auto* kind = std::ranges::find(board::kAdapterKinds, name, &board::AdapterKind::name);
  return kind != board::kAdapterKinds.end() ? kind : nullptr;
}

std::string unknown_kind(std::string_view name) {
  std::vector<std::string_view> names;
  names.reserve(board::kAdapterKinds.size());
  for (const board::AdapterKind& kind : board::kAdapterKinds) names.push_back(kind.name);
  return rules::unknown_word("adapter", name, names);
}

void check_adapter(const board::Adapter& adapter) {
  const auto need = [](bool condition, const char* otherwise) {
    if (!condition) throw std::invalid_argument(otherwise);
  };
  const bool roce = adapter.kind_index == board::Adapter::kRoce;
  need(adapter.active_mtu <= adapter.max_mtu, "active_mtu is above max_mtu");
  need(std::ranges::all_of(std::span(adapter.gids).subspan(adapter.gid_tbl_len),
                           &board::GidEntry::is_empty),
       "gids has more entries than gid_tbl_len");
  need(!roce || adapter.gid_index(board::kIpv4), "gids needs an ipv4 entry, which rdma_cm uses");
  need(
      roce || (adapter.gids[0].family == board::kLinkLocal && !adapter.gids[0].v1 &&
               std::ranges::all_of(std::span(adapter.gids).subspan(1), &board::GidEntry::is_empty)),
      "gids is for roce");
  need(roce || !adapter.routed, "routed is for roce");
  need(adapter.kind().over_tcp || !adapter.peer_to_peer, "peer_to_peer is for iwarp");
  need(adapter.kind().over_tcp || adapter.pkey_tbl_len != 0, "only iwarp has no P_Key table");
  need(adapter.kind().has_unreliable_qps || adapter.max_ah + adapter.max_mcast_grp == 0,
       "iwarp has no address handles and no multicast");
}

std::string read_devinfo_file(const std::string& path) try {
  return read_file(path, kMaxDevinfoSize);
} catch (const std::system_error& error) {
  throw std::invalid_argument(rules::printable(error.what()));
}

// Takes the keys from the end, so that a file's name may have blanks.
Words take_keys(std::string& value) {
  constexpr const char* kBlanks = " \t\r\n";
  Words keys;
  for (;;) {
    value.erase(value.find_last_not_of(kBlanks) + 1);
    const std::size_t blank = value.find_last_of(kBlanks);
    if (blank == value.npos || value.find('=', blank) == value.npos || exists(value)) break;
    keys.insert(keys.begin(), value.substr(blank + 1));
    value.erase(blank);
  }
  value.erase(0, value.find_first_not_of(kBlanks));
  return keys;
}

}  // namespace

AdapterChoice choose_adapter(const std::string& value) {
  std::string name = value;
  Words keys = take_keys(name);
  if (kind_named(name) != nullptr) {
    keys.insert(keys.begin(), name);
    make_adapter(join(keys, " "));
    return {join(keys, " ")};
  }
  if (!exists(name) && name.find_first_of("/.") == name.npos) {
    throw std::invalid_argument(unknown_kind(name) + " Nor is there such a file.");
  }
  return choose_adapter(read_devinfo_file(name), name, keys);
}

AdapterChoice choose_adapter(std::string_view text, const std::string& name, const Words& keys) {
  PortChoice wanted;
  Words changes;
  for (const std::string& key : keys) {
    if (key.starts_with("device=")) {
      wanted.device = key.substr(key.find('=') + 1);
    } else if (key.starts_with("port=")) {
      wanted.port = key.substr(key.find('=') + 1);
    } else {
      changes.push_back(key);
    }
  }
  AdapterChoice choice = imitate(parse_devinfo(text, name), wanted, changes);
  make_adapter(choice.description);
  return choice;
}

board::Adapter make_adapter(std::string_view description, board::Profile profile) {
  const Words words = blank_separated(description);
  const std::string name = words.empty() ? "" : words[0];
  const board::AdapterKind* kind = kind_named(name);
  if (kind == nullptr) throw std::invalid_argument(unknown_kind(name));

  board::Adapter adapter{static_cast<board::Adapter::Kind>(kind - board::kAdapterKinds.data())};
  const auto set = [&](std::span<const std::string> keys) {
    for (const std::string& key : keys) set_adapter_key(adapter, key);
  };
  set(blank_separated(kKindDefaults[adapter.kind_index]));
  if (profile == board::Profile::kRxe) {
    if (adapter.kind_index != board::Adapter::kRoce) {
      throw std::invalid_argument(
          fmt::format("--profile rxe is Soft-RoCE, which cannot be an {} adapter", name));
    }
    set(blank_separated(kSoftRoceLimits));
  }
  set(std::span(words).subspan(1));
  adapter.max_sge_rd = std::min(adapter.max_sge_rd, adapter.max_sge);
  check_adapter(adapter);
  return adapter;
}

}  // namespace fabric::launch
