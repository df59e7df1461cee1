// The files in /sys and /dev by which programs find RDMA devices. Each node has a tree of its own
// in the run's directory, and the real paths are led there, which also hides the host's own
// devices.
#pragma once

#include <sys/sysmacros.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace fabric::uabi {

inline dev_t verbs_device_number(unsigned device) { return makedev(231, 192 + device); }
inline dev_t cm_device_number() { return makedev(10, 58); }

inline constexpr std::string_view kDeviceDirectory = "/dev/infiniband/";
inline constexpr std::string_view kInterfacePrefix = "fabric";

// Cheap, and true for few paths: it is asked about every file that the program opens.
bool is_rdma_path(const char* path);

// Where such a path leads on this node. Empty outside a run, or if the tree cannot be made.
std::optional<std::string> redirect(std::string_view path);

// For a file that is about to be opened. If it may be a port's state or counter, also by a relative
// path, that is written anew. As cheap as is_rdma_path(). Keeps errno.
void refresh_if_live(const char* path);

// The reverse of redirect(), in place, for a path without links. One that is outside the tree stays
// as it is.
void leave_tree(char* resolved);

}  // namespace fabric::uabi
