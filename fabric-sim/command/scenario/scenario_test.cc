#include "command/scenario/scenario.h"

#include <gtest/gtest.h>

#include "command/launch/files.h"
#include "command/launch/status.h"

namespace fabric::scenario {
namespace {

constexpr const char* kSample = SAMPLES "/version1.toml";

std::string complaint(const std::string& text) {
  try {
    parse(text, "s.toml");
  } catch (const launch::Refusal& refusal) {
    return refusal.what();
  }
  return "accepted";
}

TEST(Scenario, ReadsVersion1) {
  const Scenario scenario = load(kSample);
  EXPECT_EQ(scenario.title, "Loss, then a cut");
  EXPECT_EQ(
      to_command_line(scenario.options),
      "fabric-sim run --nodes 3 --fault 'drop rate=2%' --fault 'partition after=100' --seed 42 "
      "--time-scale 100 --expect BROKEN --timeout 30s --server 'dapltest -T S -D fabric' -- "
      "dapltest -T P -s {server} -D fabric RW 4096");
}

TEST(Scenario, ReadsVersion2) {
  const Scenario scenario = load(SAMPLES "/version2.toml");
  const std::string west =
      R"(west node=4 ready="prints is up" wait=true env.LEVEL=3 env.PEER={east} -- )"
      "./server --id 'two words'";
  EXPECT_EQ(to_arguments(scenario.options),
            (launch::Words{"--nodes", "4", "--fault", "crash node=2 after=10", "--role",
                           "east node=2 restart=200ms -- ./server --id 1", "--role", west, "--",
                           "./client", "{east}", "{west}"}));
  EXPECT_EQ(to_arguments(parse(to_toml(scenario), "s.toml").options),
            to_arguments(scenario.options));
}

TEST(Scenario, ReadsWhatWindowsSaves) {
  std::string text = launch::replace_all(launch::read_file(kSample), "\n", " \t\r\n");
  text.resize(text.size() - 2);
  EXPECT_EQ(to_toml(parse("\xef\xbb\xbf" + text, "s.toml")), to_toml(load(kSample)));
}

TEST(Scenario, TakesOneValueForAListAndNumbersInQuotes) {
  const launch::Options options =
      parse("version = 1\nfault = 'drop'\nnodes = '4'\ntime-scale = 0.5", "s.toml").options;
  EXPECT_EQ(options.faults, launch::Words{"drop"});
  EXPECT_EQ(options.nodes, 4);
  EXPECT_EQ(options.time_scale, 0.5);
}

TEST(Scenario, OverridesADefaultOnlyIfItHasTheKey) {
  EXPECT_EQ(parse("version = 2", "s.toml", {.time_scale = 100}).options.time_scale, 100);
  EXPECT_EQ(parse("version = 2\ntime-scale = 1", "s.toml", {.time_scale = 100}).options.time_scale,
            1);
}

TEST(Scenario, KeepsAwkwardValuesWhenSaved) {
  Scenario saved{.title = "a \"title\"", .description = "two\nlines"};
  saved.options.seed = ~std::uint64_t{0};
  saved.options.time_scale = 0.001;
  saved.options.server = "echo '\\' \"\t\" # é\n[x]";
  saved.options.faults.assign(2000, "drop conn=1 packet=7 attempt=1");
  saved.options.command = {"", "007", "'''", "\x1b"};

  const Scenario read = parse(to_toml(saved), "s.toml");
  EXPECT_EQ(to_arguments(read.options), to_arguments(saved.options));
  EXPECT_EQ(read.title, saved.title);
  EXPECT_EQ(read.description, saved.description);
}

TEST(Scenario, RefusesToSaveWhatWouldNotReadBack) {
  EXPECT_THROW(to_toml({.options = {.command = {"caf\xe9"}}}), launch::Refusal);
  EXPECT_THROW(to_toml({.options = {.faults = {"dorp"}}}), launch::Refusal);
}

TEST(Scenario, GivesLineAndCause) {
  const std::pair<std::string, std::string> cases[] = {
      {"", "s.toml:1: a scenario begins with `version = 2`"},
      {"\nversion = 3\nnew = 1", "s.toml:2: the scenario has version '3'"},
      {"version = 2\n[[role]]\nname = 'a'", "s.toml:2: a role needs a name and a command"},
      {"version = 2\n[[role]]\nname = 'a'\nredy = 'none'",
       "s.toml:4: role: unknown key 'redy'; did you mean 'ready'?"},
      {"version = 2\n[[role]]\nname = 'a'\nfault = ['drop']",
       "s.toml:4: fault belongs to the whole run"},
      {"version = 2\n[[role]]\nenv.A = 1.10", "s.toml:3: env.A: put the value in quotes"},
      {"version = 2\n[[role]]\nrestart = true", "s.toml:3: role: 'true' is not a duration"},
      {"version = 2\nrole = ['a -- b', {name = 'a', command = 'c'}]",
       "s.toml:2: role: two roles are named a"},
      {"version = 1\nfaults = []", "s.toml:2: unknown key 'faults'; did you mean 'fault'?"},
      {"version = 1\ntime_scale = 2\nbad = 1",
       "s.toml:2: unknown key 'time_scale'; did you mean 'time-scale'?"},
      {"version = 1\nfault = [\n'drop',\n'dorp',\n]",
       "s.toml:4: fault: unknown action 'dorp'; did you mean 'drop'?"},
      {"version = 1\nuntil = 'BORKEN'",
       "s.toml:2: until: unknown event 'BORKEN'; did you mean 'BROKEN'?"},
      {"version = 1\ntimeout = 30", "s.toml:2: timeout: '30' is not a duration"},
      {"version = 1\ntimeout = 30s", "s.toml:2: not valid TOML"},
      {"version = 1\nnodes = 0", "s.toml:2: nodes: '0' is not a whole number from 1 to 250"},
      {"version = 1\nnodes = [2]", "s.toml:2: nodes: expected one value"},
      {"version = 1\nseed = 1\nseed = 2", "s.toml:3: not valid TOML"},
      {"version = 1\n[[fault]]\naction = 'drop'", "s.toml:2: fault: expected text in quotes"},
      {"version = 1\ncommand = 'ls -l'", "s.toml:2: command: expected a list of words"},
      {"version = 1\ncommand = ['sleep', 1.10]", "s.toml:2: command: put every word in quotes"},
      {"version = 1\nserver = \"a\\u0000b\"", "s.toml:2: server: a value cannot hold a NUL"},
      {std::string("v\0e\0r\0", 6), "s.toml:1: this is not UTF-8 text"},
      {"version = 1\n" + std::string(kMaxLineLength + 1, '#'),
       "s.toml:2: a line has at most 16 KiB"},
  };
  for (const auto& [text, start] : cases) EXPECT_EQ(complaint(text).substr(0, start.size()), start);
}

TEST(Scenario, StopsReadingAnEndlessFile) { EXPECT_THROW(load("/dev/zero"), launch::Refusal); }

}  // namespace
}  // namespace fabric::scenario
