// Splits dat.conf into lines and fields, and checks each field.
#include "libdat/conf.h"

#include <algorithm>
#include <charconv>
#include <optional>
#include <stdexcept>

#include "dat_types.h"

namespace daplrxe::libdat {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr std::string_view kBlanks = " \t\f\v";
constexpr std::string_view kWordEnds = " \t\f\v#";

// What word processors and web pages put in place of plain punctuation.
constexpr std::pair<std::string_view, const char*> kLookalikes[] = {
    {"\u201C", "a typographic quote; write \""},
    {"\u201D", "a typographic quote; write \""},
    {"\u00A0", "a no-break space; write a plain one"},
    {"\u200B", "a zero-width space; delete it"},
};

enum Field { kName, kApi, kThreads, kDefault, kLibrary, kVersion, kParameters, kPlatform, kFields };

struct BadLine : std::runtime_error {
  using std::runtime_error::runtime_error;
};

std::string in_quotes(std::string_view word) { return '"' + std::string(word) + '"'; }

std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
  text.remove_prefix(line.size());
  if (text.starts_with('\r')) text.remove_prefix(1);
  if (text.starts_with('\n')) text.remove_prefix(1);
  return line;
}

std::string take_quoted(std::string_view& line) {
  std::string field;
  for (size_t at = 1; at < line.size(); ++at) {
    if (line[at] == '"') {
      line.remove_prefix(at + 1);
      return field;
    }
    const std::string_view pair = line.substr(at, 2);
    if (pair == "\\\"" || pair == "\\\\") ++at;
    field += line[at];
  }
  throw BadLine("a quote is never closed");
}

std::string take_word(std::string_view& line) {
  const std::string_view word = line.substr(0, line.find_first_of(kWordEnds));
  line.remove_prefix(word.size());
  for (const auto& [lookalike, advice] : kLookalikes) {
    if (word.find(lookalike) != word.npos) throw BadLine(in_quotes(word) + " has " + advice);
  }
  if (word.starts_with('\'')) throw BadLine("fields take double quotes, not single ones");
  if (word.find('"') != word.npos) throw BadLine("a quote in the middle of " + std::string(word));
  return std::string(word);
}

std::vector<std::string> split_fields(std::string_view line) {
  std::vector<std::string> fields;
  while (true) {
    line.remove_prefix(std::min(line.find_first_not_of(kBlanks), line.size()));
    if (line.empty() || line.starts_with('#')) return fields;
    fields.push_back(line.starts_with('"') ? take_quoted(line) : take_word(line));
  }
}

bool read_number(std::string_view digits, uint32_t& number) {
  const char* const end = digits.data() + digits.size();
  const auto [stop, error] = std::from_chars(digits.data(), end, number);
  return error == std::errc() && stop == end;
}

// Returns whether the API is the user-level one.
bool read_api(std::string_view api, Key& key) {
  const size_t dot = api.find('.');
  if (!(api.starts_with('u') || api.starts_with('k')) || dot == api.npos ||
      !read_number(api.substr(1, dot - 1), key.major) ||
      !read_number(api.substr(dot + 1), key.minor)) {
    throw BadLine("the API version is " + in_quotes(api) + "; expected one like u1.2");
  }
  return api.starts_with('u');
}

// Reads WORD or nonWORD.
bool read_choice(const std::string& field, const std::string& word) {
  if (field == word || field == "non" + word) return field == word;
  throw BadLine("expected " + word + " or non" + word + ", found " + in_quotes(field));
}

std::optional<Entry> read_entry(const std::vector<std::string>& fields) {
  if (fields.size() != kFields) {
    throw BadLine("expected 8 fields, found " + std::to_string(fields.size()) +
                  " (as in: NAME u1.2 nonthreadsafe default LIBRARY dapl.1.2 \"ib0 0\" \"\")");
  }
  Entry entry{
      .key = {fields[kName]}, .library = fields[kLibrary], .ia_parameters = fields[kParameters]};
  if (entry.key.name.empty() || entry.key.name.size() >= DAT_NAME_MAX_LENGTH) {
    throw BadLine("the IA name must have 1 to 255 bytes");
  }
  const bool user_level = read_api(fields[kApi], entry.key);
  entry.key.thread_safe = read_choice(fields[kThreads], "threadsafe");
  const bool is_default = read_choice(fields[kDefault], "default");
  if (entry.library.empty()) throw BadLine("the library name is empty");
  // Nothing depends on the provider's version, which vendors spell in several ways.
  if (!user_level || !is_default) return std::nullopt;
  return entry;
}

}  // namespace

Conf parse_conf(std::string_view text) {
  Conf conf;
  if (const size_t zero = text.find('\0'); zero != text.npos) {
    const auto line = 1 + std::count(text.begin(), text.begin() + zero, '\n');
    conf.problems.push_back(
        {static_cast<int>(line), "a zero byte: the file is binary or UTF-16; save it as UTF-8"});
    return conf;
  }
  for (int number = 1; !text.empty(); ++number) {
    // Files that were joined with cat have a mark in the middle too.
    if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
    try {
      const std::vector<std::string> fields = split_fields(take_line(text));
      if (fields.empty()) continue;
      if (std::optional<Entry> entry = read_entry(fields)) {
        entry->line = number;
        conf.entries.push_back(std::move(*entry));
      }
    } catch (const BadLine& bad) {
      conf.problems.push_back({number, bad.what()});
    }
  }
  return conf;
}

}  // namespace daplrxe::libdat
