#include "command/stacks/resolver.h"

#include <cxxabi.h>
#include <dwarf.h>
#include <fcntl.h>
#include <fmt/core.h>

#include <charconv>
#include <cstdlib>
#include <cstring>
#include <optional>

#include "base/fd.h"
#include "command/launch/words.h"
#include "command/stacks/session.h"

namespace fabric::stacks {
namespace {

std::optional<std::uint64_t> hex_number(std::string_view digits) {
  std::uint64_t number = 0;
  const char* const end = digits.data() + digits.size();
  const auto [stop, error] = std::from_chars(digits.data(), end, number, 16);
  return error == std::errc() && stop == end ? std::optional(number) : std::nullopt;
}

std::string unescaped(std::string_view text) {
  std::string plain;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const auto byte = text[at] == '%' ? hex_number(text.substr(at + 1, 2)) : std::nullopt;
    plain += byte ? static_cast<char>(*byte) : text[at];
    if (byte) at += 2;
  }
  return plain;
}

// Without a symbol version, an ABI tag, a compiler's suffix such as ".cold", or parameters.
std::string function_named(const char* symbol) {
  if (symbol == nullptr) return {};
  std::string name(symbol, std::string_view(symbol).starts_with("_Z") ? std::strcspn(symbol, "@.")
                                                                      : std::strcspn(symbol, "@"));
  if (!name.starts_with("_Z"))
    return name.ends_with(".cold") ? name.substr(0, name.find('.')) : name;
  const std::unique_ptr<char, void (*)(void*)> demangled(
      abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), std::free);
  if (!demangled) return name;
  name = launch::replace_all(demangled.get(), "(anonymous namespace)::", "");
  name = launch::replace_all(std::move(name), "[abi:cxx11]", "");
  int depth = 0;
  for (std::size_t at = name.rfind(')'); at != std::string::npos; --at) {
    depth += name[at] == ')' ? 1 : name[at] == '(' ? -1 : 0;
    if (depth == 0) return name.substr(0, at);
  }
  return name;
}

const char* text_attribute(Dwarf_Die& entry, unsigned name) {
  Dwarf_Attribute attribute;
  return dwarf_formstring(dwarf_attr_integrate(&entry, name, &attribute));
}

Dwarf_Word number_attribute(Dwarf_Die& entry, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word number = 0;
  dwarf_formudata(dwarf_attr(&entry, name, &attribute), &number);
  return number;
}

std::string function_of(Dwarf_Die& entry) {
  const char* const mangled = text_attribute(entry, DW_AT_linkage_name);
  return function_named(mangled != nullptr ? mangled : text_attribute(entry, DW_AT_name));
}

// The inlined calls that hold the address, innermost first, and last the function around them.
// dwarf_getscopes() would miss those in a local class, or inlined from another unit.
bool find_calls(Dwarf_Die& parent, Dwarf_Addr address, std::vector<Dwarf_Die>& calls) {
  Dwarf_Die child;
  for (int end = dwarf_child(&parent, &child); end == 0; end = dwarf_siblingof(&child, &child)) {
    const int tag = dwarf_tag(&child);
    const bool holds = (tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine) &&
                       dwarf_haspc(&child, address) == 1;
    const bool within = find_calls(child, address, calls);
    if (holds) calls.push_back(child);
    if (holds || within) return true;
  }
  return false;
}

// Moves the frame to the line of its caller that the call was inlined at.
void step_out(Dwarf_Die& unit, Dwarf_Die& call, Frame& frame) {
  Dwarf_Files* files = nullptr;
  dwarf_getsrcfiles(&unit, &files, nullptr);
  const char* const file =
      dwarf_filesrc(files, number_attribute(call, DW_AT_call_file), nullptr, nullptr);
  frame.file = file != nullptr ? file : "";
  frame.line = static_cast<int>(number_attribute(call, DW_AT_call_line));
}

}  // namespace

