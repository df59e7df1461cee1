#include "command/launch/likeness.h"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <stdexcept>

#include "command/launch/adapter_keys.h"
#include "shared/rules/spelling.h"

namespace fabric::launch {
namespace {

// What ibv_devinfo does not show, and the driver's source does.
struct DriverHabits {
  std::uint64_t vendor;
  std::uint64_t first_part;
  std::uint64_t last_part;
  std::string_view keys;
};

constexpr auto kDriverHabits = std::to_array<DriverHabits>({
    {0x02c9, 4113, 4199, "send_blocks=yes max_inline=828"},    // mlx5
    {0x02c9, 41680, 41799, "send_blocks=yes max_inline=828"},  // mlx5 in BlueField
    {0x8086, 0x1591, 0x159b, "max_inline=101"},                // irdma on the E810
    {0x8086, 0x37cc, 0x37d9, "max_inline=48"},                 // irdma on the X722
    {0x14e4, 0, 0xffff, "alloc_mw=no"},                        // bnxt_re
    {0xffffff, 0, 0, "max_inline=512"},                        // rxe
});

// The iWARP drivers that use RFC 6581's peer-to-peer mode unless they are told not to.
constexpr std::array<std::uint64_t, 2> kPeerToPeerVendors = {0x1425, 0x8086};  // cxgb4, irdma

// A line that shows a feature which sim lacks, unless its value begins with 0.
struct MissingFeature {
  std::string_view line;
  std::string_view name;
};

constexpr auto kMissingFeatures = std::to_array<MissingFeature>({
    {"XRC", "XRC"},
    {"EXP_DC_TRANSPORT", "DC"},
    {"AUTO_PATH_MIG", "path migration"},
    {"ODP_SUPPORT", "on-demand paging"},
    {"EXP_ODP", "on-demand paging"},
    {"MANAGED_FLOW_STEERING", "flow steering"},
    {"rawpacketcaps", "raw packet QPs"},
    {"max_num_tags", "tag matching"},
    {"maximumavailabledevicememory", "device memory"},
    {"hca_core_clock", "completion timestamps"},
});

std::string first_word(std::string_view text) {
  return std::string(text.substr(0, text.find_first_of(" ,")));
}

bool says(const DevinfoLines& lines, std::string_view name, std::string_view word) {
  const auto line = lines.find(name);
  return line != lines.end() && first_word(line->second.value) == word;
}

bool is_active(const DevinfoPort& port) { return says(port.lines, "state", "PORT_ACTIVE"); }

bool has_key(const Words& keys, std::string_view name) {
  return std::ranges::any_of(
      keys, [&](std::string_view key) { return key.substr(0, key.find('=')) == name; });
}

[[noreturn]] void refuse_at(const std::string& place, std::string_view why) {
  throw std::invalid_argument(fmt::format("{}: {}", place, rules::printable(why)));
}

class Likeness {
 public:
  Likeness(const DevinfoDevice& device, const DevinfoPort& port, const Words& changes)
      : device_(device), port_(port) {
    read_kind();
    for (const AdapterKey& key : adapter_keys()) {
      if (!has_key(changes, key.name)) read_limit(key);
    }
    if (kind_ == board::Adapter::kRoce && !has_key(changes, "gids")) read_gids();
    add_driver_habits();
    for (const std::string& change : changes) set(change);
    note_what_is_missing();
  }

  const board::AdapterKind& kind() const { return board::kAdapterKinds[kind_]; }
  std::string description() const { return fmt::format("{} {}", kind().name, join(keys_, " ")); }
  const Words& remarks() const { return remarks_; }

 private:
  // The device's lines first, since the last port's run on into whatever was saved after them.
  const DevinfoLine* find(std::string_view name) const {
    for (const DevinfoLines* lines : {&device_.lines, &port_.lines}) {
      if (const auto found = lines->find(name); found != lines->end()) return &found->second;
    }
    return nullptr;
  }

  const DevinfoLine& need(std::string_view name) const {
    if (const DevinfoLine* line = find(name)) return *line;
    refuse_at(device_.place,
              fmt::format("{} has no line `{}:`. Save the whole output of `ibv_devinfo -v`, with "
                          "the -v",
                          device_.name, name));
  }

  // The value of `atomic_cap` is the number in its brackets. What is missing counts as 0.
  std::uint64_t number(std::string_view name) const {
    const DevinfoLine* line = find(name);
    if (line == nullptr) return 0;
    std::string text = first_word(line->value);
    if (name == "atomic_cap") return text == "ATOMIC_NONE" ? 0 : text == "ATOMIC_GLOB" ? 2 : 1;
    if (text.starts_with('-')) return INT32_MAX;  // An unsigned count, printed as a signed one
    try {
      return parse_attribute(text);
    } catch (const std::invalid_argument& error) {
      refuse_at(line->place, fmt::format("{}: {}", name, error.what()));
    }
  }

