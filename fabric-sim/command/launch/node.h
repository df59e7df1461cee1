// One machine of a run: all that is needed to start a command on it.
#pragma once

#include <span>
#include <string>

#include "command/launch/process.h"
#include "command/launch/role.h"

namespace fabric::launch {

struct Node {
  int number = 0;       // from 1
  std::string address;  // IPv4, of its first device
  std::string device;   // the verbs name of its first device

  // The back end's variables. The supervisor adds FABRIC_*, DAT_OVERRIDE and LD_PRELOAD.
  Environment environment;

  // Absolute paths of the back end's libraries, which are preloaded after the interposer.
  Words preloads;

  // When not empty, such as `podman exec -i NAME`, a command is started as
  // `LAUNCHER... env VARIABLE=VALUE... COMMAND...`, and the launcher gets none of the variables.
  Words launcher;

  bool emulated = false;  // the device exists only in programs that load the preloads
};

// How to start `command` there, with {server} and {device} replaced. The node's libraries are added
// to the search paths of the calling process. `given` takes the place of that process's variables.
Launch launch_on(const Node& node, Words command, const Environment& given = {});

// Whether it has {server}. ${server} is the shell's.
bool names_server(const std::string& text);

// In the role's command and variables, {NAME} becomes the address of the role of that name.
Role with_addresses(Role role, std::span<const Role> roles, std::span<const Node> nodes);

// A node's file in the run's directory, from which `fabric-sim on` starts commands.
void save_node(const std::string& directory, const Node& node);

// Throws Refusal if the run has no such node.
Node load_node(const std::string& directory, int number);

// The directory for the files of one node.
std::string node_directory(const std::string& directory, int number);

}  // namespace fabric::launch
