#include "command/stacks/frame.h"

#include <fmt/core.h>

#include <algorithm>
#include <string_view>

namespace fabric::stacks {
namespace {

std::string_view last_part(std::string_view path) { return path.substr(path.rfind('/') + 1); }

bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> starts) {
  return std::ranges::any_of(starts, [&](auto start) { return text.starts_with(start); });
}

// A hook, or a function of the provider's, has the name of the call that the program made.
bool names_a_call(const Frame& frame) {
  return !frame.function.empty() &&
         (!is_ours(frame) || starts_with_any(frame.function, {"ibv_", "rdma_", "dat_"}));
}

bool starts_thread(const Frame& frame) {
  return is_runtime(frame.module) || is_ours(frame) || frame.function == "_start";
}

}  // namespace

bool is_ours(const Frame& frame) {
  return starts_with_any(last_part(frame.module),
                         {"libfabric-sim", "libdaplrxe.", "libdat.", "libdat2."});
}

bool is_runtime(const std::string& module) {
  return starts_with_any(
      last_part(module),
      {"libc.so", "libm.so", "ld-linux", "libstdc++.", "libc++.", "libc++abi.", "libgcc_s.",
       "libasan.", "libtsan.", "libubsan.", "libclang_rt.", "vgpreload_", "linux-vdso", "[vdso"});
}

bool is_users(const Frame& frame) {
  const std::string_view name = last_part(frame.module);
  const bool of_system = starts_with_any(frame.module, {"/usr/lib", "/lib"}) &&
                         name.find(".so") != std::string_view::npos;
  const bool of_rdma_core =
      starts_with_any(name, {"libibverbs.", "librdmacm."}) || name.find("-rdmav") != name.npos;
  const bool in_header = std::ranges::any_of(
      std::initializer_list<const char*>{"/usr/include/", "/include/c++/", "/include/infiniband/",
                                         "/include/rdma/"},
      [&](const char* part) { return frame.file.find(part) != std::string::npos; });
  return !is_ours(frame) && !is_runtime(frame.module) && !of_system && !of_rdma_core &&
         !in_header && name != "?";
}

const Frame* users_frame(std::span<const Frame> frames) {
  const auto found = std::ranges::find_if(frames, is_users);
  return found != frames.end() ? &*found : nullptr;
}

bool is_our_thread(std::span<const Frame> frames) {
  const auto outermost = std::find_if(frames.rbegin(), frames.rend(),
                                      [](const Frame& frame) { return !is_runtime(frame.module); });
  return outermost != frames.rend() && is_ours(*outermost) && users_frame(frames) == nullptr;
}

Frames essential_frames(std::span<const Frame> frames) {
  // Without symbols, _start is known by its place beneath libc.
  if (frames.size() > 2 && frames[frames.size() - 2].function == "__libc_start_main") {
    frames = frames.first(frames.size() - 1);
  }
  while (frames.size() > 1 && starts_thread(frames.back()))
    frames = frames.first(frames.size() - 1);

  Frames kept;
  if (const Frame* own = users_frame(frames)) {
    const std::span beneath(frames.data(), own);
    const auto call = std::find_if(beneath.rbegin(), beneath.rend(), names_a_call);
    if (!beneath.empty()) kept.push_back(call != beneath.rend() ? *call : beneath.back());
    frames = frames.subspan(beneath.size());
  }
  for (const Frame& frame : frames) {
    if (is_users(frame) || names_a_call(frame)) kept.push_back(frame);
  }
  kept.erase(std::unique(kept.begin(), kept.end(),
                         [](const Frame& call, const Frame& hook) {
                           return is_ours(hook) && hook.function == call.function;
                         }),
             kept.end());
  return kept;
}

std::string place_of(const Frame& frame) {
  return frame.file.empty() ? fmt::format("{}+{:#x}", last_part(frame.module), frame.offset)
                            : fmt::format("{}:{}", last_part(frame.file), frame.line);
}

std::string in_words(const Frame& frame) {
  if (frame.function.empty()) return place_of(frame);
  return is_users(frame) ? frame.function + " at " + place_of(frame) : frame.function;
}

std::vector<std::string> numbered_lines(std::span<const Frame> frames) {
  std::vector<std::string> lines;
  for (const Frame& frame : frames) {
    lines.push_back(fmt::format("#{} {}", lines.size(), in_words(frame)));
  }
  return lines;
}

}  // namespace fabric::stacks