  void set(const std::string& word) {
    const std::string start = word.substr(0, word.find('=') + 1);
    std::erase_if(keys_, [&](const std::string& key) { return key.starts_with(start); });
    keys_.push_back(word);
  }

  void read_kind() {
    const DevinfoLine& transport = need("transport");
    for (const char* name : {"max_qp_wr", "max_sge", "max_cqe", "active_mtu", "gid_tbl_len"}) {
      need(name);
    }
    const DevinfoLine& link = need("link_layer");
    if (first_word(transport.value) == "iWARP") {
      kind_ = board::Adapter::kIwarp;
    } else if (first_word(transport.value) != "InfiniBand") {
      refuse_at(
          transport.place,
          fmt::format("the transport of {} is {}, and sim has only InfiniBand, RoCE and iWARP",
                      device_.name, rules::quoted_word(transport.value)));
    } else if (link.value == "InfiniBand" || link.value == "IB") {
      kind_ = board::Adapter::kInfiniband;
    } else if (link.value != "Ethernet") {
      refuse_at(link.place, fmt::format("the link layer {} is neither InfiniBand nor Ethernet",
                                        rules::quoted_word(link.value)));
    }
  }

  void read_limit(const AdapterKey& key) {
    const DevinfoLine* line = find(key.name);
    const bool unreliable = key.name == "max_ah" || key.name.starts_with("max_mcast");
    if (line == nullptr || key.is_switch || (unreliable && !kind().has_unreliable_qps)) return;
    const std::uint64_t value = number(key.name);
    // Some drivers leave these at 0, and set no limit.
    if (value == 0 && (key.least != 0 || key.name == "max_ah" || key.name == "max_sge_rd")) return;
    if (value > key.most) lowered_.push_back(fmt::format("{} {}", key.name, key.most));
    const std::uint64_t taken = std::min(value, key.most);
    const std::string word = line->value.starts_with("0x")
                                 ? fmt::format("{}={:#x}", key.name, taken)
                                 : fmt::format("{}={}", key.name, taken);
    try {
      board::Adapter trial;
      set_adapter_key(trial, word);
    } catch (const std::invalid_argument& error) {
      refuse_at(line->place, error.what());
    }
    set(word);
  }

  static board::GidFamily family_of(const DevinfoLine& line) {
    in6_addr address{};
    if (::inet_pton(AF_INET6, first_word(line.value).c_str(), &address) == 1) {
      if (IN6_IS_ADDR_V4MAPPED(&address)) return board::kIpv4;
      return IN6_IS_ADDR_LINKLOCAL(&address) ? board::kLinkLocal : board::kIpv6;
    }
    // People blank out their addresses before they post them, and often leave the start.
    if (line.value.starts_with("fe80:")) return board::kLinkLocal;
    if (line.value.starts_with("::ffff:") || line.value.find("0000:ffff:") != line.value.npos) {
      return board::kIpv4;
    }
    refuse_at(line.place,
              rules::quoted_word(line.value) + " is not a GID. gids= can replace the table");
  }

  void read_gids() {
    const auto entry = [&](std::uint32_t index) { return find(fmt::format("GID[{}]", index)); };
    const std::uint64_t length = std::clamp<std::uint64_t>(number("gid_tbl_len"), 1, kGidRoom);
    Words words;
    std::array<int, board::kGidFamilies> addresses{};
    bool guessed = false;
    std::uint32_t next = 0;
    for (std::uint32_t index = 0; index < length; ++index) {
      const DevinfoLine* line = entry(index);
      if (line == nullptr) continue;
      // Old releases give no version. There Linux lists an address for v1, and then again for v2.
      const bool typed = line->value.find("RoCE") != line->value.npos;
      const DevinfoLine* after = entry(index + 1);
      const board::GidEntry gid{
          family_of(*line),
          typed ? line->value.ends_with('1') : after != nullptr && after->value == line->value};
      guessed |= !typed;
      const bool has_twin = gid.v1 && after != nullptr && family_of(*after) == gid.family &&
                            !(typed && after->value.ends_with('1'));
      addresses[gid.family] += has_twin ? 0 : 1;
      words.push_back((index == next ? "" : fmt::format("{}:", index)) + gid_word(gid));
      next = index + 1;
    }
    if (guessed) remark("the file does not say which GIDs are RoCE v1, so that is a guess");
    if (std::ranges::max(addresses) > 1) {
      remark("a node has one address of each family, so several GIDs have the same value");
    }
    if (addresses[board::kIpv4] == 0) {
      if (next == kGidRoom) refuse_at(device_.place, "the GID table has no room for an IPv4 entry");
      words.emplace_back("ipv4");
      if (next == length) set(fmt::format("gid_tbl_len={}", next + 1));
      remark(fmt::format("the port has no IPv4 GID, which nodes need, so index {} is one", next));
    }
    set("gids=" + join(words, ","));
  }

