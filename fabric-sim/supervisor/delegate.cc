// A run that another fabric-sim carries out, in a guest.
#include <fmt/core.h>
#include <unistd.h>

#include <csignal>

#include "run/files.h"
#include "run/status.h"
#include "supervisor/processes.h"
#include "supervisor/supervisor.h"

namespace fabric::supervisor {

void delegate(const Plan& plan, const Post& post, Outcome& outcome) {
  run::Options inner = plan.options;
  inner.backend = "rxe";
  if (!inner.out.empty()) inner.out = run::absolute_path(inner.out);

  run::Options outer = plan.options;
  outer.out = inner.out.empty() ? post.directory + "/out" : inner.out;
  run::make_directories(outer.out);
  const std::string result = outer.out + '/' + kOutcomeFile;

  run::Words arguments{"run", "--quiet", "--result", result};
  for (std::string& word : run::to_arguments(inner)) arguments.push_back(std::move(word));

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
    outcome.status = run::kSignalled + (*request == kKeyboardRequest ? SIGINT : *request);
    return;
  }
  const std::string json = run::try_read_file(result).value_or("");
  if (json.empty()) {
    throw run::Refusal(fmt::format("the run on the {} back end gave no outcome (status {})",
                                   plan.options.backend, status));
  }
  outcome = parse_outcome(json);
  outcome.options = plan.options;
}

}  // namespace fabric::supervisor
