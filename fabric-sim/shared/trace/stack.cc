#include "shared/trace/stack.h"

#include <fcntl.h>
#include <link.h>
#include <unwind.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cstring>
#include <functional>

#include "base/fd.h"

namespace fabric::trace {
namespace {

struct LoadedModule {
  const char* name = nullptr;  // null for code that no file holds; empty for the program
  std::uintptr_t bias = 0;
  std::span<const std::uint8_t> build_id;
};

std::span<const std::uint8_t> build_id_in(std::uintptr_t notes, const ElfW(Phdr) & segment) {
  const std::uintptr_t unit = segment.p_align == 8 ? 8 : 4;
  const auto aligned = [&](std::uintptr_t address) { return (address + unit - 1) & ~(unit - 1); };
  for (std::uintptr_t at = notes; at + sizeof(ElfW(Nhdr)) <= notes + segment.p_memsz;) {
    const auto* note = reinterpret_cast<const ElfW(Nhdr)*>(at);
    const std::uintptr_t contents = aligned(at + sizeof *note + note->n_namesz);
    if (note->n_type == NT_GNU_BUILD_ID && note->n_namesz == sizeof ELF_NOTE_GNU &&
        std::memcmp(note + 1, ELF_NOTE_GNU, sizeof ELF_NOTE_GNU) == 0) {
      return {reinterpret_cast<const std::uint8_t*>(contents), note->n_descsz};
    }
    at = aligned(contents + note->n_descsz);
  }
  return {};
}

LoadedModule module_at(std::uintptr_t address) {
  struct Search {
    std::uintptr_t address;
    LoadedModule found;
  } search{address, {}};
  const auto examine = [](dl_phdr_info* object, std::size_t, void* data) {
    Search& wanted = *static_cast<Search*>(data);
    const std::span segments(object->dlpi_phdr, object->dlpi_phnum);
    const std::uintptr_t offset = wanted.address - object->dlpi_addr;
    const auto holds = [&](const ElfW(Phdr) & segment) {
      return segment.p_type == PT_LOAD && offset - segment.p_vaddr < segment.p_memsz;
    };
    if (std::ranges::none_of(segments, holds)) return 0;
    wanted.found = {object->dlpi_name, object->dlpi_addr, {}};
    for (const ElfW(Phdr) & segment : segments) {
      if (segment.p_type != PT_NOTE || !wanted.found.build_id.empty()) continue;
      wanted.found.build_id = build_id_in(object->dlpi_addr + segment.p_vaddr, segment);
    }
    return 1;
  };
  ::dl_iterate_phdr(examine, &search);
  return search.found;
}

// The loader's name for a library may be relative, or a link that ends with the run.
std::string_view real_path(const char* name, std::span<char> room) {
  std::array<char, 32> link{"/proc/self/exe"};
  Fd file;
  if (*name != '\0') {
    file = Fd(static_cast<int>(::syscall(SYS_openat, AT_FDCWD, name, O_PATH | O_CLOEXEC)));
    link = {"/proc/self/fd/"};
    std::to_chars(link.data() + std::strlen(link.data()), &link.back(), file.get());
  }
  const long size = ::syscall(SYS_readlinkat, AT_FDCWD, link.data(), room.data(), room.size());
  return size > 0 ? std::string_view(room.data(), size) : name;
}

}  // namespace

void Stack::capture() {
  const auto take = [](_Unwind_Context* context, void* data) {
    Stack& stack = *static_cast<Stack*>(data);
    int by_signal = 0;  // then it is the instruction's own address
    const std::uintptr_t address = ::_Unwind_GetIPInfo(context, &by_signal);
    if (by_signal != 0 && stack.interrupted == 0) stack.interrupted = stack.depth;
    if (address != 0) stack.slots[stack.depth++] = address + (by_signal != 0 ? 1 : 0);
    return stack.depth < kDepth ? _URC_NO_REASON : _URC_END_OF_STACK;
  };
  depth = interrupted = 0;
  ::_Unwind_Backtrace(take, this);
}

void StackText::add(std::span<const std::uintptr_t> addresses) {
  const int callers_errno = errno;
  std::array<char, 1024> room;
  std::string_view path;
  const char* known = nullptr;
  for (const std::uintptr_t after : addresses) {
    const LoadedModule module = module_at(after - 1);
    if (module.name == nullptr) {
      path = {};
    } else if (module.name != known) {
      path = real_path(module.name, room);
    }
    known = module.name;
    add(path, module.build_id, after - 1 - module.bias);
  }
  errno = callers_errno;
}

void StackText::add(std::string_view module, std::span<const std::uint8_t> build_id,
                    std::uint64_t offset) {
  if (module.empty()) module = "?";
  const std::size_t before = size_;
  const std::size_t hash = std::hash<std::string_view>()(module);
  if (before != 0) put(' ');
  if (before == 0 || hash != last_module_) {
    for (const char c : module) {
      const auto byte = static_cast<unsigned char>(c);
      const bool plain = byte > ' ' && byte < 0x7f && std::strchr("%@+\"\\", c) == nullptr;
      put(plain ? c : '%');
      if (!plain) put_hex(byte, 2);
    }
    if (!build_id.empty()) put('@');
    for (const std::uint8_t byte : build_id.first(std::min(build_id.size(), kBuildIdBytes))) {
      put_hex(byte, 2);
    }
  }
  last_module_ = hash;
  for (const char c : std::string_view("+0x")) put(c);
  put_hex(offset, 1);
  if (full_) size_ = before;
}

void StackText::put(char byte) {
  full_ = full_ || size_ == kCapacity;
  if (!full_) bytes_[size_++] = byte;
}

void StackText::put_hex(std::uint64_t number, int least_digits) {
  if (number >= 16 || least_digits > 1) put_hex(number >> 4, least_digits - 1);
  put("0123456789abcdef"[number & 0xf]);
}

}  // namespace fabric::trace
