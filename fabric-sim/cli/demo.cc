// `fabric-sim demo`: three runs of a small DAT client and server, each told as a story.
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>

#include "cli/subcommands.h"
#include "report/timeline.h"
#include "run/installation.h"
#include "run/memory_file.h"
#include "run/status.h"
#include "supervisor/run.h"

namespace fabric::cli {
namespace {

struct Story {
  const char* title;
  const char* plot;
  const char* fault;
  const char* expect;
  int client_status;
};

constexpr std::array kStories{
    Story{"A transfer that survives loss",
          "The link loses 2% of its packets. The transport sends them again, and neither\n"
          "program notices.",
          "drop rate=2%", "DISCONNECTED", 0},
    Story{"A broken connection",
          "The link is cut in mid-transfer. When its retries run out the oldest send fails,\n"
          "the others are flushed, and the connection is BROKEN. The idle server hears nothing.",
          "partition after=40", "BROKEN", 1},
    Story{"A catastrophic overflow",
          "The client's EVD fills up, and the asynchronous EVD has no room for the report of\n"
          "that. So it dies, and the client learns of it from DAT_INVALID_STATE.",
          "overflow-evd stream=dto node=1 after=10 catastrophic=true", "DAT_INVALID_STATE", 1},
};

run::Options options_for(const Story& story) {
  const std::string program = run::installed("libexec/fabric-sim/transfer");
  return {.faults = {story.fault},
          .seed = 1,
          .time_scale = 100,
          .expect = {story.expect},
          .server = run::shell_quote(program),
          .command = {program, "{server}"}};
}

void print_indented(const std::string& text) {
  for (const std::string& line : run::split(text, '\n')) {
    if (!line.empty()) fmt::print("  {}\n", line);
  }
  fmt::print("\n");
}

// As the user can type it: by the name that they called us.
std::string command_for(const run::Options& options) {
  run::Words words = run::to_arguments(options);
  const auto server = std::ranges::find(words, "--server");
  return fmt::format("{} run {} \\\n    {} \\\n    {}", run::shell_quote(program_invocation_name),
                     run::shell_join({words.begin(), server}),
                     run::shell_join({server, server + 2}),
                     run::shell_join({server + 2, words.end()}));
}

// Returns 0 if the story went as told.
int tell(const Story& story) {
  const bool colour = report::wants_colour(STDOUT_FILENO);
  fmt::print("{}{}. {}{}\n\n", colour ? "\033[1m" : "", &story - kStories.data() + 1, story.title,
             colour ? "\033[0m" : "");
  print_indented(story.plot);
  std::fflush(stdout);

  const run::Directory scratch("fabric-sim demo");
  const run::MemoryFile output;
  run::Options options = options_for(story);
  const std::string command = command_for(options);
  options.out = scratch.path();
  options.timeout = std::chrono::minutes(1);
  const supervisor::Outcome outcome =
      supervisor::run_to_end(options, {run::Streams::kNull, output.fd(), output.fd()});

  if (outcome.ending != supervisor::Ending::kError) {
    fmt::print("{}\n", report::timeline(explore::load_recording(options.out), {.colour = colour}));
  }
  print_indented(output.text());
  if (outcome.status != story.client_status) {
    std::fflush(stdout);
    fmt::print(stderr, "fabric-sim: the story did not go as told\n{}",
               supervisor::summary(outcome));
    return outcome.status == 0 ? run::kUnmet : outcome.status;
  }
  print_indented("To repeat it:\n  " + command);
  return 0;
}

int tell_stories(int only) {
  for (int number = 0; const Story& story : kStories) {
    if (++number != only && only != 0) continue;
    if (const int status = tell(story)) return status;
  }
  return 0;
}

}  // namespace

Subcommand demo_subcommand() {
  const auto only = std::make_shared<int>(0);
  return {
      .name = "demo",
      .summary = "Show a loss survived, a broken connection and a catastrophic overflow",
      .options = {{"STORY", "", "Only this one: 1, 2 or 3", store(*only, 1, kStories.size())}},
      .action = [only] { return tell_stories(*only); },
  };
}

}  // namespace fabric::cli
