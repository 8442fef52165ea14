// Composing JSON text, laid out for people: a record on a line, a list of records down the page.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ops/core/attribute.h"

namespace weft {

/// Control characters are escaped, and bytes that are not UTF-8 are spelled out as printable() does.
std::string json_string(std::string_view text);
/// The shortest text that reads back as the same number, or "NaN", "Infinity" or "-Infinity" in quotes.
std::string json_number(double number);
std::string json_number(float number);
/// Of an attribute that is not fed.
std::string json_attribute(const Attribute& attribute);

/// Items are JSON text already. A row takes one line, and a column a line for each item.
std::string json_row(std::span<const std::string> items);
std::string json_column(std::span<const std::string> items);

class JsonObject {
 public:
  JsonObject& add(std::string_view key, std::string_view json);
  JsonObject& text(std::string_view key, std::string_view value) { return add(key, json_string(value)); }
  JsonObject& number(std::string_view key, double value) { return add(key, json_number(value)); }
  JsonObject& integer(std::string_view key, int64_t value);
  JsonObject& flag(std::string_view key, bool value) { return add(key, value ? "true" : "false"); }

  bool empty() const { return members_.empty(); }
  std::string row() const;
  std::string column() const;

 private:
  std::vector<std::string> members_;
};

}  // namespace weft
