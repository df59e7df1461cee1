#include "command/launch/files.h"

#include <fcntl.h>
#include <ftw.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "base/error.h"

namespace fabric::launch {
namespace {

namespace fs = std::filesystem;

// Calls `take` with each piece of what can be read.
template <typename Take>
void read_pieces(int fd, const std::string& name, Take take, std::size_t limit = SIZE_MAX) {
  std::array<char, 1 << 16> buffer;
  while (const ssize_t size = ::read(fd, buffer.data(), buffer.size())) {
    if (size > 0) {
      take(std::string_view(buffer.data(), size));
      if (static_cast<std::size_t>(size) > limit) return;
      limit -= size;
    } else if (errno != EINTR) {
      throw_errno("cannot read " + name);
    }
  }
}

}  // namespace

bool exists(const std::string& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

std::string absolute_path(const std::string& path) { return fs::absolute(path); }

Fd open_file(const std::string& path, int flags) {
  Fd fd(::open(path.c_str(), flags | O_CLOEXEC, 0666));
  if (!fd) throw_errno(((flags & O_ACCMODE) == O_RDONLY ? "cannot read " : "cannot write ") + path);
  return fd;
}

std::string read_all(int fd, const std::string& name) {
  std::string text;
  read_pieces(fd, name, [&](std::string_view piece) { text += piece; });
  return text;
}

void write_all(int fd, std::string_view text, const std::string& name) {
  while (!text.empty()) {
    const ssize_t size = ::write(fd, text.data(), text.size());
    if (size >= 0) {
      text.remove_prefix(size);
    } else if (errno == EAGAIN) {  // a program that shares it has made it non-blocking
      pollfd room{fd, POLLOUT};
      await_any({&room, 1});
    } else if (errno != EINTR) {
      throw_errno("cannot write " + name);
    }
  }
}

std::string read_file(const std::string& path) {
  return read_all(open_file(path, O_RDONLY).get(), path);
}

std::string read_file(const std::string& path, std::size_t limit) {
  std::string text;
  const auto add = [&](std::string_view piece) { text += piece; };
  read_pieces(open_file(path, O_RDONLY).get(), path, add, limit);
  return text;
}

std::optional<std::string> try_read_file(const std::string& path) try {
  const Fd fd(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  return fd ? std::optional(read_all(fd.get(), path)) : std::nullopt;
} catch (const std::system_error&) {
  return std::nullopt;
}

void write_file(const std::string& path, std::string_view text) {
  write_all(open_file(path, O_WRONLY | O_CREAT | O_TRUNC).get(), text, path);
}

void copy_file(const std::string& from, const std::string& to) {
  const Fd source = open_file(from, O_RDONLY);
  const Fd target = open_file(to, O_WRONLY | O_CREAT | O_TRUNC);
  read_pieces(source.get(), from,
              [&](std::string_view piece) { write_all(target.get(), piece, to); });
}

void make_directories(const std::string& path) {
  std::error_code error;
  fs::create_directories(path, error);
  if (error) throw_errno("cannot make the directory " + path, error.value());
}

void await_any(std::span<pollfd> sources, Instant deadline) {
  for (;;) {
    const timespec left = to_timespec(std::max(deadline - Clock::now(), Duration::zero()));
    if (::ppoll(sources.data(), sources.size(), &left, nullptr) >= 0) return;
    if (errno != EINTR) throw_errno("cannot wait");
  }
}

std::vector<std::string> list_directory(const std::string& path) {
  std::vector<std::string> names;
  std::error_code ignored;
  for (fs::directory_iterator at(path, ignored); at != end(at); at.increment(ignored)) {
    names.push_back(at->path().filename());
  }
  std::ranges::sort(names);
  return names;
}

// Not fs::remove_all, which enters mounts, stops at the first error, and takes a descriptor for
// each level: a run that failed for want of them must still clean up.
void remove_tree(const std::string& path) noexcept {
  const auto remove = [](const char* entry, const struct stat*, int, FTW*) {
    std::remove(entry);
    return 0;
  };
  ::nftw(path.c_str(), remove, 1, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

}  // namespace fabric::launch
