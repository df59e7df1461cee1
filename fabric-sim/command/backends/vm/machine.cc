#include "command/backends/vm/machine.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <climits>
#include <cstdlib>
#include <cstring>
#include <thread>

#include "base/error.h"
#include "command/launch/files.h"
#include "command/launch/status.h"

namespace fabric::backends::vm {
namespace {

constexpr auto kProbePatience = std::chrono::seconds(10);

// A panic ends QEMU. The rest leaves out hardening and checks that cost seconds under emulation, in
// a guest whose only user is root: with norandmaps QEMU translates a library once, not once in each
// process. no_timer_check keeps a loaded host from failing the boot.
constexpr const char* kKernelArguments =
    " quiet panic=-1 no_timer_check mitigations=off cryptomgr.notests "
    "init_on_alloc=0 audit=0 nosoftlockup norandmaps";

std::string host_boot() { return launch::read_file("/proc/sys/kernel/random/boot_id"); }
std::string kvm_note(const Image& image) { return image.directory() + "/kvm"; }

// A comma ends a value in QEMU's options, unless it is doubled.
std::string qemu_value(const std::string& text) { return launch::replace_all(text, ",", ",,"); }

std::string size_from(const char* variable, unsigned usual, unsigned least, unsigned most) {
  const char* text = std::getenv(variable);
  if (text == nullptr || *text == '\0') return std::to_string(usual);
  unsigned number = 0;
  const char* end = std::from_chars(text, text + std::strlen(text), number).ptr;
  if (*end != '\0' || number < least || number > most) {
    throw launch::Refusal(std::string(variable) + " must be a number from " +
                          std::to_string(least) + " to " + std::to_string(most) + ", not '" + text +
                          "'");
  }
  return std::to_string(number);
}

void add_share(launch::Words& words, const std::string& tag, const std::string& path,
               bool writable) {
  words.insert(words.end(), {"-fsdev",
                             "local,security_model=none,multidevs=remap,id=" + tag +
                                 ",path=" + qemu_value(path) + (writable ? "" : ",readonly=on"),
                             "-device", "virtio-9p-pci,fsdev=" + tag + ",mount_tag=" + tag});
}

}  // namespace

std::optional<bool> kvm_known_to_work(const Image& image) {
  if (::access("/dev/kvm", R_OK | W_OK) != 0) return false;
  const auto note = launch::try_read_file(kvm_note(image));
  if (note == host_boot() + "works\n") return true;
  if (note == host_boot() + "fails\n") return false;
  return std::nullopt;
}

Size machine_size() {
  const unsigned cores = std::clamp(std::thread::hardware_concurrency(), 1U, 4U);
  return {size_from("FABRIC_VM_CPUS", cores, 1, 64),
          size_from("FABRIC_VM_MEMORY", 2048, 256, 1 << 20)};
}

launch::Words outermost(const launch::Words& directories) {
  launch::Words real;
  for (const std::string& directory : directories) {
    std::array<char, PATH_MAX> path{};
    if (::realpath((directory + "/.").c_str(), path.data()) != nullptr)
      real.emplace_back(path.data());
  }
  std::ranges::sort(real);
  launch::Words chosen;
  for (const std::string& path : real) {
    const auto holds = [&](const std::string& outer) {
      return (path + '/').starts_with(outer + '/');
    };
    if (path != "/" && std::ranges::none_of(chosen, holds)) chosen.push_back(path);
  }
  return chosen;
}

Machine::Machine(const Image& image, const launch::Words& writable, std::string scratch, int errors,
                 int stop)
    : image_(image), scratch_(std::move(scratch)) {
  const launch::Words shares = outermost(writable);
  image.write_initramfs(initramfs(), shares);

  std::optional<bool> kvm = kvm_known_to_work(image);
  if (!kvm) {
    kvm = probe_kvm(stop);
    if (!*kvm) {
      launch::write_all(
          errors, "fabric-sim: KVM does not boot a guest here, so it will be emulated\n", "a note");
    }
    // A cache that we may only read costs a probe each time, and no more.
    if (::access(image.directory().c_str(), W_OK) == 0) {
      launch::write_file(kvm_note(image), host_boot() + (*kvm ? "works\n" : "fails\n"));
    }
  }

  launch::Words words = command(*kvm, "");
  add_share(words, "root", "/", false);
  for (std::size_t i = 0; i < shares.size(); ++i) {
    add_share(words, "share" + std::to_string(i), shares[i], true);
  }

  std::array<int, 2> ends{};
  checked(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()),
          "cannot make a socket");
  frames_.emplace(Fd(ends[0]));
  const Fd far_end(ends[1]);
  ::fcntl(far_end.get(), F_SETFD, 0);
  words.insert(words.end(),
               {"-chardev", "socket,id=agent,fd=" + std::to_string(far_end.get()), "-device",
                "virtio-serial-pci,max_ports=2", "-device", "virtserialport,chardev=agent"});
  const Fd log = launch::open_file(console(), O_WRONLY | O_CREAT | O_TRUNC | O_APPEND);
  qemu_.emplace(
      launch::Launch{.words = words, .streams = {launch::Streams::kNull, log.get(), log.get()}});
}

launch::Words Machine::command(bool kvm, const std::string& kernel_arguments) const {
  const Size size = machine_size();
  // clang-format off
  return {kArchitecture->qemu, "-nodefaults", "-no-user-config", "-no-reboot",
          "-display", "none",
          "-nic", "none",
          "-machine", kArchitecture->machine,
          "-accel", kvm ? "kvm" : "tcg",
          "-cpu", kvm ? "host" : kArchitecture->emulated_cpu,
          "-smp", size.cpus,
          "-m", size.mebibytes,
          "-kernel", image_.kernel(),
          "-initrd", initramfs(),
          "-append", std::string("console=") + kArchitecture->console + kKernelArguments + kernel_arguments,
          "-serial", "stdio"};
  // clang-format on
}

bool Machine::probe_kvm(int stop) const {
  const Fd log = launch::open_file(console(), O_WRONLY | O_CREAT | O_TRUNC | O_APPEND);
  Child qemu({.words = command(true, " fabric_probe=1"),
              .streams = {launch::Streams::kNull, log.get(), log.get()}});
  return qemu.wait(stop, Clock::now() + kProbePatience) == 0 &&
         launch::read_file(console()).find("the guest runs") != std::string::npos;
}

std::string Machine::last_words() const {
  constexpr std::size_t kLines = 20;
  const std::string text = launch::replace_all(launch::read_file(console()), "\r", "");
  // What follows a panic's first line is only the way down.
  const std::size_t panic = text.find("Kernel panic");
  launch::Words lines = launch::split(text.substr(0, text.find('\n', panic)), '\n');
  std::erase(lines, "");
  if (lines.size() > kLines) lines.erase(lines.begin(), lines.end() - kLines);
  return lines.empty() ? "" : ":\n  " + launch::join(lines, "\n  ");
}

}  // namespace fabric::backends::vm
