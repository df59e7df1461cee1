// A run that another fabric-sim carries out, in a guest.
#include <fmt/core.h>
#include <unistd.h>

#include <csignal>

#include "command/launch/files.h"
#include "command/launch/status.h"
#include "command/supervisor/processes.h"
#include "command/supervisor/supervisor.h"

namespace fabric::supervisor {

void delegate(const Plan& plan, const Post& post, Outcome& outcome) {
  launch::Options inner = plan.options;
  inner.backend = "rxe";
  if (!inner.out.empty()) inner.out = launch::absolute_path(inner.out);

  launch::Options outer = plan.options;
  outer.out = inner.out.empty() ? post.directory + "/out" : inner.out;
  launch::make_directories(outer.out);
  const std::string result = outer.out + '/' + kOutcomeFile;

  launch::Words arguments{"run", "--quiet", "--result", result};
  for (std::string& word : launch::to_arguments(inner)) arguments.push_back(std::move(word));

  // We carry CMD's streams. So we must be allowed to read its terminal, and outlive its reader.
  if (post.foreground && ::isatty(post.streams.in) != 0) ::setpgid(0, *post.foreground);
  std::signal(SIGPIPE, [](int) {});

  const Processes leftovers(post.directory);
  const int status = plan.delegate({outer, arguments, post.directory, post.streams, post.channel});

  // Ctrl-C may have reached us directly. It comes as a request too.
  ::setpgid(0, 0);
  while (post.signals.take()) {
  }
  if (const auto request = take_request(post.channel)) {
    outcome.ending = Ending::kInterrupted;
    outcome.status = launch::kSignalled + (*request == kKeyboardRequest ? SIGINT : *request);
    return;
  }
  const std::string json = launch::try_read_file(result).value_or("");
  if (json.empty()) {
    throw launch::Refusal(fmt::format("the run on the {} back end gave no outcome (status {})",
                                      plan.options.backend, status));
  }
  outcome = parse_outcome(json);
  outcome.options = plan.options;
}

}  // namespace fabric::supervisor
