#include <algorithm>
#include <memory>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "graph/format/json_value.h"
#include "graph/io/encodings.h"

namespace weft {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kUtf8Mark = "\xef\xbb\xbf";

// Null for UTF-8. JSON starts with an ASCII character, so its zero bytes show the encoding (RFC 4627).
const char* wide_encoding(std::string_view text) {
  if (text.size() < 4) return nullptr;
  if (text.starts_with("\0\0"sv)) return "UTF-32BE";
  if (text.substr(2, 2) == "\0\0"sv) return "UTF-32LE";
  if (text[0] == '\0' || text.starts_with("\xfe\xff")) return "UTF-16BE";
  return text[1] == '\0' || text.starts_with("\xff\xfe") ? "UTF-16LE" : nullptr;
}

// The length of the string or comment that starts `text`, or else 1.
size_t opaque_length(std::string_view text) {
  if (text.starts_with("//")) return std::min(text.find_first_of("\r\n"), text.size());
  if (text.starts_with("/*")) return std::min(text.find("*/", 2), text.size() - 2) + 2;
  if (text[0] != '"') return 1;
  size_t end = 1;
  while (end < text.size() && text[end] != '"') end += text[end] == '\\' ? 2 : 1;
  return std::min(end + 1, text.size());
}

std::string with_non_finite_quoted(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    size_t bare = 0;
    for (const std::string_view word : {"NaN", "Infinity", "-Infinity"}) {
      if (text.starts_with(word)) bare = word.size();
    }
    const std::string_view piece = text.substr(0, bare > 0 ? bare : opaque_length(text));
    const std::string_view mark = bare > 0 ? "\"" : "";
    result.append(mark).append(piece).append(mark);
    text.remove_prefix(piece.size());
  }
  return result;
}

// Feeds the parser, and counts the lines that it has passed.
struct LineCounter {
  using iterator_category = std::input_iterator_tag;
  using value_type = char;
  using difference_type = std::ptrdiff_t;
  using pointer = const char*;
  using reference = char;

  char operator*() const { return *position; }
  LineCounter& operator++() {
    if (*position++ == '\n') ++*line;
    return *this;
  }
  bool operator==(const LineCounter& other) const { return position == other.position; }

  const char* position;
  int64_t* line;
};

std::string_view hint_for(std::string_view message) {
  const auto says = [&](std::string_view words) { return message.find(words) != std::string_view::npos; };
  if (says("UTF-8")) return "; save the file as UTF-8";
  if (says("unexpected end of input")) return "; is the file truncated?";
  if (says("unexpected '}'") || says("unexpected ']'")) return "; is there a comma too many?";
  if (says("after backslash")) return "; write a path with '/', or double each backslash";
  if (says("invalid literal") && !says("expected end of input")) {
    return "; JSON has straight double quotes, // comments, true, false, null, NaN and numbers like 0.5";
  }
  if (says("expected '}'") || says("expected ']'")) return "; is a comma or a bracket missing?";
  return "";
}

// Receives the parser's events.
class TreeBuilder {
 public:
  explicit TreeBuilder(int64_t nesting_limit) : nesting_limit_(nesting_limit) {}

  JsonValue build(std::string_view text) {
    const char* const first = std::to_address(text.begin());
    nlohmann::json::sax_parse(LineCounter{first, &line_}, LineCounter{first + text.size(), &line_}, this,
                              nlohmann::json::input_format_t::json, /*strict=*/true,
                              /*ignore_comments=*/true);
    return std::move(root_);
  }

  bool null() { return add({}); }
  bool boolean(bool value) { return add({value}); }
  // Only numbers with a minus sign come here, so a zero was written "-0", as printf does.
  bool number_integer(int64_t value) { return value == 0 ? add({-0.0}) : add({value}); }
  bool number_unsigned(uint64_t value) {
    return value > INT64_MAX ? add({value}) : add({static_cast<int64_t>(value)});
  }
  bool number_float(double value, const std::string& /*text*/) { return add({value}); }
  bool string(std::string& value) { return add({std::move(value)}); }
  static bool binary(nlohmann::json::binary_t& /*value*/) { return false; }
  bool start_array(size_t /*size*/) { return open({JsonValue::List()}); }
  bool start_object(size_t /*size*/) { return open({JsonValue::Object()}); }

