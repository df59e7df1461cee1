#include "command/supervisor/equip.h"

#include <fmt/core.h>
#include <link.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "command/launch/directory.h"
#include "command/launch/files.h"
#include "command/launch/installation.h"
#include "command/launch/launchers.h"
#include "command/supervisor/verify.h"
#include "shared/board/host_names.h"

namespace fabric::supervisor {
namespace {

// Names for our libraries that LD_PRELOAD and dat.conf can hold. Their own where possible, which
// outlive the run in a core file; else links in the run's directory.
class Libraries {
 public:
  explicit Libraries(const std::string& directory) : links_(directory + "/lib") {
    launch::make_directories(links_);
  }

  std::string link(const std::string& path) {
    const auto [entry, fresh] = made_.try_emplace(path, links_ + path.substr(path.rfind('/')));
    if (fresh) std::filesystem::create_symlink(path, entry->second);
    return entry->second;
  }

  std::string name(const std::string& path) {
    return launch::is_plain_path(path) ? path : link(path);
  }

 private:
  std::string links_;
  std::map<std::string, std::string> made_;
};

// In a sanitizer build our libraries need that runtime, and it has to be loaded first.
launch::Words own_sanitizer_runtime() {
  launch::Words paths;
  ::dl_iterate_phdr(
      [](dl_phdr_info* library, std::size_t, void* found) {
        const std::string path = library->dlpi_name;
        if (path.find("/libasan.so") != std::string::npos ||
            path.find("/libtsan.so") != std::string::npos) {
          static_cast<launch::Words*>(found)->push_back(path);
        }
        return 0;
      },
      &paths);
  return paths;
}

struct DatEntry {
  std::string name;
  const char* api;
  std::string library;
};

std::vector<DatEntry> dat_entries(const launch::Options& options, Libraries& libraries) {
  const std::string dat2 = libraries.name(launch::installed("lib/libdaplrxe.so.2"));
  const std::string dat1 = libraries.name(launch::installed("lib/libdaplrxe.so.1"));
  std::vector<DatEntry> entries;
  const auto lacks = [&](const std::string& name) {
    return std::ranges::find(entries, name, &DatEntry::name) == entries.end();
  };
  launch::Words names{"fabric"};
  names.insert(names.end(), options.ia_aliases.begin(), options.ia_aliases.end());
  for (const std::string& name : names) {
    if (lacks(name)) entries.insert(entries.end(), {{name, "2.0", dat2}, {name, "1.2", dat1}});
  }
  // By its bare name: whether it is installed is known only where the program runs.
  if (lacks("ofa")) entries.push_back({"ofa", "2.0", "libdaplofa.so.2"});
  return entries;
}

// The registries match thread safety exactly, and programs ask for either.
std::string dat_conf(const std::vector<DatEntry>& entries, const launch::Node& node) {
  std::string text;
  for (const DatEntry& entry : entries) {
    for (const char* safety : {"nonthreadsafe", "threadsafe"}) {
      text += fmt::format("{0} u{1} {2} default {3} dapl.{1} \"{4} 0\" \"\"\n", entry.name,
                          entry.api, safety, entry.library, node.address);
    }
  }
  return text;
}

// Not where one node cannot start a command on another, or where all are one host.
void offer_hosts(const std::vector<launch::Node>& nodes, const launch::Options& options,
                 const std::string& directory, launch::Environment& environment) {
  if (!options.image.empty() || options.backend == "hca") return;
  std::string names;
  for (const launch::Node& node : nodes) names += board::host_name(node.number) + '\n';
  launch::write_file(environment[launch::kHostFileVariable] = directory + "/hostfile", names);
}

// --check tells valgrind that nothing may touch a receive's buffer, but sim's device has to.
std::string valgrind_options(const std::string& directory) {
  std::string text;
  for (const int size : {1, 2, 4, 8, 16, 32}) {
    text += fmt::format(
        "{{\nthe adapter\nMemcheck:Addr{}\n...\nobj:*/libfabric-sim-device.so\n}}\n", size);
  }
  launch::write_file(directory + "/valgrind.supp", text);
  return "--suppressions=" + directory + "/valgrind.supp";
}

}  // namespace

void equip_nodes(std::vector<launch::Node>& nodes, const launch::Options& options,
                 const std::string& directory) {
  Libraries libraries(directory);
  libraries.link(launch::installed("lib/libdat.so.1"));
  libraries.link(launch::installed("lib/libdat2.so.2"));
  libraries.link(launch::installed("lib/libfabric-sim.so.1"));
  launch::make_directories(directory + "/bin");
  std::filesystem::create_symlink(launch::own_executable(), directory + "/bin/fabric-sim");
  std::filesystem::create_symlink("fabric-sim", directory + "/bin/ssh");

  const std::vector<DatEntry> entries = dat_entries(options, libraries);
  launch::Words preloads = own_sanitizer_runtime();
  launch::Environment common{
      {"FABRIC_RUN", directory},
      {"FABRIC_NODES", std::to_string(nodes.size())},
      // Without the first, a program built with ASan refuses to start under a preload. The second
      // is for sanitizer builds of ours, which would report the leaks of every shell, and for
      // --exact, since the search for leaks needs ptrace.
      {"ASAN_OPTIONS", preloads.empty() && !options.exact
                           ? "verify_asan_link_order=0"
                           : "verify_asan_link_order=0:detect_leaks=0"},
  };
  if (!options.verify.empty())
    launch::make_directories(common[kScratchVariable] = scratch_of(directory));
  if (options.check) common["VALGRIND_OPTS"] = valgrind_options(directory);
  for (const launch::Node& node : nodes) {
    common[fmt::format("FABRIC_ADDR_{}", node.number)] = node.address;
  }
  offer_hosts(nodes, options, directory, common);
  preloads.push_back(libraries.name(launch::installed("lib/fabric-sim/libfabric-sim-inject.so")));
  if (options.exact) {
    preloads.push_back(libraries.name(launch::installed("lib/fabric-sim/libfabric-sim-locks.so")));
  }

  for (launch::Node& node : nodes) {
    const std::string home = launch::node_directory(directory, node.number);
    launch::make_directories(home);
    launch::write_file(home + "/dat.conf", dat_conf(entries, node));

    for (std::string& path : node.preloads) path = libraries.name(path);
    node.preloads.insert(node.preloads.begin(), preloads.begin(), preloads.end());
    node.environment.insert(common.begin(), common.end());
    node.environment.insert({{"FABRIC_NODE", std::to_string(node.number)},
                             {"FABRIC_ADDR", node.address},
                             {"FABRIC_DEVICE", node.device},
                             {"DAT_OVERRIDE", home + "/dat.conf"}});
    launch::save_node(directory, node);
  }
}

}  // namespace fabric::supervisor
