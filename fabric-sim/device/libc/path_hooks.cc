// The libc calls that take a path: those of RDMA devices lead to this node's.
#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <climits>
#include <cstdio>
#include <cstdlib>

#include "device/libc/hook.h"
#include "device/uabi/kernel.h"
#include "device/uabi/sysfs.h"

namespace {

namespace uabi = fabric::uabi;

// A path as the real call should see it, for the length of one expression.
class Led {
 public:
  explicit Led(const char* path) : path_(path) {
    if (uabi::is_rdma_path(path)) elsewhere_ = uabi::redirect(path);
  }
  operator const char*() const { return elsewhere_ ? elsewhere_->c_str() : path_; }

  // Turns a path that the real call has resolved into the one that the program should see.
  char* back(char* resolved) const {
    if (resolved != nullptr && elsewhere_) uabi::leave_tree(resolved);
    return resolved;
  }

 private:
  const char* path_;
  std::optional<std::string> elsewhere_;
};

// Every form of open comes to this one.
int open_at(int directory, const char* path, int flags, mode_t mode) {
  uabi::refresh_if_live(path);
  if (uabi::is_rdma_path(path) && fabric::board::Run::current() != nullptr) {
    const std::string_view name(path);
    if (name.starts_with(uabi::kDeviceDirectory) && name.size() > uabi::kDeviceDirectory.size()) {
      return uabi::Kernel::open(name.substr(uabi::kDeviceDirectory.size()), flags);
    }
  }
  return FABRIC_NEXT(openat64)(directory, Led(path), flags, mode);
}

using Filter = int (*)(const dirent*);
using Order = int (*)(const dirent**, const dirent**);
using Filter64 = int (*)(const dirent64*);
using Order64 = int (*)(const dirent64**, const dirent64**);

}  // namespace

FABRIC_HOOK int open(const char* path, int flags, ...) {
  return open_at(AT_FDCWD, path, flags, FABRIC_ARGUMENT_AFTER(flags, mode_t));
}
FABRIC_HOOK int open64(const char* path, int flags, ...) {
  return open_at(AT_FDCWD, path, flags, FABRIC_ARGUMENT_AFTER(flags, mode_t));
}
FABRIC_HOOK int openat(int directory, const char* path, int flags, ...) {
  return open_at(directory, path, flags, FABRIC_ARGUMENT_AFTER(flags, mode_t));
}
FABRIC_HOOK int openat64(int directory, const char* path, int flags, ...) {
  return open_at(directory, path, flags, FABRIC_ARGUMENT_AFTER(flags, mode_t));
}
FABRIC_HOOK int __open_2(const char* path, int flags) { return open_at(AT_FDCWD, path, flags, 0); }
FABRIC_HOOK int __open64_2(const char* path, int flags) {
  return open_at(AT_FDCWD, path, flags, 0);
}
FABRIC_HOOK int __openat_2(int directory, const char* path, int flags) {
  return open_at(directory, path, flags, 0);
}
FABRIC_HOOK int __openat64_2(int directory, const char* path, int flags) {
  return open_at(directory, path, flags, 0);
}

FABRIC_HOOK FILE* fopen(const char* path, const char* mode) {
  uabi::refresh_if_live(path);
  return FABRIC_NEXT(fopen)(Led(path), mode);
}
FABRIC_HOOK FILE* fopen64(const char* path, const char* mode) {
  uabi::refresh_if_live(path);
  return FABRIC_NEXT(fopen64)(Led(path), mode);
}

FABRIC_HOOK DIR* opendir(const char* path) { return FABRIC_NEXT(opendir)(Led(path)); }
FABRIC_HOOK int scandir(const char* path, dirent*** entries, Filter filter, Order order) {
  return FABRIC_NEXT(scandir)(Led(path), entries, filter, order);
}
FABRIC_HOOK int scandir64(const char* path, dirent64*** entries, Filter64 filter, Order64 order) {
  return FABRIC_NEXT(scandir64)(Led(path), entries, filter, order);
}

