// conformance.json, both ways.
#include "command/scorecard/results.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "command/launch/status.h"

namespace fabric::scorecard {
namespace {

constexpr const char* kFormat = "fabric-sim conformance";
constexpr int kFormatVersion = 2;
constexpr std::array kCoverageNames = {"natural",     "link",  "forged",       "provoked",
                                       "unreachable", "empty", "contradicted", "unlisted"};

}  // namespace

Coverage coverage_named(const std::string& name) {
  const auto* const found = std::ranges::find(kCoverageNames, name);
  if (found == kCoverageNames.end()) throw launch::Refusal("unknown coverage '" + name + "'");
  return static_cast<Coverage>(found - kCoverageNames.begin());
}

const char* name_of(Coverage coverage) { return kCoverageNames.at(static_cast<size_t>(coverage)); }

std::string to_json(const Results& results) {
  using Json = nlohmann::ordered_json;
  Json tests = Json::array();
  for (const TestResult& test : results.tests) {
    tests.push_back({{"dat", test.dat},
                     {"name", test.name},
                     {"tag", test.tag},
                     {"verdict", test.verdict},
                     {"milliseconds", test.milliseconds},
                     {"output", test.output}});
  }
  Json matrix = Json::array();
  for (const Cell& cell : results.matrix) {
    const bool provoked = cell.coverage == Coverage::kLink || cell.coverage == Coverage::kForged;
    matrix.push_back({{"group", cell.group},
                      {"value", cell.value},
                      {"coverage", provoked ? "provoked" : name_of(cell.coverage)},
                      {"reason", cell.reason}});
    if (provoked) matrix.back()["origin"] = name_of(cell.coverage);
  }
  const Json json{{"format", kFormat},
                  {"version", kFormatVersion},
                  {"ia", results.ia},
                  {"backend", results.backend},
                  {"adapter", results.adapter},
                  {"profile", results.profile},
                  {"lenient", results.lenient},
                  {"tests", tests},
                  {"matrix", matrix}};
  // A provider that crashes may print any bytes.
  return json.dump(1, ' ', false, Json::error_handler_t::replace) + '\n';
}

Results parse_results(const std::string& text) try {
  const auto json = nlohmann::ordered_json::parse(text);
  if (json.at("format") != kFormat) throw launch::Refusal("these are not conformance results");
  if (json.at("version") != 1 && json.at("version") != kFormatVersion) {
    throw launch::Refusal("it has version " + json.at("version").dump() + ", and we read 1 to " +
                          std::to_string(kFormatVersion));
  }
  Results results{json.at("ia"), json.at("backend"), json.at("profile"), json.at("lenient")};
  results.adapter = json.value("adapter", results.adapter);
  for (const auto& test : json.at("tests")) {
    results.tests.push_back({test.at("dat"), test.at("name"), test.at("verdict"),
                             test.at("milliseconds"), test.at("output"), test.value("tag", "")});
  }
  for (const auto& cell : json.at("matrix")) {
    results.matrix.push_back({cell.at("group"), cell.at("value"),
                              coverage_named(cell.value("origin", cell.at("coverage"))),
                              cell.at("reason")});
  }
  return results;
} catch (const nlohmann::json::exception& error) {
  throw launch::Refusal(std::string("cannot read the conformance results: ") + error.what());
}

}  // namespace fabric::scorecard
