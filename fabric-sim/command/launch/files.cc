#include "command/launch/files.h"

#include <dirent.h>
#include <fcntl.h>
#include <ftw.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdio>
#include <memory>

#include "base/error.h"

namespace fabric::launch {
namespace {

// Calls `take` with each piece of what can be read.
template <typename Take>
void read_pieces(int fd, const std::string& name, Take take) {
  std::array<char, 1 << 16> buffer;
  while (const ssize_t size = ::read(fd, buffer.data(), buffer.size())) {
    if (size > 0) {
      take(std::string_view(buffer.data(), size));
    } else if (errno != EINTR) {
      throw_errno("cannot read " + name);
    }
  }
}

}  // namespace

bool exists(const std::string& path) { return ::access(path.c_str(), F_OK) == 0; }

std::string absolute_path(const std::string& path) {
  if (path.starts_with('/')) return path;
  std::array<char, PATH_MAX> here;
  if (::getcwd(here.data(), here.size()) == nullptr) {
    throw_errno("cannot find the working directory");
  }
  return here.data() + ('/' + path);
}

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
    } else if (errno != EINTR) {
      throw_errno("cannot write " + name);
    }
  }
}

std::string read_file(const std::string& path) {
  return read_all(open_file(path, O_RDONLY).get(), path);
}

std::optional<std::string> try_read_file(const std::string& path) {
  const Fd fd(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!fd) return std::nullopt;
  try {
    return read_all(fd.get(), path);
  } catch (const std::system_error&) {
    return std::nullopt;
  }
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

void make_link(const std::string& target, const std::string& path) {
  if (::symlink(target.c_str(), path.c_str()) != 0) throw_errno("cannot make the link " + path);
}

void make_directories(const std::string& path) {
  if (::mkdir(path.c_str(), 0777) == 0) return;
  const std::size_t slash = path.rfind('/');
  if (errno == ENOENT && slash != std::string::npos && slash != 0) {
    make_directories(path.substr(0, slash));
    if (::mkdir(path.c_str(), 0777) == 0) return;
  }
  const int code = errno;
  struct stat status {};
  if (::stat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode)) return;
  throw_errno("cannot make the directory " + path, code);
}

std::vector<std::string> list_directory(const std::string& path) {
  std::vector<std::string> names;
  const auto close = [](DIR* open) { ::closedir(open); };
  const std::unique_ptr<DIR, decltype(close)> directory(::opendir(path.c_str()), close);
  if (!directory) return names;
  while (const dirent* entry = ::readdir(directory.get())) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
  std::ranges::sort(names);
  return names;
}

void remove_tree(const std::string& path) noexcept {
  const auto remove = [](const char* entry, const struct stat*, int, FTW*) {
    std::remove(entry);
    return 0;
  };
  // One descriptor is enough, and a run that failed for want of them must still clean up.
  ::nftw(path.c_str(), remove, 1, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

}  // namespace fabric::launch
