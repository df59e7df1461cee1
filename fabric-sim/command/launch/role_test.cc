#include "command/launch/role.h"

#include <gtest/gtest.h>

#include "command/launch/node.h"
#include "command/launch/options.h"

namespace fabric::launch {
namespace {

std::string complaint(const std::string& text) {
  try {
    parse_role(text);
  } catch (const std::invalid_argument& error) {
    return error.what();
  }
  return "accepted";
}

TEST(Role, IsWrittenAsItWasRead) {
  for (const char* text : {
           "a -- b",
           "east node=3 restart=1s wait=true -- cd x && ./server -- 'a b' # \"",
           R"(a ready="listens 7471" env.A= env.B="\"x\\ y" env.C=-- env.D=a"b -- b\ )",
           "a ready=\"prints -- up  and running\" -- b\nc",
       }) {
    EXPECT_EQ(format_role(parse_role(text)), text);
  }
}

TEST(Role, TakesStrayBlanks) {
  EXPECT_EQ(parse_role(" a \t ready=\" listens  80 \"\r\n  --\n  b"),
            parse_role("a ready=\"listens 80\" -- b"));
}

TEST(Role, NamesEachMistake) {
  const std::pair<std::string, std::string> cases[] = {
      {"", "'' is no name for a role"},
      {"East -- b", "'East' is no name for a role"},
      {std::string(33, 'a') + " -- b", "is no name for a role"},
      {"command -- b", "the name 'command' has a meaning of its own"},
      {"rping -s", "a role is 'NAME [KEY=VALUE]... -- COMMAND'"},
      {"a node=2", "a role is 'NAME"},
      {"a --", "the command is empty"},
      {"a node=251 -- b", "'251' is not a whole number from 1 to 250"},
      {"a nod=2 -- b", "unknown key 'nod'; did you mean 'node'?"},
      {"a ready=listen -- b", "did you mean 'listens'?"},
      {"a ready=prints -- b", "give part of one line"},
      {"a ready=\"prints " + std::string(1001, 'x') + "\" -- b", "of up to 1000 bytes"},
      {"a ready=\"exits 1\" -- b", "nothing may follow 'exits'"},
      {"a ready=\"prints up -- b", "a double quote is not closed"},
      {"a wait=yes -- b", "wait is true or false"},
      {"a env.A-B=1 -- b", "'A-B' is no name for a variable"},
      {"a env.FABRIC_NODE=1 -- b", "FABRIC_NODE is set by fabric-sim"},
  };
  for (const auto& [text, part] : cases) {
    EXPECT_NE(complaint(text).find(part), std::string::npos) << text << ": " << complaint(text);
  }
}

TEST(Role, GetsTheNextNodeAndTheRunGrows) {
  Options options{.server = "s"};
  for (const char* text : {"a -- x", "b node=1 -- x", "c node=7 -- x", "d -- x"}) {
    set_option(options, "role", text);
  }
  std::vector<int> nodes;
  for (const Role& role : roles_of(options)) nodes.push_back(role.node);
  EXPECT_EQ(nodes, (std::vector{2, 3, 1, 7, 8, 1}));
  EXPECT_EQ(options.nodes, 8);
  set_option(options, "role", "last node=250 -- x");
  EXPECT_THROW(set_option(options, "role", "beyond -- x"), std::invalid_argument);
}

TEST(Role, MakesWayForAServerThatComesLater) {
  Options options;
  for (const char* text : {"a -- x", "b node=2 -- x"}) set_option(options, "role", text);
  set_option(options, "server", "s");
  EXPECT_EQ(options.roles.at(0).node, 3);
  EXPECT_EQ(options.roles.at(1).node, 2);
}

TEST(Role, NamesBecomeAddressesButNotInAShellsVariable) {
  const std::vector roles{parse_role("east node=2 env.A={east}:1 -- x {east} ${east} {west}")};
  const std::vector<Node> nodes{{1, "one"}, {2, "two"}};
  const Role placed = with_addresses(roles[0], roles, nodes);
  EXPECT_EQ(placed.command.back(), "x two ${east} {west}");
  EXPECT_EQ(placed.environment.at("A"), "two:1");
}

}  // namespace
}  // namespace fabric::launch
