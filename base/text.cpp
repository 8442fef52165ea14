#include "base/text.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <numeric>
#include <vector>

namespace weft {
namespace {

constexpr size_t kLongestName = 200;
constexpr size_t kMostNames = 24;

template <class Number>
void append_number(std::string& text, Number number) {
  std::array<char, 32> digits{};
  text.append(digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), number).ptr);
}

// The length of the printable UTF-8 character that starts `text`, or 0.
size_t printable_length(std::string_view text) {
  const auto byte = [&](size_t i) { return static_cast<unsigned char>(text[i]); };
  const unsigned lead = byte(0);
  if (lead < 0x80) return lead >= 0x20 && lead != 0x7f ? 1 : 0;
  const size_t length = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
  if (lead < 0xc2 || lead > 0xf4 || text.size() < length) return 0;
  uint32_t code = lead & (0x7fU >> length);
  for (size_t i = 1; i < length; ++i) {
    if ((byte(i) & 0xc0U) != 0x80) return 0;
    code = code << 6U | (byte(i) & 0x3fU);
  }
  const uint32_t smallest = length == 2 ? 0xa0 : length == 3 ? 0x800 : 0x10000;  // 0x80 to 0x9f are controls
  const bool surrogate = code >= 0xd800 && code <= 0xdfff;
  return code >= smallest && code <= 0x10ffff && !surrogate ? length : 0;
}

char lower(char letter) { return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter + 32) : letter; }

// Edits that turn `a` into `b`, ignoring case and counting a swap of neighbours as one.
size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> older(b.size() + 1);
  std::vector<size_t> previous(b.size() + 1);
  std::vector<size_t> row(b.size() + 1);
  std::iota(previous.begin(), previous.end(), 0);
  for (size_t i = 1; i <= a.size(); ++i) {
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t replaced = previous[j - 1] + (lower(a[i - 1]) == lower(b[j - 1]) ? 0 : 1);
      row[j] = std::min({previous[j] + 1, row[j - 1] + 1, replaced});
      const bool swapped = i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1];
      if (swapped) row[j] = std::min(row[j], older[j - 2] + 1);
    }
    older.swap(previous);
    previous.swap(row);
  }
  return previous[b.size()];
}

}  // namespace

void append_text(std::string& text, std::string_view piece) { text += piece; }

void append_text(std::string& text, double number) { append_number(text, number); }

void append_integer(std::string& text, uint64_t magnitude, bool negative) {
  if (negative) text += '-';
  append_number(text, magnitude);
}

void append_text(std::string& text, std::span<const int64_t> numbers) {
  text += '[';
  for (size_t i = 0; i < numbers.size(); ++i) {
    if (i > 0) text += ", ";
    append_number(text, numbers[i]);
  }
  text += ']';
}

std::string TextPiece::join(std::initializer_list<TextPiece> pieces) {
  std::string text;
  for (const TextPiece& piece : pieces) {
    if (piece.append_ != nullptr) {
      piece.append_(text, piece.value_);
    } else {
      text += static_cast<const char*>(piece.value_);
    }
  }
  return text;
}

std::string printable(std::string_view name) {
  constexpr std::string_view kHex = "0123456789abcdef";
  std::string text;
  while (!name.empty()) {
    const size_t length = printable_length(name);
    const unsigned byte = static_cast<unsigned char>(name[0]);
    text += length > 0 ? name.substr(0, length) : str("\\x", kHex[byte / 16], kHex[byte % 16]);
    name.remove_prefix(std::max<size_t>(length, 1));
  }
  return text;
}

std::string quote(std::string_view name) {
  return str('\'', printable(name.substr(0, kLongestName)), name.size() > kLongestName ? "...'" : "'");
}

std::string suggestion(std::string_view name, std::span<const std::string_view> candidates) {
  if (name.size() > kLongestName) return "";
  size_t best = std::max<size_t>(2, name.size() / 3) + 1;
  std::string_view nearest;
  for (const std::string_view candidate : candidates) {
    if (candidate.size() > name.size() + best) continue;
    const size_t distance = edit_distance(name, candidate);
    if (distance < best) {
      best = distance;
      nearest = candidate;
    }
  }
  return nearest.empty() ? "" : str(" (did you mean ", quote(nearest), "?)");
}

std::string quote_all(std::span<const std::string_view> names) {
  if (names.empty()) return "none";
  std::string text;
  for (size_t i = 0; i < std::min(names.size(), kMostNames); ++i)
    text += (i > 0 ? ", " : "") + quote(names[i]);
  return names.size() > kMostNames ? str(text, " and ", names.size() - kMostNames, " more") : text;
}

std::string joined(std::span<const std::string> items, std::string_view separator) {
  std::string text;
  for (size_t i = 0; i < items.size(); ++i) text.append(i > 0 ? separator : "").append(items[i]);
  return text;
}

}  // namespace weft
