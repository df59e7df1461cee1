#include "device/uabi/sysfs.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/stat.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <set>

#include "base/error.h"
#include "base/fd.h"
#include "device/link/addresses.h"
#include "device/link/complaint.h"
#include "device/uabi/port_facts.h"
#include "shared/board/host_names.h"
#include "shared/board/run.h"
#include "shared/trace/clue.h"

namespace fabric::uabi {
namespace {

class TreeWriter {
 public:
  explicit TreeWriter(std::string root) : root_(std::move(root)) {}

  // A path that ends in a slash is a directory.
  void add(const std::string& path, const std::string& line = {}) {
    for (std::size_t slash = 0; (slash = path.find('/', slash + 1)) != std::string::npos;) {
      const std::string directory = root_ + path.substr(0, slash);
      if (made_.insert(directory).second) checked(::mkdir(directory.c_str(), 0700), kDoing);
    }
    if (path.back() == '/') return;
    const Fd file(checked(::creat((root_ + path).c_str(), 0600), kDoing));
    const std::string text = line + "\n";
    checked(::pwrite(file.get(), text.data(), text.size(), 0), kDoing);
  }

  // UCX passes over a node that stat() does not call a character device. open() never gets here.
  void add_device_node(const std::string& name) {
    add_link(std::string(kDeviceDirectory) + name, "/dev/null");
  }

  void add_link(const std::string& path, const std::string& target) {
    add(path.substr(0, path.rfind('/') + 1));
    checked(::symlink(target.c_str(), (root_ + path).c_str()), kDoing);
  }

  // Enters /sys/devices/DEVICE/FOLDER/NAME in its class.
  void add_member(const std::string& path, const std::string& of_class, const std::string& device) {
    add_link("/sys/class/" + of_class + path.substr(path.rfind('/')),
             "../.." + path.substr(std::strlen("/sys")));
    add_link(path + "/device", "../../../" + device);
  }