class Resolver::Module {
 public:
  Module(std::string path, std::string_view build_id, const std::string& root)
      : path_(std::move(path)) {
    // libc's debug file takes a tenth of a second to unpack, and only gives names that nobody
    // knows.
    static constexpr Dwfl_Callbacks kUsual{.find_debuginfo = kFindLocalDebugFile};
    static constexpr Dwfl_Callbacks kExportsOnly{.find_debuginfo = find_no_debug_file};
    session_.reset(dwfl_begin(is_runtime(path_) ? &kExportsOnly : &kUsual));
    Fd file(::open((root + path_).c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    if (!session_ || !file) return;
    module_ = dwfl_report_elf(session_.get(), path_.c_str(), path_.c_str(), file.get(), 0, true);
    dwfl_report_end(session_.get(), nullptr, nullptr);
    if (module_ == nullptr) return;
    file.release();  // libdw has taken it
    if (!own_build_id().starts_with(build_id)) module_ = nullptr;
  }

  const Frames& frames_at(std::uint64_t offset) {
    const auto [known, fresh] = frames_.try_emplace(offset);
    if (fresh) known->second = look_up(offset);
    return known->second;
  }

 private:
  std::string own_build_id() const {
    const unsigned char* bytes = nullptr;
    GElf_Addr address = 0;
    const int size = dwfl_module_build_id(module_, &bytes, &address);
    std::string digits;
    for (int i = 0; i < size; ++i) digits += fmt::format("{:02x}", bytes[i]);
    return digits;
  }

  Frames look_up(std::uint64_t offset) const {
    Frame frame{.module = path_, .offset = offset};
    if (module_ == nullptr) return {frame};
    GElf_Off within = 0;
    GElf_Sym symbol{};
    const char* const name =
        dwfl_module_addrinfo(module_, offset, &within, &symbol, nullptr, nullptr, nullptr);
    if (within < symbol.st_size) frame.function = function_named(name);

    // Only their names are shown, and each of our libraries is one large unit to search.
    if (is_ours(frame)) return {frame};

    // One by one, since Clang writes no index of the units' addresses.
    Dwarf_Addr bias = 0;
    for (Dwarf_Die* unit = nullptr; (unit = dwfl_module_nextcu(module_, unit, &bias)) != nullptr;) {
      if (dwarf_haspc(unit, offset - bias) == 1) return with_source(frame, *unit, offset - bias);
    }
    return {frame};
  }

  static Frames with_source(Frame frame, Dwarf_Die& unit, Dwarf_Addr address) {
    Dwarf_Line* const line = dwarf_getsrc_die(&unit, address);
    if (const char* file = dwarf_linesrc(line, nullptr, nullptr)) frame.file = file;
    dwarf_lineno(line, &frame.line);
    std::vector<Dwarf_Die> calls;
    find_calls(unit, address, calls);
    Frames frames;
    for (Dwarf_Die& call : calls) {
      if (dwarf_tag(&call) != DW_TAG_inlined_subroutine) {
        // The symbol of a C function's copy has a suffix. That of a C++ function has its scope.
        if (frame.function.find("::") == std::string::npos) frame.function = function_of(call);
        break;
      }
      frames.push_back(frame);
      frames.back().function = function_of(call);
      step_out(unit, call, frame);
    }
    frames.push_back(std::move(frame));
    return frames;
  }

  std::string path_;
  Session session_{nullptr, dwfl_end};
  Dwfl_Module* module_ = nullptr;  // null if we do not have the file that ran
  std::map<std::uint64_t, Frames> frames_;
};

Resolver::Resolver() = default;
Resolver::~Resolver() = default;

Frames Resolver::resolve(std::string_view text, const std::string& root) {
  Frames frames;
  Module* module = nullptr;
  for (const std::string& word : launch::split(text, ' ')) {
    const std::size_t plus = word.find("+0x");
    const auto offset = plus != word.npos ? hex_number(word.substr(plus + 3)) : std::nullopt;
    if (!offset) continue;
    if (const std::string name = word.substr(0, plus); !name.empty()) {
      const std::size_t at = name.find('@');
      std::unique_ptr<Module>& known = modules_[name];
      if (!known) {
        known = std::make_unique<Module>(unescaped(name.substr(0, at)),
                                         at != name.npos ? name.substr(at + 1) : "", root);
      }
      module = known.get();
    }
    if (module == nullptr) continue;
    const Frames& found = module->frames_at(*offset);
    frames.insert(frames.end(), found.begin(), found.end());
  }
  return frames;
}

}  // namespace fabric::stacks
