#include "device/uabi/sysfs.h"

#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/stat.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <set>

#include "base/error.h"
#include "base/fd.h"
#include "device/link/addresses.h"
#include "device/link/complaint.h"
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
    add(std::string(kDeviceDirectory));
    checked(::symlink("/dev/null", (root_ + std::string(kDeviceDirectory) + name).c_str()), kDoing);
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
                        std::uint32_t device, const std::string& interface) {
  const board::Adapter& adapter = run.settings().adapter;
  const bool lids = adapter.kind().has_lids;
  const bool roce = !lids && !adapter.kind().over_tcp;
  tree.add(port + "/link_layer", lids ? "InfiniBand" : "Ethernet");
  tree.add(port + "/lid",
           trace::hex(lids ? link::lid_of(link::Port::of(run.node(), device, 0)) : 0));
  tree.add(port + "/sm_lid", trace::hex(lids ? link::kManagerLid : 0));
  for (std::uint32_t index = 0; index < adapter.pkey_tbl_len; ++index) {
    const std::uint16_t pkey = htobe16(adapter.pkey(index));
    tree.add(port + "/pkeys/" + std::to_string(index),
             "0x" + hex_groups({reinterpret_cast<const std::uint8_t*>(&pkey), sizeof pkey}));
  }
  for (std::uint32_t index = 0; index < adapter.gid_tbl_len; ++index) {
    const auto entry = [&](const char* table) { return port + table + std::to_string(index); };
    const bool used = !adapter.gids[index].is_empty();
    tree.add(entry("/gids/"),
             hex_groups(link::gid_at(run.settings(), run.node(), device, index).bytes));
    tree.add(entry("/gid_attrs/types/"),
             used && roce && !adapter.gids[index].v1 ? "RoCE v2" : "IB/RoCE v1");
    if (used && !lids) tree.add(entry("/gid_attrs/ndevs/"), interface);
  }
}

void describe(TreeWriter& tree, const board::Run& run, std::uint32_t device) {
  const std::string number = std::to_string(device);
  const std::string name = "rxe" + number;
  const std::string synthetic = std::string(kInterfacePrefix) + number;
  // Some programs ask `ip` about the device's interface, and so need a real one.
  const char* chosen = std::getenv("FABRIC_INTERFACE");
  const bool real = chosen != nullptr && *chosen != '\0' && std::strpbrk(chosen, "/.") == nullptr;
  const std::string interface = real ? chosen : synthetic;

  const std::string verbs = "/sys/class/infiniband_verbs/uverbs" + number;
  const dev_t node = verbs_device_number(device);
  tree.add(verbs + "/ibdev", name);
  tree.add(verbs + "/abi_version", "2");
  tree.add(verbs + "/dev", std::to_string(major(node)) + ":" + std::to_string(minor(node)));
  tree.add_device_node("uverbs" + number);

  const std::string root = "/sys/class/infiniband/" + name;
  const std::uint64_t guid = htobe64(link::guid_of(run.node(), device));
  const std::string guid_text =
      hex_groups({reinterpret_cast<const std::uint8_t*>(&guid), sizeof guid});
  tree.add(root + "/node_type", std::string(run.settings().adapter.kind().node_type));
  tree.add(root + "/node_guid", guid_text);
  tree.add(root + "/sys_image_guid", guid_text);
  tree.add(root + "/node_desc", "fabric-sim node " + std::to_string(run.node()));
  tree.add(root + "/fw_ver", "1.0.0");
  tree.add(root + "/parent", interface);
  tree.add(root + "/device/numa_node", "-1");
  if (real) tree.add(root + "/device/net/" + interface + "/");

  const std::string port = root + "/ports/1";
  tree.add(port + "/state", "4: ACTIVE");
  tree.add(port + "/phys_state", "5: LinkUp");
  tree.add(port + "/rate", "100 Gb/sec (4X EDR)");
  describe_addresses(tree, port, run, device, interface);
  tree.add("/sys/class/net/" + synthetic + "/operstate", "up");
}

std::string make_tree(const board::Run& run) {
  const std::string directory = run.directory() + "/sim";
  std::string root = directory + "/" + std::to_string(run.node()) + ".root";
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
  constexpr std::array<std::string_view, 5> kPrefixes = {
      "/sys/class/infiniband", "/sys/class/misc/rdma_cm", "/sys/class/net/fabric",
      "/dev/infiniband", "/etc/libibverbs.d"};
  return path != nullptr && path[0] == '/' && std::ranges::any_of(kPrefixes, [&](auto prefix) {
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

void leave_tree(char* resolved) {
  // The run's own path may have had links in it, so only what follows it is known.
  const std::string tree = "/sim/" + std::to_string(board::Run::current()->node()) + ".root";
  if (const char* found = std::strstr(resolved, (tree + "/").c_str())) {
    std::memmove(resolved, found + tree.size(), std::strlen(found + tree.size()) + 1);
  }
}

}  // namespace fabric::uabi
