#include "supervisor/equip.h"

#include <fmt/core.h>
#include <link.h>

#include <algorithm>
#include <map>

#include "run/directory.h"
#include "run/files.h"
#include "run/installation.h"

namespace fabric::supervisor {
namespace {

// Names for our libraries that LD_PRELOAD and dat.conf can hold. Their own where possible, which
// outlive the run in a core file; else links in the run's directory.
class Libraries {
 public:
  explicit Libraries(const std::string& directory) : links_(directory + "/lib") {
    run::make_directories(links_);
  }

  std::string link(const std::string& path) {
    const auto [entry, fresh] = made_.try_emplace(path, links_ + path.substr(path.rfind('/')));
    if (fresh) run::make_link(path, entry->second);
    return entry->second;
  }

  std::string name(const std::string& path) { return run::is_plain_path(path) ? path : link(path); }

 private:
  std::string links_;
  std::map<std::string, std::string> made_;
};

// In a sanitizer build our libraries need that runtime, and it has to be loaded first.
run::Words own_sanitizer_runtime() {
  run::Words paths;
  ::dl_iterate_phdr(
      [](dl_phdr_info* library, std::size_t, void* found) {
        const std::string path = library->dlpi_name;
        if (path.find("/libasan.so") != std::string::npos ||
            path.find("/libtsan.so") != std::string::npos) {
          static_cast<run::Words*>(found)->push_back(path);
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

std::vector<DatEntry> dat_entries(const run::Options& options, Libraries& libraries) {
  const std::string dat2 = libraries.name(run::installed("lib/libdaplrxe.so.2"));
  const std::string dat1 = libraries.name(run::installed("lib/libdaplrxe.so.1"));
  std::vector<DatEntry> entries;
  const auto lacks = [&](const std::string& name) {
    return std::ranges::find(entries, name, &DatEntry::name) == entries.end();
  };
  run::Words names{"fabric"};
  names.insert(names.end(), options.ia_aliases.begin(), options.ia_aliases.end());
  for (const std::string& name : names) {
    if (lacks(name)) entries.insert(entries.end(), {{name, "2.0", dat2}, {name, "1.2", dat1}});
  }
  // By its bare name: whether it is installed is known only where the program runs.
  if (lacks("ofa")) entries.push_back({"ofa", "2.0", "libdaplofa.so.2"});
  return entries;
}

// The registries match thread safety exactly, and programs ask for either.
std::string dat_conf(const std::vector<DatEntry>& entries, const run::Node& node) {
  std::string text;
  for (const DatEntry& entry : entries) {
    for (const char* safety : {"nonthreadsafe", "threadsafe"}) {
      text += fmt::format("{0} u{1} {2} default {3} dapl.{1} \"{4} 0\" \"\"\n", entry.name,
                          entry.api, safety, entry.library, node.address);
    }
  }
  return text;
}

}  // namespace

void equip_nodes(std::vector<run::Node>& nodes, const run::Options& options,
                 const std::string& directory) {
  Libraries libraries(directory);
  libraries.link(run::installed("lib/libdat.so.1"));
  libraries.link(run::installed("lib/libfabric-sim.so.1"));
  run::make_directories(directory + "/bin");
  run::make_link(run::own_executable(), directory + "/bin/fabric-sim");

  const std::vector<DatEntry> entries = dat_entries(options, libraries);
  run::Words preloads = own_sanitizer_runtime();
  run::Environment common{
      {"FABRIC_RUN", directory},
      {"FABRIC_NODES", std::to_string(nodes.size())},
      // Without the first, a program built with ASan refuses to start under a preload. The second
      // is for sanitizer builds of ours, which would report the leaks of every shell.
      {"ASAN_OPTIONS",
       preloads.empty() ? "verify_asan_link_order=0" : "verify_asan_link_order=0:detect_leaks=0"},
  };
  for (const run::Node& node : nodes) {
    common[fmt::format("FABRIC_ADDR_{}", node.number)] = node.address;
  }
  preloads.push_back(libraries.name(run::installed("lib/fabric-sim/libfabric-sim-inject.so")));

  for (run::Node& node : nodes) {
    const std::string home = run::node_directory(directory, node.number);
    run::make_directories(home);
    run::write_file(home + "/dat.conf", dat_conf(entries, node));

    for (std::string& path : node.preloads) path = libraries.name(path);
    node.preloads.insert(node.preloads.begin(), preloads.begin(), preloads.end());
    node.environment.insert(common.begin(), common.end());
    node.environment.insert({{"FABRIC_NODE", std::to_string(node.number)},
                             {"FABRIC_ADDR", node.address},
                             {"FABRIC_DEVICE", node.device},
                             {"DAT_OVERRIDE", home + "/dat.conf"}});
    run::save_node(directory, node);
  }
}

}  // namespace fabric::supervisor