FABRIC_HOOK int stat(const char* path, struct stat* status) noexcept {
  return FABRIC_NEXT(stat)(Led(path), status);
}
FABRIC_HOOK int stat64(const char* path, struct stat64* status) noexcept {
  return FABRIC_NEXT(stat64)(Led(path), status);
}
FABRIC_HOOK int lstat(const char* path, struct stat* status) noexcept {
  return FABRIC_NEXT(lstat)(Led(path), status);
}
FABRIC_HOOK int lstat64(const char* path, struct stat64* status) noexcept {
  return FABRIC_NEXT(lstat64)(Led(path), status);
}
FABRIC_HOOK int fstatat(int directory, const char* path, struct stat* status, int flags) noexcept {
  return FABRIC_NEXT(fstatat)(directory, Led(path), status, flags);
}
FABRIC_HOOK int fstatat64(int directory, const char* path, struct stat64* status,
                          int flags) noexcept {
  return FABRIC_NEXT(fstatat64)(directory, Led(path), status, flags);
}
FABRIC_HOOK int statx(int directory, const char* path, int flags, unsigned mask,
                      struct statx* status) noexcept {
  return FABRIC_NEXT(statx)(directory, Led(path), flags, mask, status);
}
// What programs built before glibc 2.33 call.
FABRIC_HOOK int __xstat(int /*version*/, const char* path, struct stat* status) {
  return FABRIC_NEXT(stat)(Led(path), status);
}
FABRIC_HOOK int __xstat64(int /*version*/, const char* path, struct stat64* status) {
  return FABRIC_NEXT(stat64)(Led(path), status);
}

FABRIC_HOOK int __lxstat(int /*version*/, const char* path, struct stat* status) {
  return FABRIC_NEXT(lstat)(Led(path), status);
}
FABRIC_HOOK int __lxstat64(int /*version*/, const char* path, struct stat64* status) {
  return FABRIC_NEXT(lstat64)(Led(path), status);
}
FABRIC_HOOK int __fxstatat(int /*version*/, int directory, const char* path, struct stat* status,
                           int flags) {
  return FABRIC_NEXT(fstatat)(directory, Led(path), status, flags);
}
FABRIC_HOOK int __fxstatat64(int /*version*/, int directory, const char* path,
                             struct stat64* status, int flags) {
  return FABRIC_NEXT(fstatat64)(directory, Led(path), status, flags);
}

FABRIC_HOOK int chdir(const char* path) noexcept { return FABRIC_NEXT(chdir)(Led(path)); }
// `ls -l` asks for these.
FABRIC_HOOK ssize_t getxattr(const char* path, const char* name, void* value,
                             size_t size) noexcept {
  return FABRIC_NEXT(getxattr)(Led(path), name, value, size);
}
FABRIC_HOOK ssize_t lgetxattr(const char* path, const char* name, void* value,
                              size_t size) noexcept {
  return FABRIC_NEXT(lgetxattr)(Led(path), name, value, size);
}
FABRIC_HOOK ssize_t listxattr(const char* path, char* names, size_t size) noexcept {
  return FABRIC_NEXT(listxattr)(Led(path), names, size);
}
FABRIC_HOOK ssize_t llistxattr(const char* path, char* names, size_t size) noexcept {
  return FABRIC_NEXT(llistxattr)(Led(path), names, size);
}

FABRIC_HOOK int euidaccess(const char* path, int mode) noexcept {
  return FABRIC_NEXT(euidaccess)(Led(path), mode);
}
FABRIC_HOOK int eaccess(const char* path, int mode) noexcept {
  return FABRIC_NEXT(eaccess)(Led(path), mode);
}
FABRIC_HOOK int access(const char* path, int mode) noexcept {
  return FABRIC_NEXT(access)(Led(path), mode);
}
FABRIC_HOOK int faccessat(int directory, const char* path, int mode, int flags) noexcept {
  return FABRIC_NEXT(faccessat)(directory, Led(path), mode, flags);
}
FABRIC_HOOK ssize_t readlink(const char* path, char* target, size_t size) noexcept {
  return FABRIC_NEXT(readlink)(Led(path), target, size);
}
FABRIC_HOOK ssize_t readlinkat(int directory, const char* path, char* target,
                               size_t size) noexcept {
  return FABRIC_NEXT(readlinkat)(directory, Led(path), target, size);
}
FABRIC_HOOK ssize_t __readlink_chk(const char* path, char* target, size_t size, size_t room) {
  return FABRIC_NEXT(__readlink_chk)(Led(path), target, size, room);
}
FABRIC_HOOK ssize_t __readlinkat_chk(int directory, const char* path, char* target, size_t size,
                                     size_t room) {
  return FABRIC_NEXT(__readlinkat_chk)(directory, Led(path), target, size, room);
}

FABRIC_HOOK char* __realpath_chk(const char* path, char* resolved, size_t room) {
  const Led led(path);
  return led.back(FABRIC_NEXT(__realpath_chk)(led, resolved, room));
}
// Not by way of the next realpath: libc has two, and dlsym may give the one that cannot allocate.
FABRIC_HOOK char* realpath(const char* path, char* resolved) noexcept {
  return __realpath_chk(path, resolved, PATH_MAX);
}
FABRIC_HOOK char* canonicalize_file_name(const char* path) noexcept {
  return __realpath_chk(path, nullptr, PATH_MAX);
}
