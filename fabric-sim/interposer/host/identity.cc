// What a program asks to learn which machine it is on. Libraries compare the answers to choose
// between shared memory and the network: MPI and Gloo the name, UCX the boot ID, NCCL both.
#include <arpa/inet.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <optional>
#include <random>

#include "base/fd.h"
#include "interposer/host/node.h"
#include "interposer/loader/next.h"

namespace fabric::interposer {
namespace {

// The form, with a hex digit for each x. Another node, seed or life has other digits. UCX orders
// its peers by a hash of the boot ID, so an exact run needs the same ones each time.
std::string identifier(std::string form, std::uint32_t life) {
  std::seed_seq seed{static_cast<std::uint32_t>(run().settings().seed), run().node(), life};
  std::minstd_rand digits(seed);
  for (char& place : form) {
    if (place == 'x') place = "0123456789abcdef"[digits() % 16];
  }
  return form;
}

std::string own_name() { return board::host_name(run().node()); }
std::string machine_id() { return identifier(std::string(32, 'x'), 0); }
std::string boot_id() {
  return identifier("xxxxxxxx-xxxx-4xxx-8xxx-xxxxxxxxxxxx",
                    run().board().node(run().node()).crashes + 1);
}

struct IdentityFile {
  const char* path;
  std::string (*line)();
};

constexpr auto kIdentityFiles =
    std::to_array<IdentityFile>({{"/proc/sys/kernel/random/boot_id", boot_id},
                                 {"/proc/sys/kernel/hostname", own_name},
                                 {"/etc/hostname", own_name},
                                 {"/etc/machine-id", machine_id},
                                 {"/var/lib/dbus/machine-id", machine_id}});

// Nothing for any other file; else as open() returns.
std::optional<int> open_identity_file(const char* path, int flags) {
  if (path == nullptr || (flags & O_ACCMODE) != O_RDONLY) return std::nullopt;
  for (const IdentityFile& file : kIdentityFiles) {
    if (std::strcmp(path, file.path) != 0 || !is_own_host()) continue;
    Fd copy(::memfd_create(path, (flags & O_CLOEXEC) != 0 ? MFD_CLOEXEC : 0));
    const std::string text = file.line() + '\n';
    return copy && ::pwrite(copy.get(), text.data(), text.size(), 0) >= 0 ? copy.release() : -1;
  }
  return std::nullopt;
}

int open_on_node(int directory, const char* path, int flags, mode_t mode) {
  const std::optional<int> own = open_identity_file(path, flags);
  return own ? *own : FABRIC_NEXT(openat64)(directory, path, flags, mode);
}

FILE* fopen_on_node(const char* path, const char* mode) {
  const bool reads = mode[0] == 'r' && std::strchr(mode, '+') == nullptr;
  const std::optional<int> own = open_identity_file(path, reads ? O_RDONLY | O_CLOEXEC : O_RDWR);
  if (!own) return FABRIC_NEXT(fopen64)(path, mode);
  return *own >= 0 ? ::fdopen(*own, mode) : nullptr;
}

// Signal handlers and the children of vfork open files, and must not be the ones to call dlsym.
[[gnu::constructor]] void look_up_open() { FABRIC_NEXT(openat64); }

}  // namespace

FABRIC_HOOK int uname(utsname* system) noexcept {
  const int result = FABRIC_NEXT(uname)(system);
  if (result == 0 && is_own_host()) std::strcpy(system->nodename, host_name_of(run().node()));
  return result;
}

FABRIC_HOOK int gethostname(char* name, std::size_t room) noexcept {
  if (!is_own_host()) return FABRIC_NEXT(gethostname)(name, room);
  const char* const own = host_name_of(run().node());
  const std::size_t size = std::strlen(own) + 1;
  std::memcpy(name, own, std::min(size, room));
  if (size <= room) return 0;
  errno = ENAMETOOLONG;
  return -1;
}

FABRIC_HOOK int __gethostname_chk(char* name, std::size_t room, std::size_t real_room) noexcept {
  return gethostname(name, std::min(room, real_room));
}

// As glibc makes it up: the address, with its halves swapped.
FABRIC_HOOK long gethostid() {
  if (!is_own_host()) return FABRIC_NEXT(gethostid)();
  const std::uint32_t address = htonl(run().settings().address(run().node()));
  return static_cast<std::int32_t>(address << 16 | address >> 16);
}

// On 64-bit Linux each of these is one function with its 64 twin.
#define FABRIC_OPEN_HOOKS(bits)                                                       \
  FABRIC_HOOK int open##bits(const char* path, int flags, ...) {                      \
    return open_on_node(AT_FDCWD, path, flags, FABRIC_ARGUMENT_AFTER(flags, mode_t)); \
  }                                                                                   \
  FABRIC_HOOK int openat##bits(int from, const char* path, int flags, ...) {          \
    return open_on_node(from, path, flags, FABRIC_ARGUMENT_AFTER(flags, mode_t));     \
  }                                                                                   \
  FABRIC_HOOK int __open##bits##_2(const char* path, int flags) {                     \
    return open_on_node(AT_FDCWD, path, flags, 0);                                    \
  }                                                                                   \
  FABRIC_HOOK int __openat##bits##_2(int from, const char* path, int flags) {         \
    return open_on_node(from, path, flags, 0);                                        \
  }                                                                                   \
  FABRIC_HOOK FILE* fopen##bits(const char* path, const char* mode) {                 \
    return fopen_on_node(path, mode);                                                 \
  }
FABRIC_OPEN_HOOKS()
FABRIC_OPEN_HOOKS(64)

}  // namespace fabric::interposer
