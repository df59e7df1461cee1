#include "command/backends/vm/image.h"

#include <sys/stat.h>
#include <sys/utsname.h>

#include <array>
#include <cstdio>
#include <cstdlib>

#include "command/backends/child.h"
#include "command/launch/files.h"
#include "command/launch/installation.h"
#include "command/launch/status.h"

namespace fabric::backends::vm {
namespace {

// Raise it when prepare-guest makes something else, such as one more module.
constexpr const char* kImageName = "guest-1";

std::string cache_directory() {
  for (const auto& [variable, below] : {std::pair{"XDG_CACHE_HOME", ""}, {"HOME", "/.cache"}}) {
    const char* value = std::getenv(variable);
    if (value != nullptr && *value == '/') return std::string(value) + below + "/fabric-sim";
  }
  throw launch::Refusal("the guest needs a cache directory: set HOME or XDG_CACHE_HOME");
}

// The "newc" cpio format, which is what the kernel unpacks.
class Archive {
 public:
  void add(const std::string& name, mode_t mode, std::string_view content = {}) {
    bytes_ += "070701";
    const std::array<std::size_t, 13> fields{++inode_,       mode, 0, 0, 1, 0,
                                             content.size(), 0,    0, 0, 0, name.size() + 1};
    for (const std::size_t field : fields) {
      std::array<char, 17> digits{};
      std::snprintf(digits.data(), digits.size(), "%08zx", field);
      bytes_ += digits.data();
    }
    append_padded({name.c_str(), name.size() + 1});
    append_padded(content);
  }

  std::string finish() && {
    add("TRAILER!!!", 0);
    return std::move(bytes_);
  }

 private:
  void append_padded(std::string_view bytes) {
    bytes_ += bytes;
    bytes_.resize((bytes_.size() + 3) / 4 * 4);
  }

  std::string bytes_;
  std::size_t inode_ = 0;
};

}  // namespace

Image::Image() : directory_(cache_directory() + '/' + kImageName) {
  const char* package = std::getenv("FABRIC_VM_KERNEL");
  if (package == nullptr || *package == '\0') return;
  package_ = package;
  if (!package_.starts_with("linux-") ||
      package_.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789+-.") != std::string::npos) {
    throw launch::Refusal("FABRIC_VM_KERNEL must name a package such as linux-image-amd64, not '" +
                          package_ + "'");
  }
  directory_ += '-' + package_;
}

bool Image::cached() const { return launch::exists(directory_); }

std::string Image::version() const {
  return launch::replace_all(launch::read_file(directory_ + "/version"), "\n", "");
}

Obstacles Image::obstacles() const {
  Obstacles obstacles;
  if (cached()) {
    for (const char* part : {"kernel", "version", "busybox", "modules"}) {
      if (launch::exists(directory_ + '/' + part)) continue;
      return {{std::string("the cached guest has lost its ") + part,
               "rm -r " + launch::shell_quote(directory_)}};
    }
  } else if (!launch::find_program("apt-get")) {
    obstacles.push_back({"the guest is made from Debian's or Ubuntu's packages, and apt is missing",
                         "copy " + directory_ + " from such a machine"});
  } else {
    need_program(obstacles, "depmod", "kmod");
    need_program(obstacles, "xz", "xz-utils");
    need_program(obstacles, "zstd", "zstd");
  }
  return obstacles;
}

void Image::prepare(int errors, int stop) const {
  if (cached()) return;
  Child script(
      {.words = {launch::installed("libexec/fabric-sim/prepare-guest"), directory_, package_},
       .streams = {launch::Streams::kNull, errors, errors}});
  if (script.wait(stop) != 0) throw launch::Refusal("the guest could not be prepared");
}

void Image::write_initramfs(const std::string& path, const launch::Words& writable) const {
  utsname host{};
  ::uname(&host);
  const std::string parameters =
      "agent=" + launch::shell_quote(launch::installed("libexec/fabric-sim/guest-agent")) +
      "\nhostname=" + launch::shell_quote(host.nodename) + "\nset -- " +
      launch::shell_join(writable);

  Archive archive;
  archive.add("init", S_IFREG | 0755,
              launch::read_file(launch::installed("libexec/fabric-sim/guest-init")));
  archive.add("parameters", S_IFREG | 0644, parameters);
  archive.add("busybox", S_IFREG | 0755, launch::read_file(directory_ + "/busybox"));
  archive.add("modules", S_IFDIR | 0755);
  for (const std::string& module : launch::list_directory(directory_ + "/modules")) {
    const std::string name = "modules/" + module;
    archive.add(name, S_IFREG | 0644, launch::read_file(launch::join({directory_, name}, "/")));
  }
  launch::write_file(path, std::move(archive).finish());
}

}  // namespace fabric::backends::vm
