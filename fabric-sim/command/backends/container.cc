#include "command/backends/container.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/error.h"
#include "command/backends/adapters.h"
#include "command/launch/directory.h"
#include "command/launch/files.h"
#include "command/launch/installation.h"
#include "command/launch/status.h"

namespace fabric::backends {
namespace {

using launch::Words;

// DRIVER:DIRECTORY of the host's image store, in the guest.
constexpr const char* kLentStore = "FABRIC_LENT_IMAGES";

Words operator+(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

// Warnings come first, and the answer or the error last.
std::string last_line(const std::string& output) {
  Words lines = launch::split(output, '\n');
  std::erase(lines, "");
  return lines.empty() ? "" : lines.back();
}

bool has_image(const std::string& engine, const std::string& image) {
  return launch::capture({engine, "image", "inspect", "--", image}).status == 0;
}

// The guest has no systemd, and can write only to its own memory.
Words podman_in_guest(const std::string& store) {
  const std::size_t colon = store.find(':');
  const std::string driver = store.substr(0, colon);
  // clang-format off
  return {"podman", "--root", "/run/podman/storage", "--runroot", "/run/podman/state",
          "--network-config-dir", "/run/podman/networks",
          "--storage-driver", driver,
          "--storage-opt", driver + ".imagestore=" + store.substr(colon + 1),
          "--cgroup-manager", "cgroupfs",
          "--events-backend", "none"};
  // clang-format on
}

Words engine_for(const std::string& image) {
  if (const char* store = std::getenv(kLentStore)) return podman_in_guest(store);
  const Words engines = container_engines();
  for (const std::string& engine : engines) {
    if (has_image(engine, image)) return {engine};
  }
  for (const std::string& engine : engines) {
    if (!engine_obstacles(engine).empty()) continue;
    throw launch::Refusal(
        fmt::format("--image: {0} has no image {1}. Build it, or run: {0} pull {1}", engine,
                    launch::shell_quote(image)));
  }
  refuse_if_any(engine_obstacles(engines.empty() ? "podman" : engines[0]), "--image");
  throw launch::Refusal("--image: no container engine answers");
}

Words bind_mount(const std::string& path, const char* mode) {
  if (path.find(':') != std::string::npos) {
    throw launch::Refusal("--image: a container cannot be given a path with a colon: " + path);
  }
  return {"--volume", fmt::format("{0}:{0}:{1}", path, mode)};
}

// Part by part, since the prefix may be /usr.
Words installation_mounts() {
  Words words = bind_mount(launch::own_executable(), "ro");
  for (const char* part :
       {"lib/fabric-sim", "libexec/fabric-sim", "share/fabric-sim", "lib/libdaplrxe.so.1",
        "lib/libdaplrxe.so.2", "lib/libdat.so.1", "lib/libdat2.so.2"}) {
    const std::string path = launch::installation_prefix() + '/' + part;
    if (launch::exists(path)) words = words + bind_mount(path, "ro");
  }
  return words;
}

// Unless it would hide the image's own system.
Words working_directory_mount() {
  std::string here = launch::absolute_path(".");
  here.pop_back();
  const auto within = [&](const char* system) { return here.starts_with(system); };
  const std::array systems{"//",     "/bin/",  "/dev/", "/etc/", "/lib/",
                           "/proc/", "/sbin/", "/sys/", "/usr/"};
  if (std::ranges::any_of(systems, within) && !within("/usr/src/")) return {};
  here.pop_back();
  return bind_mount(here, "rw") + Words{"--workdir", here};
}

// A node gets the limits that it would have outside. An engine's own may be more than it can grant.
Words inherited_limits() {
  rlimit files{};
  rlimit processes{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  ::getrlimit(RLIMIT_NPROC, &processes);
  // podman may lower its own limit to this, and be unable to raise it again.
  const rlim_t pids = std::stoul(launch::read_file("/proc/sys/kernel/pid_max"));
  return {"--ulimit", fmt::format("nofile={}:{}", files.rlim_cur, files.rlim_max), "--ulimit",
          fmt::format("nproc={0}:{0}", std::min(processes.rlim_cur, pids))};
}

class Containers : public Backend {
 public:
  Containers(std::unique_ptr<Backend> inner, const std::string& image)
      : inner_(std::move(inner)), image_(image), engine_(engine_for(image)) {}

  ~Containers() override {
    lifeline_.reset();
    try {
      if (!names_.empty()) launch::capture(engine_ + Words{"rm", "--force"} + names_);
    } catch (const std::exception&) {
      // They end by themselves; this was only to wait for it.
    }
  }

  std::vector<launch::Node> set_up(const std::string& directory) override {
    std::vector<launch::Node> nodes = inner_->set_up(directory);

    // A container's first process reads this pipe. So it ends when we do, even if we are killed.
    const std::string lifeline = directory + "/lifeline";
    checked(::mkfifo(lifeline.c_str(), 0600), "cannot make a pipe");
    lifeline_ = launch::open_file(lifeline, O_RDWR);

    const Words common = confinement() + inherited_limits() + bind_mount(directory, "rw") +
                         installation_mounts() + working_directory_mount();
    for (launch::Node& node : nodes) {
      const Words network = node.emulated ? private_loopback() : real_device(node.device);
      const std::string name =
          fmt::format("fabric-{}-node{}", launch::run_id(directory), node.number);
      names_.push_back(name);
      ask(Words{"run", "--detach", "--rm", "--pull", "never", "--name", name} + common + network +
          Words{"--entrypoint", "/bin/sh", "--", image_, "-c", "read -r _ <\"$0\"", lifeline});
      node.launcher = engine_ + Words{"exec", "--interactive", name};
    }
    return nodes;
  }

  std::optional<Instant> update(const board::Run& run, Instant now) override {
    return inner_->update(run, now);
  }

  // All have one image.
  std::string root() override {
    if (root_.empty()) root_ = ask({"inspect", "--format", "/proc/{{.State.Pid}}/root", names_[0]});
    return root_;
  }

  std::vector<std::string> finish(const board::Run& run) override { return inner_->finish(run); }

 private:
  bool podman() const { return engine_[0].ends_with("podman"); }

  std::string ask(const Words& arguments) const {
    const launch::Captured answer = launch::capture(engine_ + arguments);
    if (answer.status == 0) return last_line(answer.output);
    throw launch::Refusal(fmt::format("--image: `{} {}` failed:\n{}", engine_[0], arguments[0],
                                      answer.output.substr(0, answer.output.rfind('\n'))));
  }

  // The run's files are ours alone, so the container must be us. To podman that is its root.
  Words confinement() const {
    const std::string user = podman() ? "0:0" : fmt::format("{}:{}", ::geteuid(), ::getegid());
    return {"--user",         user,
            "--cap-drop",     "all",
            "--security-opt", "no-new-privileges",
            "--security-opt", "label=disable"};
  }

  // No network. The nodes share the first one's loopback, for programs that meet over TCP.
  Words private_loopback() {
    if (names_.empty()) return {"--network", "none"};
    if (loopback_.empty()) {
      // podman would not remove a container while another names it.
      loopback_ = podman()
                      ? ask({"inspect", "--format", "ns:/proc/{{.State.Pid}}/ns/net", names_[0]})
                      : "container:" + names_[0];
    }
    return {"--network", loopback_};
  }

  // Only root may lift the limit; the others' containers inherit their own.
  Words real_device(const std::string& device) const {
    Words words{"--network", "host"};
    if (!podman() || ::geteuid() == 0) words = words + Words{"--ulimit", "memlock=-1:-1"};
    for (const std::string& file : device_files(device)) words = words + Words{"--device", file};
    return words;
  }

  std::unique_ptr<Backend> inner_;
  std::string image_;
  Words engine_;
  Words names_;
  std::string loopback_;
  std::string root_;
  Fd lifeline_;
};

}  // namespace

Words container_engines() {
  const char* chosen = std::getenv("FABRIC_ENGINE");
  if (chosen != nullptr && *chosen != '\0') return {chosen};
  Words engines{"podman", "docker"};
  std::erase_if(engines, [](const std::string& name) { return !launch::find_program(name); });
  return engines;
}

Obstacles engine_obstacles(const std::string& engine) {
  if (!launch::find_program(engine))
    return {{engine + " is not installed", "sudo apt-get install podman"}};
  const launch::Captured answer = launch::capture({engine, "images", "--quiet"});
  if (answer.status == 0) return {};
  return {{engine + " does not answer: " + last_line(answer.output),
           engine.ends_with("docker")
               ? "sudo systemctl start docker && sudo usermod -aG docker $USER"
               : "sudo apt-get install uidmap && podman system migrate"}};
}

std::unique_ptr<Backend> in_containers(std::unique_ptr<Backend> inner, const std::string& image) {
  return std::make_unique<Containers>(std::move(inner), image);
}

std::string lend_images(const std::string& image) {
  refuse_if_any(engine_obstacles("podman"), "--image on the vm back end");
  if (!has_image("podman", image)) {
    throw launch::Refusal(fmt::format(
        "--image: the guest uses podman's images, and {0} is not one. If Docker has it, run: "
        "docker save {0} | podman load",
        launch::shell_quote(image)));
  }
  const launch::Captured store = launch::capture(
      {"podman", "info", "--format", "{{.Store.GraphDriverName}}:{{.Store.GraphRoot}}"});
  if (store.status != 0) throw launch::Refusal("--image: `podman info` failed:\n" + store.output);
  return std::string(kLentStore) + '=' + last_line(store.output);
}

}  // namespace fabric::backends
