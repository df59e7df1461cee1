#include "command/causes/cause.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <tuple>

#include "command/launch/words.h"

namespace fabric::causes {
namespace {

constexpr std::size_t kMostKept = 100;
constexpr std::size_t kMostErrorsKept = 16;

// The same mistake with another key, address or size is the same mistake.
std::string without_numbers(const std::string& text) {
  std::string rest;
  bool in_number = false;
  for (const unsigned char letter : text) {
    in_number = std::isdigit(letter) != 0 || (in_number && std::isalnum(letter) != 0);
    if (!in_number) rest += static_cast<char>(letter);
  }
  return rest;
}

// A DAT program does not see the verbs beneath its provider.
void keep_what_programs_saw(std::vector<Error>& errors) {
  const std::vector<Error> all = errors;
  std::erase_if(errors, [&](const Error& error) {
    return !error.is_dat() && std::ranges::any_of(all, [&](const Error& other) {
      return other.is_dat() && other.node == error.node && other.pid == error.pid &&
             (error.is_flush() || !other.is_flush());
    });
  });
}

std::string were_flushed(std::uint64_t count) {
  return count == 1 ? "1 request was flushed" : fmt::format("{} requests were flushed", count);
}

bool is_prominent(const Cause& cause) { return cause.serious || !cause.rule.empty(); }

bool has_any(const Cause& cause, const std::vector<std::string_view>& names) {
  return std::ranges::any_of(
      cause.errors, [&](const Error& error) { return std::ranges::count(names, error.name) != 0; });
}

}  // namespace

Causes condensed(const Causes& causes) {
  Causes kept;
  std::map<std::tuple<std::string, std::string, std::uint32_t, std::string>, std::size_t> places;
  for (const Cause& cause : causes) {
    const Error& first = cause.errors.front();
    const auto [place, fresh] = places.try_emplace(
        {without_numbers(cause.why), cause.rule, first.node, without_numbers(first.text)},
        kept.size());
    if (fresh) {
      std::vector<Error>& errors = kept.emplace_back(cause).errors;
      // Flushes come last, so the limit takes them first.
      errors.resize(std::min(errors.size(), 4 * kMostErrorsKept));
      keep_what_programs_saw(errors);
      errors.resize(std::min(errors.size(), kMostErrorsKept));
      continue;
    }
    Cause& like = kept[place->second];
    like.serious |= cause.serious;
    like.flushed += cause.flushed;
    like.repeats += 1 + cause.repeats;
  }
  if (kept.size() > kMostKept) {
    // The first of those that are prominent, and the last of the others.
    const auto others = std::stable_partition(kept.begin(), kept.end(), is_prominent);
    const auto excess = static_cast<std::ptrdiff_t>(kept.size() - kMostKept);
    kept.erase(others, others + std::min(kept.end() - others, excess));
    kept.resize(kMostKept);
  }
  return kept;
}

std::string headline(const Cause& cause) {
  const Error& first = cause.errors.at(0);
  return fmt::format("node {}: {}{}{} [{}]", first.node,
                     first.is_flush() ? were_flushed(cause.flushed) : first.text,
                     cause.why.empty() ? "" : ": ", cause.why, cause.code);
}

std::string aftermath(const Cause& cause) {
  constexpr std::size_t kMostNamed = 3;
  launch::Words parts;
  std::size_t others = 0;
  for (std::size_t i = 1; i < cause.errors.size(); ++i) {
    const Error& error = cause.errors[i];
    if (error.is_flush() || ++others > kMostNamed) continue;
    parts.push_back(fmt::format("on node {}, {}", error.node, error.text));
  }
  if (others > kMostNamed) parts.emplace_back("more errors followed");
  if (!cause.errors.at(0).is_flush()) {
    if (cause.flushed != 0) parts.push_back(were_flushed(cause.flushed));
    // The trace has only a few of the failures of a call that a program spins on.
    const bool sampled = cause.errors[0].kind == "call" && cause.errors[0].count > 1;
    if (cause.repeats != 0) {
      parts.push_back(fmt::format("{}{} more like it", sampled ? "at least " : "", cause.repeats));
    }
  }
  return launch::join(parts, "; ");
}

std::vector<std::string> summary_lines(const Causes& causes, bool went_well,
                                       const std::vector<std::string_view>& awaited) {
  constexpr std::size_t kMostProminent = 6;
  constexpr std::size_t kMostOthers = 3;
  std::vector<const Cause*> shown;
  std::vector<const Cause*> others;
  for (const Cause& cause : causes) {
    const bool explained = !cause.why.empty();
    if (is_prominent(cause) || (explained && has_any(cause, awaited))) {
      shown.push_back(&cause);
    } else if (explained && !went_well && !cause.errors.at(0).is_flush()) {
      others.push_back(&cause);
    }
  }
  const std::size_t left_out = shown.size() - std::min(shown.size(), kMostProminent);
  shown.resize(shown.size() - left_out);
  // Probing comes early, and the refusal that a program gives up at comes last.
  shown.insert(shown.end(),
               others.end() - std::min(std::ssize(others), std::ptrdiff_t{kMostOthers}),
               others.end());
  std::ranges::sort(shown);  // back into the order of `causes`

  std::vector<std::string> lines;
  for (const Cause* cause : shown) {
    lines.push_back(headline(*cause));
    if (const std::string more = aftermath(*cause); !more.empty()) lines.push_back("  " + more);
  }
  if (left_out != 0) lines.push_back(fmt::format("{} more causes; --out keeps them", left_out));
  return lines;
}

}  // namespace fabric::causes
