#include "shared/trace/reader.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/inotify.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "base/error.h"
#include "shared/trace/fields.h"

namespace fabric::trace {
namespace {

using Json = nlohmann::json;

constexpr std::size_t kLongestLine = 64 << 10;
constexpr std::size_t kReadSize = 64 << 10;

Json parse_object(std::string_view line) {
  Json object = Json::parse(line, nullptr, /*allow_exceptions=*/false);
  if (!object.is_object()) throw FormatError("the line is not a JSON object");
  return object;
}

template <typename Value>
bool holds(const Json& json) {
  if constexpr (std::is_same_v<Value, std::string>) {
    return json.is_string();
  } else if constexpr (std::is_same_v<Value, bool>) {
    return json.is_boolean();
  } else {
    return json.is_number_unsigned()
               ? std::in_range<Value>(json.get<std::uint64_t>())
               : json.is_number_integer() && std::in_range<Value>(json.get<std::int64_t>());
  }
}

template <typename Value>
void read_field(const Json& object, const char* name, Value& value) {
  const auto found = object.find(name);
  if (found == object.end()) return;
  if (!holds<Value>(*found))
    throw FormatError(std::string("\"") + name + "\" has a value of the wrong type or size");
  found->get_to(value);
}

void check_header(std::string_view line) {
  std::string format;
  std::int64_t version = 0;
  const Json header = parse_object(line);
  read_field(header, "format", format);
  read_field(header, "version", version);
  if (format != kFormat) throw FormatError("this is not a trace of fabric-sim");
  if (version != kVersion) {
    throw FormatError("the trace has version " + std::to_string(version) +
                      ", and this fabric-sim reads version " + std::to_string(kVersion));
  }
}

}  // namespace

Entry parse_entry(std::string_view line) {
  const Json object = parse_object(line);
  std::string kind;
  std::int64_t time = 0;
  read_field(object, "kind", kind);
  read_field(object, "time", time);
  const auto* known = std::ranges::find(kKindNames, kind);
  if (known == kKindNames.end()) throw FormatError("\"kind\" is missing or unknown");
  if (time < 0) throw FormatError("\"time\" is negative");

  Entry entry{.kind = static_cast<Kind>(known - kKindNames.begin()), .time = Duration(time)};
  for_each_field(entry, [&](const char* name, auto& value) { read_field(object, name, value); });
  return entry;
}

bool reports(const Entry& entry, std::span<const std::string_view> names) {
  constexpr std::array kReporting{Kind::kEvent, Kind::kCompletion, Kind::kCall, Kind::kExit};
  if (std::ranges::count(kReporting, entry.kind) == 0) return false;
  std::string_view event = entry.name;
  if (entry.kind == Kind::kCompletion && entry.name == "dat") {
    event = entry.op == "bind" ? "DAT_RMR_BIND_COMPLETION_EVENT" : "DAT_DTO_COMPLETION_EVENT";
  }
  return std::ranges::any_of(
      names, [&](std::string_view name) { return name == event || name == entry.status; });
}

Reader::Reader(std::string path)
    : path_(std::move(path)), file_(::open(path_.c_str(), O_RDONLY | O_CLOEXEC)) {
  if (!file_) throw_errno("opening " + path_);
}

std::optional<std::string_view> Reader::next_line() {
  for (;;) {
    const std::string_view rest = std::string_view(buffer_).substr(consumed_);
    const std::size_t end = rest.find('\n');
    if (end != std::string_view::npos) {
      consumed_ += end + 1;
      return rest.substr(0, end);
    }
    if (rest.size() > kLongestLine) {  // no record is so long: let the parser refuse it
      consumed_ = buffer_.size();
      return rest;
    }
    std::array<char, kReadSize> chunk;
    const ssize_t count = ::read(file_.get(), chunk.data(), chunk.size());
    if (count < 0) throw_errno("reading " + path_);
    if (count == 0) return std::nullopt;
    buffer_.erase(0, std::exchange(consumed_, 0)).append(chunk.data(), count);
  }
}

std::optional<Entry> Reader::next() {
  while (const auto line = next_line()) {
    try {
      if (++line_ == 1) {
        check_header(*line);
      } else if (!line->empty() && *line != "\r") {
        return parse_entry(*line);
      }
    } catch (const FormatError& error) {
      throw FormatError(path_ + ":" + std::to_string(line_) + ": " + error.what());
    }
  }
  return std::nullopt;
}

void Reader::skip() {
  while (next_line()) ++line_;
}

std::vector<Entry> read_all(const std::string& path) {
  Reader reader(path);
  std::vector<Entry> entries;
  while (auto entry = reader.next()) entries.push_back(std::move(*entry));
  if (reader.lines() == 0) throw FormatError(path + ":1: this is not a trace of fabric-sim");
  return entries;
}

// The descriptor stays: to close it waits until the kernel has freed the mark, which takes longer
// than a short run lasts.
void Follower::stop_following() {
  if (std::exchange(following_, false) && watch_) ::inotify_rm_watch(watch_.get(), mark_);
}

int Follower::fd() const {
  if (!following_) return -1;
  if (!watch_) {
    Fd watch(checked(::inotify_init1(IN_NONBLOCK | IN_CLOEXEC),
                     "watching the trace (see fs.inotify.max_user_instances)"));
    mark_ = checked(::inotify_add_watch(watch.get(), reader_.path().c_str(), IN_MODIFY),
                    "watching the trace");
    watch_ = std::move(watch);
  }
  return watch_.get();
}

std::optional<Entry> Follower::next() {
  if (auto entry = reader_.next(); entry || !following_) return entry;
  // Clear the notices, then look again: a line that comes later leaves a new one.
  std::array<char, 4096> notices;
  while (::read(fd(), notices.data(), notices.size()) > 0) {
  }
  return reader_.next();
}

std::optional<Entry> Follower::next(Instant deadline) {
  for (;;) {
    if (auto entry = next()) return entry;
    const Instant now = Clock::now();
    if (now >= deadline) return std::nullopt;
    const timespec timeout = to_timespec(deadline - now);
    pollfd watch{.fd = fd(), .events = POLLIN};
    ::ppoll(&watch, 1, &timeout, nullptr);
  }
}

}  // namespace fabric::trace
