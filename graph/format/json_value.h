// Parsed JSON that remembers its lines, for messages. nlohmann/json parses, in the one file that pays to
// compile it.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace weft {

/// The as_ functions fail, naming the key, if the value is of another kind.
struct JsonValue {
  struct Object {
    std::vector<JsonValue> members;
  };
  using List = std::vector<JsonValue>;

  /// uint64_t only for what int64_t cannot hold.
  std::variant<std::monostate, bool, int64_t, uint64_t, double, std::string, List, Object> content;
  std::string key;  ///< Of a member of an object.
  int64_t line = 0;

  template <class T>
  bool is() const {
    return std::holds_alternative<T>(content);
  }
  bool is_null() const { return is<std::monostate>(); }

  bool as_bool() const;
  /// Also reads a whole float.
  int64_t as_int() const;
  /// Also reads an integer, and the strings "NaN", "Infinity" and "-Infinity".
  double as_float() const;
  const std::string& as_string() const;
  std::span<const JsonValue> as_list() const;
  std::span<const JsonValue> as_object() const;

  /// A member of an object, or null if it is absent or `null`.
  const JsonValue* find(std::string_view name) const;
  const JsonValue& at(std::string_view name) const;
  /// The items of a member that is a list, or absent.
  std::span<const JsonValue> list_at(std::string_view name) const;
  /// Fails, with a suggestion, on a member that has none of these keys.
  void allow_keys(std::initializer_list<std::string_view> keys) const;

  [[noreturn]] void fail_to_be(std::string_view expected) const;
};

/// Whether the text starts as a JSON object would, in any encoding that parse_json reads.
bool looks_like_json(std::string_view text);

/// How many members have this key, found without the memory that parsing takes.
int64_t count_json_keys(std::string_view text, std::string_view key);

/// Reads UTF-8, UTF-16 or UTF-32, with or without a byte-order mark, comments, and the bare NaN and Infinity
/// that Python writes. Refuses repeated keys.
JsonValue parse_json(std::string_view text, int64_t nesting_limit);

}  // namespace weft
