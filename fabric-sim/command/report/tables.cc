#include "command/report/tables.h"

#include <fmt/core.h>

#include <cctype>
#include <nlohmann/json.hpp>

#include "shared/rules/spelling.h"

namespace fabric::report {
namespace {

std::string field_text(const snapshot::Table& table, std::size_t row,
                       const snapshot::Column& column) {
  if (column.type == FABRIC_SIM_TEXT) return std::string(table.text(row, column));
  const std::uint64_t number = table.number(row, column);
  return column.type == FABRIC_SIM_HEX ? fmt::format("{:#x}", number) : std::to_string(number);
}

}  // namespace

std::string table_as_text(const snapshot::Table& table) {
  std::vector<std::string> lines(table.count() + 1);
  for (const snapshot::Column& column : table.layout.columns) {
    std::vector<std::string> cells{column.name};
    for (char& letter : cells[0]) letter = static_cast<char>(std::toupper(letter));
    for (std::size_t row = 0; row < table.count(); ++row) {
      cells.push_back(rules::printable(field_text(table, row, column)));
    }
    const std::size_t width = std::ranges::max(cells, {}, &std::string::size).size();
    for (std::size_t i = 0; i < lines.size(); ++i) {
      lines[i] += column.type == FABRIC_SIM_TEXT ? fmt::format("{:<{}}  ", cells[i], width)
                                                 : fmt::format("{:>{}}  ", cells[i], width);
    }
  }
  std::string text;
  for (const std::string& line : lines) {
    text += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  }
  return text;
}

std::string tables_as_json(std::span<const snapshot::Table> tables,
                           const std::vector<std::string>& gaps) {
  using Json = nlohmann::json;
  Json sources = Json::object();
  for (const snapshot::Table& table : tables) {
    Json& records = sources[table.layout.name] = Json::array();
    for (std::size_t row = 0; row < table.count(); ++row) {
      Json& record = records.emplace_back();
      for (const snapshot::Column& column : table.layout.columns) {
        record[column.name] = column.type == FABRIC_SIM_NUMBER
                                  ? Json(table.number(row, column))
                                  : Json(field_text(table, row, column));
      }
    }
  }
  const Json whole{
      {"format", "fabric-sim-stat"}, {"version", 1}, {"sources", sources}, {"missing", gaps}};
  return whole.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace fabric::report
