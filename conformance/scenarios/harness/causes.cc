#include "harness/causes.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <fstream>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

namespace scenarios {
namespace {

// What each recipe's errors must be put down to: a code, and the action of the rule that is named.
// A recipe that is not here must fail no request.
const std::map<std::string, std::string> kCauseOfRecipe{
    {"catastrophic-overflow", "evd-overflow overflow-evd"},
    {"cq-overrun", "cq-overrun overrun-cq"},
    {"device-removal", "device-lost remove-device"},
    {"error-then-unreachable", "forged fail-completion"},
    {"memlock", "memlock limit"},
    {"no-listener", "forged reject"},
    {"one-way-loss", "packet-loss drop"},
    {"partition-mid-transfer", "packet-loss partition"},
    {"port-flap", "port-down port-down"},
    {"request-overflow", "evd-overflow overflow-evd"},
    {"revoked-key", "key-revoked revoke-key"},
    {"stale-connection", "forged reject"},
    {"starved-receiver", "no-receive starve-recv"},
    {"unanswered-address", "forged cm-event"},
};

// What the end of a test leaves posted is flushed.
const std::set<std::string> kClosings{"disconnected ", "moved-to-error ", "left-over ",
                                      "peer-gone "};

bool has_completion(const nlohmann::json& cause, bool flushed) {
  return std::ranges::any_of(cause.at("errors"), [&](const nlohmann::json& error) {
    const bool flush = error.at("name").get<std::string>().find("FLUSH") != std::string::npos;
    return error.at("kind") == "completion" && flush == flushed;
  });
}

}  // namespace

void check_causes(const Options& options, const std::string& result) {
  const auto flag = std::ranges::find(options, "--scenario");
  const auto known = flag != options.end() ? kCauseOfRecipe.find(flag[1]) : kCauseOfRecipe.end();
  const std::string right = known != kCauseOfRecipe.end() ? known->second : "none";
  const nlohmann::json outcome = nlohmann::json::parse(std::ifstream(result));
  const nlohmann::json causes = outcome.value("causes", nlohmann::json::array());

  bool given = false;
  for (const nlohmann::json& cause : causes) {
    const std::string rule = cause.at("rule");
    const std::string found =
        cause.at("code").get<std::string>() + ' ' + rule.substr(0, rule.find(' '));
    given |= found == right;
    const bool failed = has_completion(cause, false);
    if (!failed && !has_completion(cause, true)) continue;
    EXPECT_NE(cause.at("code"), "unknown") << cause.dump(2);
    if (flag == options.end() || (!failed && kClosings.contains(found))) continue;
    EXPECT_EQ(found, right) << cause.dump(2);
  }
  // Whether receives that are hidden fail anything is up to the test's retry count.
  if (known != kCauseOfRecipe.end() && known->first != "starved-receiver") {
    EXPECT_TRUE(given) << "wanted " << right << " among " << causes.dump(2);
  }
}

}  // namespace scenarios