 private:
  static constexpr const char* kDoing = "describing the device in the run's directory";
  std::string root_;
  std::set<std::string> made_;
};

// As sysfs shows GIDs and GUIDs: groups of four hex digits.
std::string hex_groups(std::span<const std::uint8_t> bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text;
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    if (i != 0 && i % 2 == 0) text += ':';
    text += {kDigits[bytes[i] >> 4], kDigits[bytes[i] & 15]};
  }
  return text;
}

void describe_addresses(TreeWriter& tree, const std::string& port, const board::Run& run,
                        const PortFacts& facts) {
  const board::Adapter& adapter = run.settings().adapter;
  const bool lids = adapter.kind().has_lids;
  const bool roce = !lids && !adapter.kind().over_tcp;
  tree.add(port + "/link_layer", lids ? "InfiniBand" : "Ethernet");
  tree.add(port + "/lid", trace::hex(facts.lid));
  tree.add(port + "/lid_mask_count", "0");
  tree.add(port + "/sm_lid", trace::hex(facts.manager_lid));
  tree.add(port + "/sm_sl", "0");
  for (std::uint32_t index = 0; index < adapter.pkey_tbl_len; ++index) {
    const std::uint16_t pkey = htobe16(adapter.pkey(index));
    tree.add(port + "/pkeys/" + std::to_string(index),
             "0x" + hex_groups({reinterpret_cast<const std::uint8_t*>(&pkey), sizeof pkey}));
  }
  for (std::uint32_t index = 0; index < adapter.gid_tbl_len; ++index) {
    const auto entry = [&](const char* table) { return port + table + std::to_string(index); };
    const bool used = !adapter.gids[index].is_empty();
    tree.add(entry("/gids/"),
             hex_groups(link::gid_at(run.settings(), run.node(), facts.device, index).bytes));
    tree.add(entry("/gid_attrs/types/"),
             used && roce && !adapter.gids[index].v1 ? "RoCE v2" : "IB/RoCE v1");
    if (used && !lids) tree.add(entry("/gid_attrs/ndevs/"), facts.parent);
  }
}

std::string home_of(const PortFacts& facts) { return "/sys/devices/" + facts.interface; }
std::string port_directory(const PortFacts& facts) {
  return home_of(facts) + "/infiniband/" + facts.name + "/ports/1";
}
// Programs take what is in net/ for the device's interface, so ours makes way for a real one.
std::string interface_directory(const PortFacts& facts) {
  return home_of(facts) + (facts.parent == facts.interface ? "/net/" : "/virtual/") +
         facts.interface;
}

// A file that changes during the run.
struct LiveFile {
  std::string (*owner)(const PortFacts&);
  std::string_view path;
  // Either a counter, in units of so many, or what the port's state is called.
  std::atomic<std::uint64_t> board::PortCounters::*counter = nullptr;
  std::uint64_t unit = 1;
  const char* up = nullptr;
  const char* down = nullptr;
};

constexpr auto kLiveFiles = std::to_array<LiveFile>({
    {port_directory, "/counters/port_xmit_packets", &board::PortCounters::packets_sent},
    {port_directory, "/counters/port_xmit_data", &board::PortCounters::bytes_sent, 4},
    {port_directory, "/counters/port_rcv_packets", &board::PortCounters::packets_received},
    {port_directory, "/counters/port_rcv_data", &board::PortCounters::bytes_received, 4},
    {.owner = port_directory, .path = "/state", .up = "4: ACTIVE", .down = "1: DOWN"},
    {.owner = port_directory, .path = "/phys_state", .up = "5: LinkUp", .down = "3: Disabled"},
    {.owner = interface_directory, .path = "/operstate", .up = "up", .down = "down"},
    {.owner = interface_directory, .path = "/carrier", .up = "1", .down = "0"},
});

std::string line_now(const LiveFile& file, const board::Run& run, std::uint32_t device) {
  if (file.counter == nullptr) return is_port_down(run, device) ? file.down : file.up;
  return std::to_string(run.board().node(run.node()).ports[device].*file.counter / file.unit);
}

void describe_interface(TreeWriter& tree, const PortFacts& facts) {
  const std::string root = interface_directory(facts);
  std::string address;
  for (const std::uint8_t& octet : ethernet_address(facts.ipv4)) {
    address += (address.empty() ? "" : ":") + hex_groups({&octet, 1});
  }
  tree.add(root + "/address", address);
  tree.add(root + "/ifindex", std::to_string(interface_index(facts.device)));
  tree.add(root + "/mtu", std::to_string(facts.mtu));
  tree.add(root + "/speed", "100000");
  tree.add(root + "/type", "1");
  tree.add(root + "/dev_port", "0");
  tree.add_member(root, "net", facts.interface);
}

// As in Linux, a device has one home, and the classes and its parts have links to it.
void describe(TreeWriter& tree, const board::Run& run, std::uint32_t device) {
  const PortFacts facts = facts_of(run, device);
  tree.add(home_of(facts) + "/numa_node", "-1");

  const std::string file = "uverbs" + std::to_string(device);
  const std::string verbs = home_of(facts) + "/infiniband_verbs/" + file;
  const dev_t node = verbs_device_number(device);
  tree.add(verbs + "/ibdev", facts.name);
  tree.add(verbs + "/abi_version", "2");
  tree.add(verbs + "/dev", std::to_string(major(node)) + ":" + std::to_string(minor(node)));
  tree.add_member(verbs, "infiniband_verbs", facts.interface);
  tree.add_device_node(file);

  const std::string root = home_of(facts) + "/infiniband/" + facts.name;
  const std::uint64_t guid = htobe64(facts.guid);
  const std::string guid_text =
      hex_groups({reinterpret_cast<const std::uint8_t*>(&guid), sizeof guid});
  tree.add(root + "/node_type", std::string(facts.kind.node_type));
  tree.add(root + "/node_guid", guid_text);
  tree.add(root + "/sys_image_guid", guid_text);
  tree.add(root + "/node_desc", "fabric-sim node " + std::to_string(run.node()));
  tree.add(root + "/fw_ver", "1.0.0");
  tree.add(root + "/hca_type", "fabric-sim");
  tree.add(root + "/parent", facts.parent);
  tree.add_member(root, "infiniband", facts.interface);

  const std::string port = port_directory(facts);
  tree.add(port + "/rate", "100 Gb/sec (4X EDR)");
  tree.add(port + "/cap_mask", trace::hex(facts.capabilities));
  describe_addresses(tree, port, run, facts);
  for (const LiveFile& live : kLiveFiles) {
    tree.add(live.owner(facts) + std::string(live.path), live.up != nullptr ? live.up : "0");
  }

  describe_interface(tree, facts);
  if (facts.parent != facts.interface) tree.add(home_of(facts) + "/net/" + facts.parent + "/");
}

// Of the machine's own interfaces, those that a node lists.
void link_interfaces(TreeWriter& tree) {
  const std::unique_ptr<DIR, int (*)(DIR*)> all(::opendir("/sys/class/./net"), ::closedir);
  while (const dirent* entry = all ? ::readdir(all.get()) : nullptr) {
    const std::string path = std::string("/sys/class/net/") + entry->d_name;
    if (entry->d_type == DT_LNK && board::node_lists_interface(entry->d_name))
      tree.add_link(path, path);
  }
}

std::string tree_path(const board::Run& run) {
  return run.directory() + "/sim/" + std::to_string(run.node()) + ".root";
}

std::string make_tree(const board::Run& run) {
  const std::string directory = run.directory() + "/sim";
  std::string root = tree_path(run);
  if (::access(root.c_str(), F_OK) == 0) return root;

  // Made aside and renamed, since the node's other processes may be doing the same.
  ::mkdir(directory.c_str(), 0700);
  std::string draft = root + ".XXXXXX";
  if (::mkdtemp(draft.data()) == nullptr) throw_errno("making " + root);
  TreeWriter tree(draft);
  tree.add("/sys/class/infiniband_verbs/abi_version", "6");
  tree.add("/sys/class/misc/rdma_cm/abi_version", "4");
  tree.add_device_node("rdma_cm");
  tree.add("/etc/libibverbs.d/rxe.driver", "driver rxe");  // Spares loading a dozen others.
  for (std::uint32_t device = 0; device < run.settings().devices; ++device)
    describe(tree, run, device);
  link_interfaces(tree);
  if (::rename(draft.c_str(), root.c_str()) != 0 && errno != ENOTEMPTY)
    throw_errno("making " + root);
  return root;
}

// libibverbs takes a file that it could not open for a device that is not there, and says nothing.
void check_descriptors_for_search() {
  try {
    std::array<Fd, 4> needed;
    // The bare call, as its close is: ThreadSanitizer must see both or neither.
    for (Fd& fd : needed) {
      const long made = ::syscall(SYS_eventfd2, 0, EFD_CLOEXEC);
      fd.reset(checked(static_cast<int>(made), "looking for devices"));
    }
  } catch (const std::system_error& error) {
    link::complain(error);
  }
}

}  // namespace

