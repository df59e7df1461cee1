#include "shared/snapshot/table.h"

#include <cctype>
#include <stdexcept>

#include "shared/rules/spelling.h"

namespace fabric::snapshot {
namespace {

constexpr std::size_t kLargestRecord = 64 << 10;

void check_name(const std::string& name) {
  const auto plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '-' || c == '_'; };
  if (name.empty() || name.size() >= sizeof(fabric_sim_stat_source::name) ||
      !std::ranges::all_of(name, plain)) {
    throw std::invalid_argument(rules::quoted_word(name) +
                                " is no name: that has 1 to 31 letters, digits, - and _");
  }
}

void put_number(std::string& out, std::uint64_t number) {
  out.append(reinterpret_cast<const char*>(&number), sizeof number);
}

void put_text(std::string& out, std::string_view text) {
  put_number(out, text.size());
  out += text;
}

// Throws std::invalid_argument at the end of its bytes.
class Unpacker {
 public:
  explicit Unpacker(std::string_view bytes) : rest_(bytes) {}

  bool done() const { return rest_.empty(); }

  std::uint64_t number() {
    std::uint64_t value = 0;
    std::memcpy(&value, take(sizeof value).data(), sizeof value);
    return value;
  }

  std::string text() { return std::string(take(number())); }

  Table table() {
    Table result{.layout = {.name = text(), .record_size = number()}};
    for (std::uint64_t left = number(); left != 0; --left) {
      result.layout.columns.push_back({text(), type(), number(), number()});
    }
    check_layout(result.layout);
    result.bytes = text();
    if (result.bytes.size() % result.layout.record_size != 0) throw std::invalid_argument("ragged");
    return result;
  }

 private:
  fabric_sim_type type() {
    const std::uint64_t value = number();
    if (value > FABRIC_SIM_TEXT) throw std::invalid_argument("no such type");
    return static_cast<fabric_sim_type>(value);
  }

  std::string_view take(std::uint64_t size) {
    if (size > rest_.size()) throw std::invalid_argument("cut short");
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }

  std::string_view rest_;
};

}  // namespace

void check_layout(const Layout& layout) {
  check_name(layout.name);
  if (layout.record_size == 0 || layout.record_size > kLargestRecord || layout.columns.empty()) {
    throw std::invalid_argument("a record has 1 to 65536 bytes, and at least one field");
  }
  for (const Column& column : layout.columns) {
    check_name(column.name);
    if (column.size > layout.record_size || column.offset > layout.record_size - column.size) {
      throw std::invalid_argument("field " + column.name + " lies outside the record");
    }
    if (column.type != FABRIC_SIM_TEXT && column.size != sizeof(std::uint64_t)) {
      throw std::invalid_argument("field " + column.name + " is a number, and so has 8 bytes");
    }
  }
}

std::uint64_t Table::number(std::size_t row, const Column& column) const {
  std::uint64_t value = 0;
  std::memcpy(&value, &bytes.at(row * layout.record_size + column.offset), sizeof value);
  return value;
}

std::string_view Table::text(std::size_t row, const Column& column) const {
  const auto field =
      std::string_view(bytes).substr(row * layout.record_size + column.offset, column.size);
  return field.substr(0, field.find('\0'));
}

std::string encode(const Answer& answer) {
  std::string out;
  put_number(out, answer.question);
  for (const Table& table : answer.tables) {
    put_text(out, table.layout.name);
    put_number(out, table.layout.record_size);
    put_number(out, table.layout.columns.size());
    for (const Column& column : table.layout.columns) {
      put_text(out, column.name);
      put_number(out, column.type);
      put_number(out, column.offset);
      put_number(out, column.size);
    }
    put_text(out, table.bytes);
  }
  return out;
}

std::optional<Answer> decode(std::string_view bytes) {
  try {
    Unpacker in(bytes);
    Answer answer{.question = static_cast<std::uint32_t>(in.number())};
    while (!in.done()) answer.tables.push_back(in.table());
    return answer;
  } catch (const std::invalid_argument&) {
    return std::nullopt;
  }
}

}  // namespace fabric::snapshot
