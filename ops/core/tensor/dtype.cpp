#include "ops/core/tensor/dtype.h"

#include <array>

#include "base/checked.h"

namespace weft {
namespace {

struct Description {
  std::string_view name;
  int bits;
};

constexpr std::array<Description, kDTypeCount> kDescriptions = {{
    {"undefined", 0},      {"bool", 8},
    {"int8", 8},           {"int16", 16},
    {"int32", 32},         {"int64", 64},
    {"uint8", 8},          {"uint16", 16},
    {"uint32", 32},        {"uint64", 64},
    {"float16", 16},       {"bfloat16", 16},
    {"float32", 32},       {"float64", 64},
    {"complex64", 64},     {"complex128", 128},
    {"float8_e4m3fn", 8},  {"float8_e4m3fnuz", 8},
    {"float8_e5m2", 8},    {"float8_e5m2fnuz", 8},
    {"float8_e8m0fnu", 8}, {"float4_e2m1fn", 4},
    {"int4", 4},           {"uint4", 4},
    {"int2", 2},           {"uint2", 2},
    {"string", 64},
}};

}  // namespace

std::string_view dtype_name(DType dtype) { return kDescriptions[static_cast<size_t>(dtype)].name; }

int element_bits(DType dtype) { return kDescriptions[static_cast<size_t>(dtype)].bits; }

DType parse_dtype(std::string_view name) {
  std::array<std::string_view, kDTypeCount - 1> names;
  for (size_t i = 1; i < kDescriptions.size(); ++i) {
    if (kDescriptions[i].name == name) return static_cast<DType>(i);
    names[i - 1] = kDescriptions[i].name;
  }
  // C, NumPy and PyTorch disagree on these.
  const bool lacks_width = name == "float" || name == "int" || name == "uint" || name == "complex";
  fail("unknown dtype ", quote(name), lacks_width ? ", which has no width" : suggestion(name, names),
       "; expected a NumPy name such as 'float32'");
}

int64_t byte_size(DType dtype, int64_t count) {
  const int bits = element_bits(dtype);
  return bits % 8 == 0 ? checked_mul(count, bits / 8) : ceil_div(count, 8 / bits);
}

DType storage_dtype(DType dtype) {
  switch (element_bits(dtype)) {
    case 8: return DType::kUInt8;
    case 16: return DType::kUInt16;
    case 32: return DType::kUInt32;
    case 64: return DType::kUInt64;
    default: return dtype;
  }
}

DType real_dtype(DType dtype) {
  return dtype == DType::kComplex64 ? DType::kFloat32 : dtype == DType::kComplex128 ? DType::kFloat64 : dtype;
}

DType complex_dtype(DType dtype) {
  return real_dtype(dtype) == DType::kFloat64 ? DType::kComplex128 : DType::kComplex64;
}

void append_text(std::string& text, DType dtype) { text += dtype_name(dtype); }

void append_text(std::string& text, TypeSet types) {
  std::string_view separator;
  for (int i = 0; i < kDTypeCount; ++i) {
    if (!types.contains(static_cast<DType>(i))) continue;
    text += str(separator, static_cast<DType>(i));
    separator = ", ";
  }
}

}  // namespace weft
