// Protocol buffers' wire format.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace weft::onnx {

/// Steps through a message: `for (Field field(message); field.next();) switch (field.number()) ...`.
/// Unlike protozero's own reader, it takes 64-bit lengths and treats a wrong wire type as bad input.
class Field {
 public:
  explicit Field(std::string_view message) : rest_(message) {}

  bool next();
  uint64_t number() const { return number_; }

  int64_t integer() const;
  float real() const;
  /// A string, or a nested message.
  std::string_view bytes() const;
  /// For repeated fields, which may come packed or one by one.
  void append_integers(std::vector<int64_t>& values) const;
  /// The little-endian bytes of one or more numbers of `width` bytes each.
  std::string_view fixed_width(size_t width) const;

 private:
  enum class Wire : uint8_t { kVarint = 0, kFixed64 = 1, kBytes = 2, kFixed32 = 5 };

  void expect(Wire wire) const;
  void take_payload(uint64_t size);

  std::string_view rest_;
  std::string_view payload_;
  uint64_t varint_ = 0;
  uint64_t number_ = 0;
  Wire wire_ = Wire::kVarint;
};

/// Empty if the message has no such field.
std::string_view bytes_of_field(std::string_view message, uint64_t number);

}  // namespace weft::onnx
