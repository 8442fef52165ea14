#include "graph/format/json_value.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/error.h"

namespace weft {
namespace {

std::string describe(const JsonValue& value) {
  if (const auto* flag = std::get_if<bool>(&value.content)) return *flag ? "true" : "false";
  if (const auto* number = std::get_if<int64_t>(&value.content)) return str(*number);
  if (const auto* number = std::get_if<uint64_t>(&value.content)) return str(*number);
  if (const auto* number = std::get_if<double>(&value.content)) return str(*number);
  if (const auto* text = std::get_if<std::string>(&value.content)) return str("the string ", quote(*text));
  if (value.is<JsonValue::List>()) return str("a list of ", value.as_list().size());
  return value.is_null() ? "null" : "an object";
}

template <class T>
const T& content_of(const JsonValue& value, std::string_view expected) {
  const T* content = std::get_if<T>(&value.content);
  if (content == nullptr) value.fail_to_be(expected);
  return *content;
}

}  // namespace

void JsonValue::fail_to_be(std::string_view expected) const {
  fail(key.empty() ? "" : str(quote(key), ": "), "expected ", expected, ", got ", describe(*this));
}

bool JsonValue::as_bool() const { return content_of<bool>(*this, "true or false"); }

int64_t JsonValue::as_int() const {
  // Past 2^53, a float may not be the number that was written.
  const double* number = std::get_if<double>(&content);
  if (number != nullptr && std::abs(*number) <= 0x1p53 && *number == std::trunc(*number)) {
    return static_cast<int64_t>(*number);
  }
  return content_of<int64_t>(*this, "a 64-bit integer");
}

double JsonValue::as_float() const {
  using Limits = std::numeric_limits<double>;
  if (const auto* number = std::get_if<int64_t>(&content)) return static_cast<double>(*number);
  if (const auto* number = std::get_if<uint64_t>(&content)) return static_cast<double>(*number);
  if (const auto* text = std::get_if<std::string>(&content)) {
    if (*text == "NaN" || *text == "nan") return Limits::quiet_NaN();
    if (*text == "Infinity" || *text == "inf") return Limits::infinity();
    if (*text == "-Infinity" || *text == "-inf") return -Limits::infinity();
  }
  return content_of<double>(*this, "a number");
}

const std::string& JsonValue::as_string() const { return content_of<std::string>(*this, "a string"); }

std::span<const JsonValue> JsonValue::as_list() const { return content_of<List>(*this, "a list"); }

std::span<const JsonValue> JsonValue::as_object() const {
  return content_of<Object>(*this, "an object").members;
}

const JsonValue* JsonValue::find(std::string_view name) const {
  for (const JsonValue& member : as_object()) {
    if (member.key == name && !member.is_null()) return &member;
  }
  return nullptr;
}

const JsonValue& JsonValue::at(std::string_view name) const {
  const JsonValue* member = find(name);
  if (member == nullptr) fail("the key '", name, "' is missing");
  return *member;
}

std::span<const JsonValue> JsonValue::list_at(std::string_view name) const {
  const JsonValue* member = find(name);
  return member != nullptr ? member->as_list() : std::span<const JsonValue>();
}

void JsonValue::allow_keys(std::initializer_list<std::string_view> keys) const {
  for (const JsonValue& member : as_object()) {
    if (std::find(keys.begin(), keys.end(), member.key) != keys.end()) continue;
    fail("unknown key ", quote(member.key), suggestion(member.key, keys), "; expected ", quote_all(keys));
  }
}

}  // namespace weft
