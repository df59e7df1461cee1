// A snapshot of one source: records of one size, and the columns that give their bytes a meaning.
#pragma once

#include <fabric-sim/stat.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace fabric::snapshot {

struct Column {
  std::string name;
  fabric_sim_type type = FABRIC_SIM_NUMBER;
  std::size_t offset = 0;
  std::size_t size = 0;

  bool operator==(const Column&) const = default;
};

struct Layout {
  std::string name;
  std::size_t record_size = 0;
  std::vector<Column> columns;

  bool operator==(const Layout&) const = default;
};

// Throws std::invalid_argument unless the names are plain, and each column lies within the record.
void check_layout(const Layout& layout);

struct Table {
  Layout layout;
  std::string bytes;

  std::size_t count() const { return bytes.size() / layout.record_size; }
  std::uint64_t number(std::size_t row, const Column& column) const;
  std::string_view text(std::size_t row, const Column& column) const;

  template <typename Record>
  void add(const Record& record) {
    bytes.append(reinterpret_cast<const char*>(&record), sizeof record);
  }

  template <typename Record>
  std::vector<Record> records() const {
    std::vector<Record> all(bytes.size() / sizeof(Record));
    std::copy_n(bytes.data(), all.size() * sizeof(Record), reinterpret_cast<char*>(all.data()));
    return all;
  }

  bool operator==(const Table&) const = default;
};

// Fills a record's text member, and cuts what does not fit.
template <std::size_t kSize>
void set_text(char (&member)[kSize], std::string_view text) {
  std::memset(member, 0, kSize);
  text.copy(member, kSize - 1);
}

// What a process says to a question. It lives no longer than its run, whose board has a version.
struct Answer {
  std::uint32_t question = 0;
  std::vector<Table> tables;

  bool operator==(const Answer&) const = default;
};

std::string encode(const Answer& answer);
// Nothing if the bytes are damaged.
std::optional<Answer> decode(std::string_view bytes);

}  // namespace fabric::snapshot