  void add_driver_habits() {
    const std::uint64_t vendor = number("vendor_id");
    const std::uint64_t part = number("vendor_part_id");
    for (const DriverHabits& driver : kDriverHabits) {
      if (driver.vendor != vendor || part < driver.first_part || part > driver.last_part) continue;
      for (const std::string& key : split(driver.keys, ' ')) set(key);
    }
    if (kind().over_tcp && std::ranges::count(kPeerToPeerVendors, vendor) != 0) {
      set("peer_to_peer=yes");
    }
  }

  void note_what_is_missing() {
    Words missing{"the device's name", "the link's speed"};
    for (const MissingFeature& feature : kMissingFeatures) {
      const DevinfoLine* line = find(feature.line);
      const bool shown = line != nullptr && !line->value.starts_with('0');
      if (shown && missing.back() != feature.name) missing.emplace_back(feature.name);
    }
    if (kind().has_lids && number("port_lmc") != 0)
      missing.emplace_back("more than one LID a port");
    if (number("phys_port_cnt") > 1) missing.emplace_back("more than one port");
    if (!is_active(port_)) missing.emplace_back("a port that is not active");
    remark("not imitated: " + join(missing, ", "));
    if (!lowered_.empty()) remark("lowered to the most that sim has: " + join(lowered_, ", "));
    if (!has_key(keys_, "max_inline")) {
      remark(fmt::format("no file shows the inline limit, so it is {}; max_inline=N sets it",
                         board::Adapter{}.max_inline));
    }
  }

  void remark(const std::string& text) { remarks_.push_back("--adapter: " + text); }

  static constexpr std::uint32_t kGidRoom = board::Adapter::kMaxGids;

  const DevinfoDevice& device_;
  const DevinfoPort& port_;
  board::Adapter::Kind kind_ = board::Adapter::kRoce;
  Words keys_;
  Words lowered_;
  Words remarks_;
};

struct DevicePort {
  const DevinfoDevice* device;
  const DevinfoPort* port;

  std::string words() const { return fmt::format("device={} port={}", device->name, port->number); }

  // The least is the best to imitate.
  std::array<bool, 3> drawbacks() const {
    const DevinfoLines& lines = device->lines;
    return {!lines.contains("max_qp_wr"),
            !says(lines, "transport", "InfiniBand") && !says(lines, "transport", "iWARP"),
            !is_active(*port)};
  }
};

// A large machine has dozens. Several hosts, or one that was pasted twice, repeat the names.
std::string some_of(const std::vector<DevicePort>& ports) {
  constexpr std::size_t kMost = 4;
  std::set<std::string> seen;
  Words words;
  for (const DevicePort& port : ports) {
    if (seen.insert(port.words()).second && seen.size() <= kMost)
      words.push_back(rules::quoted_word(port.words()));
  }
  if (seen.size() > kMost) words.push_back(fmt::format("and {} more", seen.size() - kMost));
  return join(words, ", ");
}

}  // namespace

AdapterChoice imitate(const std::vector<DevinfoDevice>& devices, const PortChoice& wanted,
                      const Words& changes) {
  std::vector<DevicePort> all;
  for (const DevinfoDevice& device : devices) {
    for (const DevinfoPort& port : device.ports) all.push_back({&device, &port});
  }
  if (all.empty()) {
    refuse_at(devices[0].place, "no line `port:` follows. Save the whole output of ibv_devinfo -v");
  }
  std::vector<DevicePort> suitable = all;
  std::erase_if(suitable, [&](const DevicePort& one) {
    return (!wanted.device.empty() && one.device->name != wanted.device) ||
           (!wanted.port.empty() && one.port->number != wanted.port);
  });
  if (suitable.empty()) {
    throw std::invalid_argument("the file has no such port. It has " + some_of(all));
  }
  const DevicePort chosen = std::ranges::min(suitable, {}, &DevicePort::drawbacks);
  const std::size_t namesakes =
      std::erase_if(suitable, [&](const DevicePort& one) { return one.words() == chosen.words(); });

  const Likeness likeness(*chosen.device, *chosen.port, changes);
  std::string which = fmt::format("--adapter: {}, like port {} of {}", likeness.kind().name,
                                  chosen.port->number, chosen.device->name);
  if (namesakes > 1)
    which += fmt::format(" at {}, one of {} with that name", chosen.device->place, namesakes);
  if (!suitable.empty()) which += ". The file also has " + some_of(suitable);
  Words remarks = likeness.remarks();
  remarks.insert(remarks.begin(), which);
  return {likeness.description(), remarks};
}

}  // namespace fabric::launch
