// `fabric-sim doctor`: which back ends work here, and what would mend the others.
#include <fmt/core.h>
#include <unistd.h>

#include <cstdio>

#include "command/backends/adapters.h"
#include "command/backends/container.h"
#include "command/backends/hca.h"
#include "command/backends/rxe/rxe.h"
#include "command/backends/vm/machine.h"
#include "command/backends/vm/vm.h"
#include "command/cli/subcommands.h"
#include "command/launch/files.h"
#include "command/launch/installation.h"
#include "command/launch/memory_file.h"
#include "command/supervisor/run_handle.h"
#include "shared/rules/names.h"

namespace fabric::cli {
namespace {

using backends::Obstacles;

struct Diagnosis {
  Obstacles obstacles;
  std::string verdict = "works";  // if there are none
};

// Nothing that could be checked beforehand is wrong, so the proof is a run that opens the device.
Obstacles trial_run(const std::string& backend, const std::string& device = "") {
  const launch::MemoryFile output;
  launch::Options options{.backend = backend, .device = device, .timeout = std::chrono::minutes(2)};
  std::string said;
  try {
    options.command = {launch::installed("libexec/fabric-sim/probe-device")};
    const supervisor::Outcome outcome =
        supervisor::RunHandle(options, {launch::Streams::kNull, output.fd(), output.fd()}).wait();
    if (outcome.status == 0) return {};
    said = output.text() + outcome.error;
    if (said.empty()) said = fmt::format("exit status {}", outcome.status);
  } catch (const std::exception& error) {
    said = error.what();
  }
  launch::Words lines = launch::split(said, '\n');
  std::erase(lines, "");
  const bool no_driver = said.find("rdma_create_ep") != std::string::npos;
  return {{"a trial run failed: " + launch::join(lines, "\n    "),
           no_driver ? "sudo apt-get install --reinstall ibverbs-providers librdmacm1"
                     : "mend that, then try: " + launch::to_command_line(options)}};
}

Diagnosis examine_rxe() {
  const Obstacles obstacles = backends::rxe::obstacles();
  return {obstacles.empty() ? trial_run("rxe") : obstacles};
}

Diagnosis examine_vm() {
  if (const Obstacles obstacles = backends::vm::obstacles(); !obstacles.empty()) return {obstacles};
  const backends::vm::Image image;
  if (!image.cached()) return {{}, "should work; the first run downloads and prepares its guest"};
  if (const Obstacles obstacles = trial_run("vm"); !obstacles.empty()) return {obstacles};
  const bool kvm = backends::vm::kvm_known_to_work(image).value_or(false);
  const bool closed = launch::exists("/dev/kvm") && ::access("/dev/kvm", R_OK | W_OK) != 0;
  return {{},
          fmt::format("works, with Linux {}, {}", image.version(),
                      kvm      ? "under KVM"
                      : closed ? "emulated (for KVM: sudo usermod -aG kvm $USER)"
                               : "emulated, since KVM does not work here")};
}

Diagnosis examine_hca() {
  const launch::Words adapters = backends::adapters();
  if (adapters.empty()) return {backends::hca_obstacles("")};
  Obstacles all;
  launch::Words working;
  for (const std::string& adapter : adapters) {
    Obstacles obstacles = backends::hca_obstacles(adapter);
    if (obstacles.empty()) obstacles = trial_run("hca", adapter);
    if (obstacles.empty()) working.push_back(adapter);
    all.insert(all.end(), obstacles.begin(), obstacles.end());
  }
  if (working.empty()) return {all};
  return {{}, "works, with --device " + launch::join(working, " or ")};
}

Diagnosis examine_engines() {
  launch::Words engines = backends::container_engines();
  if (engines.empty()) engines = {"podman"};
  Obstacles first;
  for (const std::string& engine : engines) {
    const Obstacles obstacles = backends::engine_obstacles(engine);
    if (obstacles.empty()) return {{}, "should work; " + engine + " answers"};
    if (first.empty()) first = obstacles;
  }
  return {first};
}

Diagnosis examine(const std::string& subject) try {
  if (subject == "rxe") return examine_rxe();
  if (subject == "vm") return examine_vm();
  if (subject == "hca") return examine_hca();
  if (subject == "--image") return examine_engines();
  return {trial_run("sim")};
} catch (const std::exception& error) {
  return {{{error.what(), "mend that, then run: fabric-sim doctor"}}};
}

// Whether it works.
bool report_on(const std::string& subject) {
  const Diagnosis diagnosis = examine(subject);
  const bool works = diagnosis.obstacles.empty();
  fmt::print(
      "{}: {}\n", subject,
      works ? diagnosis.verdict : "does not work\n" + backends::describe(diagnosis.obstacles));
  std::fflush(stdout);
  return works;
}

}  // namespace

Subcommand doctor_subcommand() {
  const auto only = std::make_shared<std::string>();
  const auto choose = [only](const std::string& name) {
    rules::value_of(rules::Vocabulary::kBackend, name);
    *only = name;
  };
  return {
      .name = "doctor",
      .summary = "Say which back ends work on this machine, and how to mend the others",
      .details =
          "Each back end that has all it needs is tried with a short run. The exit status is 0 "
          "if the one named works, or sim if none is named, and otherwise 1.",
      .options = {{"--backend", "sim|rxe|vm|hca", "Examine only this one", choose}},
      .action =
          [only] {
            const bool works = report_on(only->empty() ? "sim" : *only);
            if (only->empty()) {
              for (const char* other : {"rxe", "vm", "hca", "--image"}) report_on(other);
            }
            return works ? 0 : 1;
          },
  };
}

}  // namespace fabric::cli
