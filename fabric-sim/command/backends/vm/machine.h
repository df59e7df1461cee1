// The QEMU machine: no network card, no disk, the host's files over 9p, and one serial frames.
#pragma once

#include <optional>
#include <string>

#include "command/backends/child.h"
#include "command/backends/vm/frames.h"
#include "command/backends/vm/image.h"

namespace fabric::backends::vm {

// The guest runs the host's programs, so it has the host's architecture.
struct Architecture {
  const char* qemu;
  const char* package;
  const char* machine;
  const char* emulated_cpu;
  const char* console;
};

#if defined(__x86_64__)
inline constexpr std::optional<Architecture> kArchitecture{
    {"qemu-system-x86_64", "qemu-system-x86", "q35,sata=off,smbus=off", "max,la57=off", "ttyS0"}};
#elif defined(__aarch64__)
// This processor has every page size, and neither SVE nor pointer authentication, which are slow to
// emulate.
inline constexpr std::optional<Architecture> kArchitecture{
    {"qemu-system-aarch64", "qemu-system-arm", "virt,gic-version=max", "neoverse-n1", "ttyAMA0"}};
#else
inline constexpr std::optional<Architecture> kArchitecture;
#endif

// Whether KVM boots the guest, if that is known. /dev/kvm may open and yet hang every guest, as it
// does in some nested virtual machines. An answer is kept until the host restarts.
std::optional<bool> kvm_known_to_work(const Image& image);

// The directories, without links, those within another, and the root, which stays read-only.
launch::Words outermost(const launch::Words& directories);

struct Size {
  std::string cpus;
  std::string mebibytes;
};
// Throws launch::Refusal for a bad FABRIC_VM_CPUS or FABRIC_VM_MEMORY.
Size machine_size();

class Machine {
 public:
  // Switches it on. `scratch` is a private directory; notes go to `errors`. Throws Stopped.
  Machine(const Image& image, const launch::Words& writable, std::string scratch, int errors,
          int stop);

  const FrameStream& frames() const { return *frames_; }

  // The last lines from QEMU and from the guest's console, to explain a failure.
  std::string last_words() const;

 private:
  launch::Words command(bool kvm, const std::string& kernel_arguments) const;
  bool probe_kvm(int stop) const;
  std::string console() const { return scratch_ + "/console"; }
  std::string initramfs() const { return scratch_ + "/initramfs"; }

  const Image& image_;
  std::string scratch_;
  std::optional<FrameStream> frames_;
  std::optional<Child> qemu_;
};

}  // namespace fabric::backends::vm
