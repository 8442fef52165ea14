#include "graph/import/onnx/file/types.h"

#include <algorithm>
#include <array>

#include "graph/import/onnx/file/wire.h"

namespace weft::onnx {
namespace {

// Exporters write these for "any size". They do not mean that two such axes are equal.
bool is_placeholder(std::string_view name) {
  constexpr std::array<std::string_view, 12> kPlaceholders = {
      "?", "*", "_", "-1", "None", "none", "null", "unk", "unknown", "dynamic", "dyn", "any"};
  return std::find(kPlaceholders.begin(), kPlaceholders.end(), name) != kPlaceholders.end();
}

void read_dimension(std::string_view message, DeclaredType& declared) {
  Dim size = Dim::unknown();
  std::string_view name;
  for (Field field(message); field.next();) {
    if (field.number() == 1 && field.integer() >= 0) size = field.integer();
    if (field.number() == 2 && !is_placeholder(field.bytes())) name = field.bytes();
  }
  declared.type.dims.push_back(size);
  declared.dim_names.emplace_back(name);
}

DeclaredType parse_tensor_type(std::string_view message) {
  DeclaredType declared;
  for (Field field(message); field.next();) {
    if (field.number() == 1) declared.type.dtype = to_dtype(field.integer());
    if (field.number() != 2) continue;
    declared.type.ranked = true;
    for (Field dimension(field.bytes()); dimension.next();) {
      if (dimension.number() == 1) read_dimension(dimension.bytes(), declared);
    }
  }
  return declared;
}

// TypeProto's alternatives.
constexpr uint64_t kTensorType = 1;
constexpr uint64_t kSequenceType = 4;
constexpr uint64_t kMapType = 5;
constexpr uint64_t kOptionalType = 9;
constexpr uint64_t kDenotation = 6;

struct Alternative {
  uint64_t number = 0;
  std::string_view message;
};

Alternative alternative_of(std::string_view type) {
  for (Field field(type); field.next();) {
    if (field.number() != kDenotation) return {field.number(), field.bytes()};
  }
  fail(ErrorCode::kInvalidModel, "its type is not stated");
}

// Both Sequence and Optional hold their element's type and nothing else.
Alternative element_of(const Alternative& container) {
  return alternative_of(alternative_of(container.message).message);
}

}  // namespace

DType to_dtype(int64_t data_type) {
  using enum DType;
  constexpr std::array kDTypes = {
      kUndefined, kFloat32,    kUInt8,      kInt8,         kUInt16,         kInt16,      kInt32,
      kInt64,     kString,     kBool,       kFloat16,      kFloat64,        kUInt32,     kUInt64,
      kComplex64, kComplex128, kBFloat16,   kFloat8E4M3FN, kFloat8E4M3FNUZ, kFloat8E5M2, kFloat8E5M2FNUZ,
      kUInt4,     kInt4,       kFloat4E2M1, kFloat8E8M0,   kUInt2,          kInt2};
  require(data_type > 0, ErrorCode::kInvalidModel, "expected an ONNX data type, got ", data_type);
  require(data_type < std::ssize(kDTypes), ErrorCode::kUnsupported, "the ONNX data type ", data_type,
          " is not supported");
  return kDTypes[data_type];
}

std::optional<DType> parse_map_values(std::string_view message) {
  constexpr uint64_t kValueType = 2;
  const Alternative type = alternative_of(message);
  for (Field field(type.number == kMapType ? type.message : ""); field.next();) {
    if (field.number() == kValueType) return parse_type(field.bytes()).type.dtype;
  }
  return std::nullopt;
}

std::optional<Annotations::StatedShape> parse_stated_shape(std::string_view message) {
  std::optional<Annotations::StatedShape> stated;
  for (Field field(bytes_of_field(message, kTensorType)); field.next();) {
    if (field.number() != 2) continue;
    stated.emplace();
    for (Field dimension(field.bytes()); dimension.next();) {
      if (dimension.number() != 1) continue;
      if (stated->sizes.size() == kMaxRank) return std::nullopt;
      int64_t size = -1;
      for (Field part(dimension.bytes()); part.next();) {
        if (part.number() == 1) size = std::max<int64_t>(part.integer(), -1);
      }
      stated->sizes.push_back(size);
      stated->names.emplace_back(bytes_of_field(dimension.bytes(), 2));
    }
  }
  return stated;
}

DeclaredType parse_type(std::string_view message) {
  Alternative type = alternative_of(message);
  const bool optional = type.number == kOptionalType;
  if (optional) type = element_of(type);
  const bool sequence = type.number == kSequenceType;
  if (sequence) type = element_of(type);
  require(type.number == kTensorType, ErrorCode::kUnsupported,
          "sparse tensors, nested sequences, and maps that no DictVectorizer reads are not supported; "
          "expected a tensor, a sequence of tensors, or an optional of either");
  DeclaredType declared = parse_tensor_type(type.message);
  require(declared.type.dtype != DType::kUndefined, ErrorCode::kInvalidModel, "its dtype is not stated");
  if (sequence) declared = {ValueType::sequence(declared.type.dtype), {}};
  declared.type.optional = optional;
  return declared;
}

}  // namespace weft::onnx
