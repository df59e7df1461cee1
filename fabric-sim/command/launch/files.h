// Whole files and directories. Failures throw std::system_error, with the path in the message.
#pragma once

#include <poll.h>

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "base/fd.h"

namespace fabric::launch {

bool exists(const std::string& path);
std::string absolute_path(const std::string& path);
std::string read_file(const std::string& path);
// Stops somewhere past `limit` bytes, so that a pipe will do and an endless file is soon refused.
std::string read_file(const std::string& path, std::size_t limit);
std::optional<std::string> try_read_file(const std::string& path);
void write_file(const std::string& path, std::string_view text);
void copy_file(const std::string& from, const std::string& to);  // which may be a pipe
void make_directories(const std::string& path);

// Close-on-exec. `flags` are those of open().
Fd open_file(const std::string& path, int flags);

// `name` is for the message.
std::string read_all(int fd, const std::string& name);
void write_all(int fd, std::string_view text, const std::string& name);

// Waits until one of them is ready, or the deadline has passed.
void await_any(std::span<pollfd> sources, Instant deadline = Instant::max());

// The names in a directory, sorted. None if it cannot be read.
std::vector<std::string> list_directory(const std::string& path);

// Follows no link.
void remove_tree(const std::string& path) noexcept;

}  // namespace fabric::launch
