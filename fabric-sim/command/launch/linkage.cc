#include "command/launch/linkage.h"

#include <elf.h>
#include <fcntl.h>
#include <unistd.h>

#include <cstring>

#include "command/launch/files.h"
#include "command/launch/status.h"

namespace fabric::launch {
namespace {

template <typename Record>
bool read_record(const Fd& file, Record& record, off_t offset) {
  return ::pread(file.get(), &record, sizeof record, offset) == sizeof record;
}

bool is_static(const std::string& path) {
  const Fd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  Elf64_Ehdr header{};
  if (!read_record(file, header, 0) || std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
      header.e_ident[EI_CLASS] != ELFCLASS64) {
    return false;
  }
  for (unsigned index = 0; index < header.e_phnum; ++index) {
    Elf64_Phdr segment{};
    const auto offset = static_cast<off_t>(header.e_phoff + index * sizeof segment);
    if (!read_record(file, segment, offset) || segment.p_type == PT_INTERP) return false;
  }
  return true;
}

}  // namespace

std::optional<std::string> check_linkage(const Node& node, const std::string& program) {
  if (!node.emulated || !node.launcher.empty()) return std::nullopt;
  const auto path = find_program(program);
  if (!path || !is_static(*path)) return std::nullopt;
  const std::string message =
      *path + " is statically linked, so it cannot see the sim device: use --backend vm";
  // The directory of sysfs in which libibverbs looks for devices.
  if (read_file(*path).find("infiniband_verbs") != std::string::npos) throw Refusal(message);
  return message;
}

}  // namespace fabric::launch
