#include "graph/format/json_text.h"

#include <array>
#include <charconv>
#include <cmath>

#include "base/text.h"

namespace weft {
namespace {

std::string escape(unsigned char code) {
  constexpr std::string_view kHex = "0123456789abcdef";
  return str("\\u00", kHex[code / 16], kHex[code % 16]);
}

template <class Real>
std::string shortest(Real number) {
  if (std::isnan(number)) return "\"NaN\"";
  if (std::isinf(number)) return number > 0 ? "\"Infinity\"" : "\"-Infinity\"";
  std::array<char, 32> digits{};
  const std::string text(digits.data(),
                         std::to_chars(digits.data(), digits.data() + digits.size(), number).ptr);
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

std::string row(char open, std::span<const std::string> items, char close) {
  std::string text(1, open);
  for (size_t i = 0; i < items.size(); ++i) text.append(i > 0 ? ", " : "").append(items[i]);
  return text + close;
}

std::string column(char open, std::span<const std::string> items, char close) {
  std::string text(1, open);
  for (size_t i = 0; i < items.size(); ++i) {
    text += i > 0 ? ",\n  " : "\n  ";
    for (const char letter : items[i]) text.append(1, letter).append(letter == '\n' ? "  " : "");
  }
  return str(text, items.empty() ? "" : "\n", close);
}

}  // namespace

std::string json_string(std::string_view text) {
  std::string escaped;
  for (size_t i = 0; i < text.size(); ++i) {
    const auto byte = static_cast<unsigned char>(text[i]);
    const auto next = static_cast<unsigned char>(i + 1 < text.size() ? text[i + 1] : 0);
    if (byte == '"' || byte == '\\') {
      escaped += str('\\', text[i]);
    } else if (byte < 0x20 || byte == 0x7f) {
      escaped += escape(byte);
    } else if (byte == 0xc2 && next >= 0x80 && next < 0xa0) {  // The second block of control characters.
      escaped += escape(text[++i]);
    } else {
      escaped += text[i];
    }
  }
  return printable(escaped) == escaped ? str('"', escaped, '"') : json_string(printable(text));
}

std::string json_number(double number) { return shortest(number); }

std::string json_number(float number) { return shortest(number); }

std::string json_attribute(const Attribute& attribute) {
  if (attribute.type() == AttrType::kString) return json_string(attribute.as_string());
  if (attribute.type() == AttrType::kFloat) return json_number(attribute.as_float());
  if (attribute.type() != AttrType::kFloats) return str(attribute);
  std::vector<std::string> numbers;
  for (const double number : attribute.as_floats()) numbers.push_back(json_number(number));
  return json_row(numbers);
}

std::string json_row(std::span<const std::string> items) { return row('[', items, ']'); }

std::string json_column(std::span<const std::string> items) { return column('[', items, ']'); }

JsonObject& JsonObject::add(std::string_view key, std::string_view json) {
  members_.push_back(str(json_string(key), ": ", json));
  return *this;
}

JsonObject& JsonObject::integer(std::string_view key, int64_t value) { return add(key, str(value)); }

std::string JsonObject::row() const { return weft::row('{', members_, '}'); }

std::string JsonObject::column() const { return weft::column('{', members_, '}'); }

}  // namespace weft
