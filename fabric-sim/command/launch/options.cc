#include "command/launch/options.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <limits>
#include <stdexcept>

#include "command/launch/process.h"
#include "shared/board/process_notice.h"
#include "shared/rules/names.h"
#include "shared/rules/quantity.h"
#include "shared/rules/spelling.h"
#include "shared/schedule/preemption.h"

namespace fabric::launch {
namespace {

using Value = const std::string&;

constexpr std::string_view kBackendChoices = "sim|rxe|vm|hca";
constexpr std::string_view kProfileChoices = "hardware|rxe|strict";

std::string one_of(std::string_view kind, std::string_view choices, Value value) {
  const Words words = split(choices, '|');
  if (std::ranges::find(words, value) != words.end()) return value;
  const std::vector<std::string_view> valid(words.begin(), words.end());
  throw std::invalid_argument(rules::unknown_word(kind, value, valid));
}

double time_scale_of(Value value) {
  double scale = 0;
  const char* end = value.data() + value.size();
  if (std::from_chars(value.data(), end, scale).ptr == end && scale >= 0.001 && scale <= 1e6) {
    return scale;
  }
  throw std::invalid_argument(
      fmt::format("'{}' is not a number from 0.001 to 1000000", rules::printable(value)));
}

Duration timeout_of(Value value) {
  const Duration timeout = rules::parse_duration(value);
  if (timeout == Duration::zero()) throw std::invalid_argument("it must be longer than zero");
  return timeout;
}

// One field of dat.conf, within DAT_NAME_MAX_LENGTH.
std::string ia_name_of(Value value) {
  const auto fits = [](unsigned char c) {
    return std::isgraph(c) && c != '"' && c != '#' && c != '\\';
  };
  if (!value.empty() && value.size() < 256 && std::ranges::all_of(value, fits)) return value;
  throw std::invalid_argument(fmt::format(
      "'{}' is no IA name: that has 1 to 255 ASCII characters, and no blank, \", # or \\",
      rules::printable(value)));
}

template <std::string Options::*kField>
void set_text(Options& options, Value value) {
  if (value.empty()) throw std::invalid_argument("it must not be empty");
  options.*kField = value;
}

template <Words Options::*kField>
void append(Options& options, Value value) {
  (options.*kField).push_back(value);
}

template <int Options::*kField, int kMost>
void set_count(Options& options, Value value) {
  options.*kField = static_cast<int>(rules::parse_number(value, 1, kMost));
}

// A scenario's roles are there before the flag is, and make way for it.
void set_server(Options& options, Value value) {
  set_text<&Options::server>(options, value);
  for (Role& role : std::exchange(options.roles, {})) {
    if (role.has_default_node) role.node = 0;
    add_role(options, std::move(role));
  }
}

Words values_of(const Words& words) { return words; }
Words values_of(const std::optional<std::uint64_t>& number) {
  return {std::to_string(number.value_or(0))};
}
Words values_of(const std::optional<Duration>& duration) {
  return {rules::format_duration(duration.value_or(Duration{}))};
}
Words values_of(const std::vector<Role>& roles) {
  Words values(roles.size());
  std::ranges::transform(roles, values.begin(), format_role);
  return values;
}
template <typename Scalar>
Words values_of(const Scalar& scalar) {
  return {fmt::format("{}", scalar)};
}

template <auto kField>
Words unless_default(const Options& options) {
  return options.*kField == Options{}.*kField ? Words{} : values_of(options.*kField);
}

// A recipe may be nothing but its adapter, and a run without that proves nothing.
void set_adapter(Options& options, Value value) {
  const std::string earlier = std::exchange(options.adapter, choose_adapter(value)).description;
  const Words now = split(options.adapter.description, ' ');
  Words lost = split(earlier, ' ');
  std::erase_if(lost, [&](const std::string& word) {
    return word.find('=') == word.npos || std::ranges::count(now, word) != 0;
  });
  if (lost.empty()) return;
  options.adapter.remarks.push_back("--adapter: these keys of the scenario are not in effect: " +
                                    join(lost, " "));
}

constexpr auto kOptionSpecs = std::to_array<OptionSpec>({
    {"backend", kBackendChoices, "What carries the traffic (default: sim)",
     [](Options& o, Value v) { o.backend = one_of("back end", kBackendChoices, v); },
     unless_default<&Options::backend>},
    {"profile", kProfileChoices, "What the sim device behaves like (default: hardware)",
     [](Options& o, Value v) { o.profile = one_of("profile", kProfileChoices, v); },
     unless_default<&Options::profile>},
    {"adapter", "NAME|FILE",
     "What the sim device is: roce (default), infiniband, iwarp, or the saved output of "
     "ibv_devinfo -v",
     set_adapter,
     [](const Options& o) {
       return o.adapter.description == AdapterChoice{}.description ? Words{}
                                                                   : Words{o.adapter.description};
     }},
    {"nodes", "N", "How many nodes (default: 2)", set_count<&Options::nodes, kMostNodes>,
     unless_default<&Options::nodes>},
    {"devices", "N", "How many devices on each node (default: 1)",
     set_count<&Options::devices, kMostDevices>, unless_default<&Options::devices>},
    {"device", "NAME", "The adapter, on the hca back end", set_text<&Options::device>,
     unless_default<&Options::device>},
    {"image", "IMAGE", "Put each node in a container of this image", set_text<&Options::image>,
     unless_default<&Options::image>},
    {"ia-alias", "NAME", "One more name in dat.conf for the provider",
     [](Options& o, Value v) { o.ia_aliases.push_back(ia_name_of(v)); },
     unless_default<&Options::ia_aliases>, true},
    {"fault", "RULE", "A fault, such as 'drop rate=2%', that must fire", append<&Options::faults>,
     unless_default<&Options::faults>, true},
    {"pins", "FILE", "Repeat the faults that it lists, as replay and shrink write them",
     set_text<&Options::pins>, unless_default<&Options::pins>},
    {"seed", "N", "Repeat the fault decisions of an earlier run (default: random)",
     [](Options& o, Value v) {
       o.seed = rules::parse_number(v, 0, std::numeric_limits<std::uint64_t>::max());
     },
     unless_default<&Options::seed>},
    {"time-scale", "F", "Run the fabric's timers F times faster",
     [](Options& o, Value v) { o.time_scale = time_scale_of(v); },
     unless_default<&Options::time_scale>},
    {"exact", "", "Run one thread at a time, on a virtual clock, so that a seed repeats the run",
     [](Options& o, Value v) { o.exact = one_of("value", "true|false", v) == "true"; },
     unless_default<&Options::exact>},
    {"preempt", "LIST", "With --exact: where threads wait, as shrink prints it (default: by seed)",
     [](Options& o, Value v) {
       o.preempt = schedule::format_preemptions(schedule::parse_preemptions(v));
     },
     unless_default<&Options::preempt>},
    {"expect", "EVENT", "An event or status, such as BROKEN, that must be seen",
     append<&Options::expect>, unless_default<&Options::expect>, true},
    {"until", "EVENT", "Stop, with success, once this is seen", append<&Options::until>,
     unless_default<&Options::until>, true},
    {"timeout", "DUR", "Stop, with status 124, after a time such as 30s",
     [](Options& o, Value v) { o.timeout = timeout_of(v); }, unless_default<&Options::timeout>},
    {"linger", "DUR", "After CMD, give the others this long to end, and show where the rest are",
     [](Options& o, Value v) { o.linger = rules::parse_duration(v); },
     unless_default<&Options::linger>},
    {"verify", "'CMD'", "A shell command that judges the results, once CMD has succeeded",
     set_text<&Options::verify>, unless_default<&Options::verify>},
    {"check", "", "Look for misuse of RDMA, and exit with 122 if there is any",
     [](Options& o, Value v) { o.check = one_of("value", "true|false", v) == "true"; },
     unless_default<&Options::check>},
    {"suppressions", "FILE", "Leave out the findings of --check that it names",
     append<&Options::suppressions>, unless_default<&Options::suppressions>, true},
    {"out", "DIR", "Keep a detailed trace, and the outcome, there", set_text<&Options::out>,
     unless_default<&Options::out>},
    {"pcap", "FILE", "Capture the packets, for Wireshark", set_text<&Options::pcap>,
     unless_default<&Options::pcap>},
    {"server", "'CMD'", "A shell command for node 2. CMD starts once it listens", set_server,
     unless_default<&Options::server>},
    {"role", "ROLE",
     "One more program, as 'NAME [KEY=VALUE]... -- CMD'. Each starts once those before it are "
     "ready",
     [](Options& o, Value v) { add_role(o, parse_role(v)); }, unless_default<&Options::roles>,
     true},
});

}  // namespace

void add_role(Options& options, Role role) {
  if (options.roles.size() == kMostRoles) {
    throw std::invalid_argument(fmt::format("a run has at most {} roles", kMostRoles));
  }
  int highest = options.server.empty() ? kCommandNode : kServerNode;
  for (const Role& earlier : options.roles) {
    if (earlier.name == role.name) throw std::invalid_argument("two roles are named " + role.name);
    highest = std::max(highest, earlier.node);
  }
  role.has_default_node = role.node == 0;
  if (role.has_default_node) role.node = highest + 1;
  if (role.node > kMostNodes) {
    throw std::invalid_argument(fmt::format("no node is left for {}: give it one", role.name));
  }
  options.nodes = std::max(options.nodes, role.node);
  options.roles.push_back(std::move(role));
}

std::vector<Role> roles_of(const Options& options) {
  std::vector<Role> roles;
  if (!options.server.empty()) {
    roles.push_back({.name = std::string(kServerRole),
                     .node = kServerNode,
                     .command = shell_command(options.server),
                     .output = Role::Output::kPlain});
  }
  roles.insert(roles.end(), options.roles.begin(), options.roles.end());
  roles.push_back({.name = std::string(kCommandRole),
                   .node = kCommandNode,
                   .command = options.command,
                   .ready = {Readiness::Sign::kNone},
                   .wait = true,
                   .output = Role::Output::kTerminal});
  return roles;
}

std::span<const OptionSpec> option_specs() { return kOptionSpecs; }

void set_option(Options& options, std::string_view name, const std::string& value) {
  std::vector<std::string_view> names;
  for (const OptionSpec& spec : kOptionSpecs) {
    if (spec.name == name) return spec.set(options, value);
    names.push_back(spec.name);
  }
  throw std::invalid_argument(rules::unknown_word("option", name, names));
}

std::vector<std::string_view> event_names(std::string_view word) {
  const auto* crash = std::ranges::find(board::kCrashSignals, word, &board::CrashSignal::name);
  return crash != board::kCrashSignals.end() ? std::vector{crash->name} : rules::event_names(word);
}

Words to_arguments(const Options& options) {
  Words words;
  for (const OptionSpec& spec : kOptionSpecs) {
    for (const std::string& value : spec.get(options)) {
      words.push_back(fmt::format("--{}", spec.name));
      if (!spec.value.empty()) words.push_back(value);
    }
  }
  words.emplace_back("--");
  words.insert(words.end(), options.command.begin(), options.command.end());
  return words;
}

std::string to_command_line(const Options& options) {
  return "fabric-sim run " + shell_join(to_arguments(options));
}

}  // namespace fabric::launch
