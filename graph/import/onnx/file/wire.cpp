#include "graph/import/onnx/file/wire.h"

#include <cstring>
#include <protozero/varint.hpp>

#include "base/error.h"

namespace weft::onnx {
namespace {

template <class... Pieces>
[[noreturn]] void fail_as_damaged(const Pieces&... pieces) {
  fail(ErrorCode::kInvalidModel, "the file is truncated, damaged or not ONNX: ", pieces...);
}

uint64_t take_varint(std::string_view& bytes) {
  try {
    const char* next = bytes.data();
    const uint64_t value = protozero::decode_varint(&next, next + bytes.size());
    bytes.remove_prefix(next - bytes.data());
    return value;
  } catch (const protozero::exception&) {
    fail_as_damaged("a number does not end");
  }
}

}  // namespace

bool Field::next() {
  if (rest_.empty()) return false;
  const uint64_t key = take_varint(rest_);
  number_ = key >> 3U;
  wire_ = static_cast<Wire>(key & 7U);
  if (number_ == 0) fail_as_damaged("a field has the number 0");
  switch (wire_) {
    case Wire::kVarint: varint_ = take_varint(rest_); break;
    case Wire::kFixed64: take_payload(8); break;
    case Wire::kBytes: take_payload(take_varint(rest_)); break;
    case Wire::kFixed32: take_payload(4); break;
    default: fail_as_damaged("field ", number_, " has the unknown wire type ", key & 7U);
  }
  return true;
}

void Field::take_payload(uint64_t size) {
  if (size > rest_.size()) {
    fail_as_damaged("field ", number_, " should have ", size, " bytes, but ", rest_.size(), " are left");
  }
  payload_ = rest_.substr(0, size);
  rest_.remove_prefix(size);
}

void Field::expect(Wire wire) const {
  if (wire_ == wire) return;
  fail_as_damaged("field ", number_, " has the wire type ", static_cast<int>(wire_), "; expected ",
                  static_cast<int>(wire));
}

int64_t Field::integer() const {
  expect(Wire::kVarint);
  return static_cast<int64_t>(varint_);
}

float Field::real() const {
  expect(Wire::kFixed32);
  float value = 0;
  std::memcpy(&value, payload_.data(), sizeof value);
  return value;
}

std::string_view Field::bytes() const {
  expect(Wire::kBytes);
  return payload_;
}

void Field::append_integers(std::vector<int64_t>& values) const {
  if (wire_ != Wire::kBytes) {
    values.push_back(integer());
    return;
  }
  for (std::string_view rest = payload_; !rest.empty();)
    values.push_back(static_cast<int64_t>(take_varint(rest)));
}

std::string_view Field::fixed_width(size_t width) const {
  if (wire_ != Wire::kBytes) expect(width == 4 ? Wire::kFixed32 : Wire::kFixed64);
  if (payload_.size() % width != 0) fail_as_damaged("field ", number_, " ends within a number");
  return payload_;
}

std::string_view bytes_of_field(std::string_view message, uint64_t number) {
  std::string_view found;
  for (Field field(message); field.next();) {
    if (field.number() == number) found = field.bytes();
  }
  return found;
}

}  // namespace weft::onnx