  bool key(std::string& name) {
    key_ = std::move(name);
    return true;
  }

  bool end_array() {
    open_.pop_back();
    return true;
  }

  bool end_object() {
    std::vector<std::string_view> keys;
    for (const JsonValue& member : open_.back()->as_object()) keys.push_back(member.key);
    std::sort(keys.begin(), keys.end());
    const auto repeated = std::adjacent_find(keys.begin(), keys.end());
    if (repeated != keys.end()) {
      fail("line ", open_.back()->line, ": the key ", quote(*repeated), " comes twice");
    }
    return end_array();
  }

  // The library says "[json.exception.parse_error.101] parse error at line 1, column 2: ...".
  bool parse_error(size_t /*position*/, const std::string& /*token*/, const std::exception& error) const {
    constexpr size_t kLongestMessage = 300;
    std::string_view message = error.what();
    const size_t place = message.find("line ");
    message.remove_prefix(place != std::string_view::npos ? place : message.find("] ") + 2);
    fail(place != std::string_view::npos ? "" : str("line ", line_, ": "),
         printable(message.substr(0, kLongestMessage)), hint_for(message));
  }

 private:
  JsonValue& place(JsonValue value) {
    value.key = std::exchange(key_, {});
    value.line = line_;
    if (open_.empty()) return root_ = std::move(value);
    auto* object = std::get_if<JsonValue::Object>(&open_.back()->content);
    return (object != nullptr ? object->members : std::get<JsonValue::List>(open_.back()->content))
        .emplace_back(std::move(value));
  }

  bool add(JsonValue value) {
    place(std::move(value));
    return true;
  }

  bool open(JsonValue container) {
    require(std::ssize(open_) < nesting_limit_, ErrorCode::kLimit, "line ", line_,
            ": the JSON nests more than ", nesting_limit_, " deep, which is the limit (--max-nesting)");
    open_.push_back(&place(std::move(container)));
    return true;
  }

  int64_t nesting_limit_;
  int64_t line_ = 1;
  JsonValue root_;
  std::vector<JsonValue*> open_;  // Only the innermost grows, so the pointers stay valid.
  std::string key_;
};

}  // namespace

bool looks_like_json(std::string_view text) {
  // Space, padding and byte-order marks.
  constexpr std::string_view kIgnored = " \t\r\n\0\xef\xbb\xbf\xfe\xff"sv;
  const size_t start = text.find_first_not_of(kIgnored);
  if (start == std::string_view::npos) return false;
  const size_t second = std::min(text.find_first_not_of(kIgnored, start + 1), text.size() - 1);
  if (text[start] == '/') return text[second] == '/' || text[second] == '*';
  return text[start] == '{' && (wide_encoding(text) == nullptr || text[second] == '"' || text[second] == '/');
}

int64_t count_json_keys(std::string_view text, std::string_view key) {
  std::string converted;
  if (const char* encoding = wide_encoding(text)) text = converted = recoded(text, encoding, "UTF-8");
  const std::string quoted = str('"', key, '"');
  int64_t count = 0;
  bool after_name = false;
  while (!text.empty()) {
    if (text[0] == ':' && after_name) ++count;
    if (text[0] == '"') after_name = text.starts_with(quoted);
    text.remove_prefix(opaque_length(text));
  }
  return count;
}

JsonValue parse_json(std::string_view text, int64_t nesting_limit) {
  std::string converted;
  if (const char* encoding = wide_encoding(text)) text = converted = recoded(text, encoding, "UTF-8");
  while (text.starts_with(kUtf8Mark)) text.remove_prefix(kUtf8Mark.size());
  if (text.find("NaN") != std::string_view::npos || text.find("Infinity") != std::string_view::npos) {
    text = converted = with_non_finite_quoted(text);
  }
  return TreeBuilder(nesting_limit).build(text);
}

}  // namespace weft
