// `fabric-sim demo`: three runs of a small DAT client and server, each told as a story.
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>

#include "command/cli/subcommands.h"
#include "command/launch/installation.h"
#include "command/launch/memory_file.h"
#include "command/launch/status.h"
#include "command/report/timeline.h"
#include "command/supervisor/run_handle.h"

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

launch::Options options_for(const Story& story) {
  const std::string program = launch::installed("libexec/fabric-sim/transfer");
  return {.faults = {story.fault},
          .seed = 1,
          .time_scale = 100,
          .expect = {story.expect},
          .server = launch::shell_quote(program),
          .command = {program, "{server}"}};
}

void print_indented(const std::string& text) {
  for (const std::string& line : launch::split(text, '\n')) {
    if (!line.empty()) fmt::print("  {}\n", line);
  }
  fmt::print("\n");
}

// As the user can type it: by the name that they called us.
std::string command_for(const launch::Options& options) {
  launch::Words words = launch::to_arguments(options);
  const auto server = std::ranges::find(words, "--server");
  return fmt::format(
      "{} run {} \\\n    {} \\\n    {}", launch::shell_quote(program_invocation_name),
      launch::shell_join({words.begin(), server}), launch::shell_join({server, server + 2}),
      launch::shell_join({server + 2, words.end()}));
}

// Returns 0 if the story went as told.
int tell(const Story& story) {
  const bool colour = report::wants_colour(STDOUT_FILENO);
  fmt::print("{}{}. {}{}\n\n", colour ? "\033[1m" : "", &story - kStories.data() + 1, story.title,
             colour ? "\033[0m" : "");
  print_indented(story.plot);
  std::fflush(stdout);

  const launch::Directory scratch("fabric-sim demo");
  const launch::MemoryFile output;
  launch::Options options = options_for(story);
  const std::string command = command_for(options);
  options.out = scratch.path();
  options.timeout = std::chrono::minutes(1);
  const supervisor::Outcome outcome =
      supervisor::run_to_end(options, {launch::Streams::kNull, output.fd(), output.fd()});

  if (outcome.ending != supervisor::Ending::kError) {
    fmt::print("{}\n", report::timeline(sweep::load_recording(options.out), {.colour = colour}));
  }
  print_indented(output.text());
  if (outcome.status != story.client_status) {
    std::fflush(stdout);
    fmt::print(stderr, "fabric-sim: the story did not go as told\n{}",
               supervisor::summary(outcome));
    return outcome.status == 0 ? launch::kUnmet : outcome.status;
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
