#include "shared/trace/reader.h"

#include <fcntl.h>
#include <poll.h>
#include <rapidjson/reader.h>
#include <sys/inotify.h>

#include <algorithm>
#include <utility>
#include <variant>

#include "base/error.h"
#include "base/unseen.h"
#include "shared/trace/fields.h"

namespace fabric::trace {
namespace {

constexpr std::size_t kLongestLine = 64 << 10;
constexpr std::size_t kReadSize = 64 << 10;

// The members of the object on one line. A trace may have millions of lines, which nlohmann-json,
// our library for other files, reads six times more slowly than RapidJSON.
class Object : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, Object> {
 public:
  explicit Object(std::string_view line) : text_(line) {
    using namespace rapidjson;
    text_.append(4, '\0');  // the parser takes a whole UTF-8 character before it checks any of it
    InsituStringStream stream(text_.data());
    constexpr unsigned kFlags = kParseInsituFlag | kParseValidateEncodingFlag;
    if (!rapidjson::Reader().Parse<kFlags>(stream, *this) || stream.Tell() != line.size()) {
      throw FormatError("the line is not a JSON object");
    }
  }

  template <typename Value>
  void read(std::string_view name, Value& value) const {
    const auto member = std::ranges::find(members_, name, &Member::first);
    if (member == members_.end()) return;
    const auto take = [&]<typename Held>(Held held) {
      if constexpr (kIsNumber<Held> && kIsNumber<Value>) {
        value = static_cast<Value>(held);
        return std::in_range<Value>(held);
      } else if constexpr (std::is_same_v<Held, std::conditional_t<std::is_class_v<Value>,
                                                                   std::string_view, Value>>) {
        value = held;
        return true;
      }
      return false;
    };
    if (std::visit(take, member->second)) return;
    throw FormatError('"' + std::string(name) + "\" has a value of the wrong type or size");
  }

  // What the parser calls.
  bool Default() const { return depth_ != 0; }
  bool Bool(bool truth) { return hold(truth); }
  bool Int(int number) { return Int64(number); }
  bool Uint(unsigned number) { return Uint64(number); }
  bool Int64(std::int64_t number) { return hold(number); }
  bool Uint64(std::uint64_t number) { return hold(number); }
  bool String(const char* text, unsigned size, bool) { return hold(std::string_view(text, size)); }
  bool Key(const char* text, unsigned size, bool) {
    if (depth_ == 1) members_.push_back({{text, size}, {}});
    return true;
  }
  bool StartObject() { return ++depth_ < kDeepest; }
  bool StartArray() { return depth_ != 0 && StartObject(); }
  bool EndObject(unsigned) { return depth_-- != 0; }
  bool EndArray(unsigned) { return depth_-- != 0; }

 private:
  static constexpr int kDeepest = 64;  // the parser recurses
  using Scalar = std::variant<std::monostate, bool, std::int64_t, std::uint64_t, std::string_view>;
  using Member = std::pair<std::string_view, Scalar>;
  template <typename Type>
  static constexpr bool kIsNumber = std::is_integral_v<Type> && !std::is_same_v<Type, bool>;

  bool hold(Scalar scalar) {
    if (depth_ == 1) members_.back().second = scalar;
    return depth_ != 0;
  }

  std::string text_;
  std::vector<Member> members_;
  int depth_ = 0;
};

void check_header(std::string_view line) {
  std::string format;
  std::int64_t version = 0;
  const Object header(line);
  header.read("format", format);
  header.read("version", version);
  if (format != kFormat) throw FormatError("this is not a trace of fabric-sim");
  if (version < 1 || version > kVersion) {
    throw FormatError("the trace has version " + std::to_string(version) +
                      ", and this fabric-sim reads versions 1 to " + std::to_string(kVersion));
  }
}

}  // namespace

Entry parse_entry(std::string_view line) {
  const Object object(line);
  std::string kind;
  std::int64_t time = 0;
  object.read("kind", kind);
  object.read("time", time);
  const auto* known = std::ranges::find(kKindNames, kind);
  if (known == kKindNames.end()) throw FormatError("\"kind\" is missing or unknown");
  if (time < 0) throw FormatError("\"time\" is negative");

  Entry entry{.kind = static_cast<Kind>(known - kKindNames.begin()), .time = Duration(time)};
  for_each_field(entry, [&](const char* name, auto& value) { object.read(name, value); });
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
  while (read_unseen(fd(), notices.data(), notices.size()) > 0) {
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
