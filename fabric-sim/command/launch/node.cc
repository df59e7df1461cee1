#include "command/launch/node.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "command/launch/files.h"
#include "command/launch/launchers.h"
#include "command/launch/status.h"

namespace fabric::launch {
namespace {

// ${NAME} is the shell's.
void replace_name(std::string& text, const std::string& name, const std::string& address) {
  const std::string word = '{' + name + '}';
  for (auto at = text.find(word); at != std::string::npos; at = text.find(word, at + 1)) {
    if (at == 0 || text[at - 1] != '$') text.replace(at, word.size(), address);
  }
}

// The file is a list of fields with NUL between them: this, then pairs of a key and a value.
constexpr std::string_view kNodeFormat = "fabric-sim node 1";

// The entries of a colon-separated variable of ours. Those of a launcher's world are not known.
Words inherited(const Node& node, const Environment& given, const char* name) {
  if (const auto found = given.find(name); found != given.end()) return split(found->second, ':');
  const char* value = node.launcher.empty() ? std::getenv(name) : nullptr;
  return split(value != nullptr ? value : "", ':');
}

// `first`, then whatever of `second` is not there yet. So a second `fabric-sim on` adds nothing.
std::string merged(Words first, const Words& second) {
  for (const std::string& entry : second) {
    if (std::ranges::find(first, entry) == first.end()) first.push_back(entry);
  }
  return join(first, ":");
}

// The user's libraries stay in front, where a sanitizer's runtime must be. Another run's go.
Words users_preloads(const Node& node, const Environment& given) {
  Words entries =
      split(replace_all(join(inherited(node, given, "LD_PRELOAD"), ":"), " ", ":"), ':');
  std::erase_if(entries, [](const std::string& entry) {
    return entry.empty() || entry.find("/libfabric-sim-") != std::string::npos;
  });
  return entries;
}

Environment node_environment(const Node& node, const Environment& given) {
  Environment environment = node.environment;
  environment.merge(launcher_defaults(node));
  const std::string& directory = environment.at("FABRIC_RUN");
  const Words sanitizer = split(environment["ASAN_OPTIONS"], ':');
  for (const auto& [name, value] : given) {
    replace_name(environment[name] = value, "device", node.device);
  }
  environment["LD_PRELOAD"] = merged(users_preloads(node, given), node.preloads);
  environment["LD_LIBRARY_PATH"] =
      merged(inherited(node, given, "LD_LIBRARY_PATH"), {directory + "/lib"});
  // The last setting wins, and that is the user's.
  environment["ASAN_OPTIONS"] = merged(sanitizer, inherited(node, given, "ASAN_OPTIONS"));
  if (const auto ours = node.environment.find("VALGRIND_OPTS"); ours != node.environment.end()) {
    std::string& options = environment["VALGRIND_OPTS"];
    if (options.find(ours->second) == std::string::npos) options += ' ' + ours->second;
  }
  if (const Words path = inherited(node, given, "PATH"); !path.empty()) {
    environment["PATH"] = merged({directory + "/bin"}, path);
  }
  return environment;
}

}  // namespace

bool names_server(const std::string& text) {
  std::string without = text;
  replace_name(without, "server", "");
  return without != text;
}

Role with_addresses(Role role, std::span<const Role> roles, std::span<const Node> nodes) {
  for (const Role& other : roles) {
    if (other.name == kCommandRole) continue;
    const std::string& address = nodes[other.node - 1].address;
    for (std::string& word : role.command) replace_name(word, other.name, address);
    for (auto& [name, value] : role.environment) replace_name(value, other.name, address);
  }
  return role;
}

Launch launch_on(const Node& node, Words command, const Environment& given) {
  const auto server = node.environment.find("FABRIC_ADDR_2");
  for (std::string& word : command) {
    replace_name(word, "device", node.device);
    if (!names_server(word)) continue;
    if (server == node.environment.end())
      throw Refusal("{server} is node 2, and there is one node");
    replace_name(word, "server", server->second);
  }
  if (node.launcher.empty()) return {std::move(command), node_environment(node, given)};

  Words words = node.launcher;
  words.emplace_back("env");
  for (const auto& [name, value] : node_environment(node, given))
    words.push_back(join({name, value}, "="));
  words.insert(words.end(), command.begin(), command.end());
  return {std::move(words)};
}

std::string node_directory(const std::string& directory, int number) {
  return fmt::format("{}/nodes/{}", directory, number);
}

void save_node(const std::string& directory, const Node& node) {
  Words fields{std::string(kNodeFormat), "address", node.address, "device", node.device};
  if (node.emulated) fields.insert(fields.end(), {"emulated", ""});
  for (const std::string& path : node.preloads) fields.insert(fields.end(), {"preload", path});
  for (const std::string& word : node.launcher) fields.insert(fields.end(), {"launcher", word});
  for (const auto& [name, value] : node.environment)
    fields.insert(fields.end(), {'$' + name, value});
  write_file(node_directory(directory, node.number) + "/launch", join(fields, {"\0", 1}));
}

Node load_node(const std::string& directory, int number) {
  const std::string path = node_directory(directory, number) + "/launch";
  if (!exists(path)) {
    const std::size_t nodes = list_directory(directory + "/nodes").size();
    if (nodes == 0) throw Refusal("the run has no nodes here: they are in a guest, or not up yet");
    throw Refusal(fmt::format("there is no node {}: the run has {} (--nodes)", number, nodes));
  }
  const Words fields = split(read_file(path), '\0');
  if (fields.empty() || fields[0] != kNodeFormat) {
    throw Refusal("the run was started by another version of fabric-sim");
  }
  Node node{.number = number};
  for (std::size_t at = 1; at + 1 < fields.size(); at += 2) {
    const std::string& key = fields[at];
    const std::string& value = fields[at + 1];
    if (key == "address") node.address = value;
    if (key == "device") node.device = value;
    if (key == "emulated") node.emulated = true;
    if (key == "preload") node.preloads.push_back(value);
    if (key == "launcher") node.launcher.push_back(value);
    if (key.starts_with('$')) node.environment[key.substr(1)] = value;
  }
  return node;
}

}  // namespace fabric::launch
