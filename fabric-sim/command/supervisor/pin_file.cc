#include "command/supervisor/pin_file.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "command/launch/status.h"
#include "command/launch/words.h"
#include "shared/rules/language.h"
#include "shared/rules/quantity.h"
#include "shared/rules/spelling.h"

namespace fabric::supervisor {
namespace {

constexpr auto kChangeNames = std::to_array<std::string_view>({"added", "released", "removed"});

std::string_view without_blanks(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t\r"), text.size()));
  return text.substr(0, text.find_last_not_of(" \t\r") + 1);
}

}  // namespace

void PinFile::read(std::istream& text, const std::string& name, const board::Settings& settings) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  std::vector<char> buffer(64 << 10);
  for (std::size_t number = 1; !text.eof(); ++number) {
    try {
      text.getline(buffer.data(), std::ssize(buffer));
      if (text.bad()) throw std::invalid_argument("it cannot be read");
      if (text.fail() && !text.eof()) throw std::invalid_argument("a line has less than 64 KiB");
      std::string_view line(buffer.data(), text.gcount() - (text.eof() ? 0 : 1));
      if (number == 1 && line.starts_with(kByteOrderMark))
        line.remove_prefix(kByteOrderMark.size());
      line = without_blanks(line.substr(0, line.find('#')));
      if (!line.empty()) read_line(line, settings);
    } catch (const std::invalid_argument& error) {
      throw launch::Refusal(fmt::format("{}:{}: {}", name, number, error.what()));
    }
  }
  std::ranges::stable_sort(changes_, {}, &Change::at);
  for (board::PinGroup& group : groups_) std::ranges::sort(group.places);
}

void PinFile::read_line(std::string_view line, const board::Settings& settings) {
  const launch::Words parts = launch::split(line, ';');
  const rules::Rule rule = rules::parse_rule(parts.front());
  board::check_rule(rule, settings);
  // Only our own link asks the board about each packet.
  const bool on_netem = settings.backend != rules::Backend::kSim &&
                        rules::info(rule.action).performer == rules::Performer::kLink;
  bool late = false;
  for (std::size_t i = 1; i < parts.size(); ++i) {
    const std::string_view part = without_blanks(parts[i]);
    const std::string_view word = part.substr(0, part.find_first_of(" \t"));
    const auto* const name = std::ranges::find(kChangeNames, word);
    if (name == kChangeNames.end()) {
      throw std::invalid_argument(rules::unknown_word("change", word, kChangeNames));
    }
    const auto verb = static_cast<Verb>(name - kChangeNames.begin());
    const Duration at = rules::parse_duration(without_blanks(part.substr(word.size())));
    if (i > 1 && (verb == Verb::kAdded || at < changes_.back().at)) {
      throw std::invalid_argument("the changes to a rule go in order of time, with `added` first");
    }
    late = late || verb == Verb::kAdded;
    changes_.push_back({at, verb, late, (late ? late_ : plain_).size()});
  }
  if (parts.size() > 1 || on_netem || !board::gather_pin(rule, groups_)) {
    (late ? late_ : plain_).push_back(rule);
  }
  if (initial_rules() + late_.size() > board::kMaxRules) {
    throw std::invalid_argument(fmt::format(
        "a run has at most {} rules that differ in more than their numbers", board::kMaxRules));
  }
}

void PinFile::install(const board::Run& run) const {
  run.add_pins(groups_);
  for (const rules::Rule& rule : plain_) run.add_rule(rule);
}

Instant PinClock::perform(Instant now) {
  const Instant start = run_.board().command_started();
  for (; start != rules::kNever && !changes_.empty(); changes_.pop_front()) {
    const auto [at, verb, of_late_rule, index] = changes_.front();
    if (start + at > now) return start + at;
    if (verb == PinFile::Verb::kAdded) late_ids_[index] = run_.add_rule(file_.late_[index]);
    const auto id = static_cast<board::RuleId>(of_late_rule ? late_ids_[index]
                                                            : run_.settings().given_rules -
                                                                  file_.plain_.size() + index + 1);
    if (verb == PinFile::Verb::kReleased) run_.release_rule(id);
    if (verb == PinFile::Verb::kRemoved) run_.remove_rule(id);
  }
  return rules::kNever;
}

}  // namespace fabric::supervisor
