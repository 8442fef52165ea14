// Messages from pieces. A formatting library would cost every source file a second of compile time.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>

namespace weft {

void append_text(std::string& text, std::string_view piece);
void append_text(std::string& text, double number);
/// As "[1, 2, 3]".
void append_text(std::string& text, std::span<const int64_t> numbers);
void append_integer(std::string& text, uint64_t magnitude, bool negative);

template <class Integer>
  requires std::is_integral_v<Integer>
void append_text(std::string& text, Integer number) {
  if constexpr (std::is_same_v<Integer, char>) {
    text.push_back(number);
  } else if constexpr (std::is_signed_v<Integer>) {
    const auto bits = static_cast<uint64_t>(int64_t{number});
    append_integer(text, number < 0 ? 0 - bits : bits, number < 0);
  } else {
    append_integer(text, number, false);
  }
}

/// A borrowed part of a message. Forgetting its type spares each message a function of its own.
class TextPiece {
 public:
  TextPiece(const char* letters) : value_(letters) {}
  template <class T>
    requires(!std::is_convertible_v<const T&, const char*>)
  TextPiece(const T& value)
      : value_(&value), append_([](std::string& text, const void* erased) {
          append_text(text, *static_cast<const T*>(erased));
        }) {}

  static std::string join(std::initializer_list<TextPiece> pieces);

 private:
  const void* value_;
  void (*append_)(std::string&, const void*) = nullptr;  // Null for letters.
};

/// Joins strings, numbers, dtypes, shapes and whatever else has an append_text.
template <class... Pieces>
std::string str(const Pieces&... pieces) {
  return TextPiece::join({TextPiece(pieces)...});
}

std::string joined(std::span<const std::string> items, std::string_view separator = ", ");

/// Escapes control characters and broken UTF-8, so that a name from a file cannot drive a terminal.
std::string printable(std::string_view name);

/// A printable name in single quotes, shortened if it is very long.
std::string quote(std::string_view name);

/// " (did you mean 'x'?)" for the candidate nearest to `name`, or "" if none is near.
std::string suggestion(std::string_view name, std::span<const std::string_view> candidates);

/// "'a', 'b', 'c'", shortened if there are many, or "none".
std::string quote_all(std::span<const std::string_view> names);

}  // namespace weft