bool is_rdma_path(const char* path) {
  constexpr std::array<std::string_view, 6> kPrefixes = {
      "/sys/class/infiniband", "/sys/class/misc/rdma_cm", "/sys/class/net/fabric",
      "/sys/devices/fabric",   "/dev/infiniband",         "/etc/libibverbs.d"};
  if (path == nullptr || path[0] != '/') return false;
  return std::strcmp(path, "/sys/class/net") == 0 || std::strcmp(path, "/sys/class/net/") == 0 ||
         std::ranges::any_of(kPrefixes, [&](auto prefix) {
           return std::strncmp(path, prefix.data(), prefix.size()) == 0;
         });
}

std::optional<std::string> redirect(std::string_view path) {
  const board::Run* run = board::Run::current();
  if (run == nullptr) return std::nullopt;
  if (path == "/sys/class/infiniband_verbs") check_descriptors_for_search();
  try {
    // Never destroyed: other threads may ask while the process exits.
    static const std::string& root = *new std::string(make_tree(*run));
    return root + std::string(path);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "fabric-sim: %s\n", error.what());
    return std::nullopt;
  }
}

void refresh_if_live(const char* path) {
  if (path == nullptr || (path[0] == '/' && !is_rdma_path(path))) return;
  const auto name_in = [](std::string_view whole) { return whole.substr(whole.rfind('/') + 1); };
  const auto* file = std::ranges::find(kLiveFiles, name_in(path),
                                       [&](const LiveFile& live) { return name_in(live.path); });
  const board::Run* run = file != kLiveFiles.end() ? board::Run::current() : nullptr;
  if (run == nullptr) return;
  const int saved = errno;
  if (path[0] == '/') redirect(path);  // which makes the tree
  for (std::uint32_t device = 0; device < run->settings().devices; ++device) {
    // Made aside and renamed, since others may be reading it.
    const std::string target =
        tree_path(*run) + file->owner(facts_of(*run, device)) + std::string(file->path);
    std::string draft = tree_path(*run) + "/XXXXXX";
    const Fd fresh(::mkostemp(draft.data(), O_CLOEXEC));
    if (!fresh) break;
    const std::string line = line_now(*file, *run, device) + '\n';
    if (::pwrite(fresh.get(), line.data(), line.size(), 0) > 0)
      ::rename(draft.c_str(), target.c_str());
  }
  errno = saved;
}

void leave_tree(char* resolved) {
  // The run's own path may have had links in it, so only what follows it is known.
  const std::string tree = "/sim/" + std::to_string(board::Run::current()->node()) + ".root";
  if (const char* found = std::strstr(resolved, (tree + "/").c_str())) {
    std::memmove(resolved, found + tree.size(), std::strlen(found + tree.size()) + 1);
  }
}

}  // namespace fabric::uabi
