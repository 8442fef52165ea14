#include "stand_in/types.h"

#include "stand_in/table.h"

namespace weft::ort {
namespace {

// By ONNXTensorElementDataType, whose last three are in another order than those of ONNX's files.
constexpr auto kDTypes = std::to_array<weft_dtype>({0,
                                                    WEFT_FLOAT32,
                                                    WEFT_UINT8,
                                                    WEFT_INT8,
                                                    WEFT_UINT16,
                                                    WEFT_INT16,
                                                    WEFT_INT32,
                                                    WEFT_INT64,
                                                    WEFT_STRING,
                                                    WEFT_BOOL,
                                                    WEFT_FLOAT16,
                                                    WEFT_FLOAT64,
                                                    WEFT_UINT32,
                                                    WEFT_UINT64,
                                                    WEFT_COMPLEX64,
                                                    WEFT_COMPLEX128,
                                                    WEFT_BFLOAT16,
                                                    WEFT_FLOAT8_E4M3FN,
                                                    WEFT_FLOAT8_E4M3FNUZ,
                                                    WEFT_FLOAT8_E5M2,
                                                    WEFT_FLOAT8_E5M2FNUZ,
                                                    WEFT_UINT4,
                                                    WEFT_INT4,
                                                    WEFT_FLOAT4_E2M1FN,
                                                    WEFT_UINT2,
                                                    WEFT_INT2,
                                                    WEFT_FLOAT8_E8M0FNU});

template <Kind kKind>
constexpr auto kCast = [](const Type& type, const Type*& out) { out = type.kind == kKind ? &type : nullptr; };

}  // namespace

weft_dtype to_dtype(int32_t element_type) {
  require(element_type > 0 && element_type < std::ssize(kDTypes), "the element type is not one of ONNX's");
  return kDTypes[element_type];
}

int32_t to_element_type(weft_dtype dtype) {
  return static_cast<int32_t>(std::ranges::find(kDTypes, dtype) - kDTypes.begin());
}

int64_t element_count(const std::vector<int64_t>& shape) {
  int64_t count = 1;
  for (const int64_t size : shape) {
    if (size < 0) return -1;
    require(!__builtin_mul_overflow(count, size, &count) && count < INT64_MAX / 256,
            "the shape has too many elements");
  }
  return count;
}

void add_type_entries(Table& table) {
  table.add("GetOnnxTypeFromTypeInfo", [](const Type& type, Kind& out) { out = type.kind; });
  table.add("CastTypeInfoToTensorInfo", kCast<Kind::kTensor>);
  table.add("CastTypeInfoToSequenceTypeInfo", kCast<Kind::kSequence>);
  table.add("CastTypeInfoToMapTypeInfo", kCast<Kind::kMap>);
  table.add("CastTypeInfoToOptionalTypeInfo", kCast<Kind::kOptional>);
  table.add("GetDenotationFromTypeInfo", [](const Type& /*type*/, const char*& text, size_t& length) {
    text = "";
    length = 0;
  });
  const auto element = [](const Type& type, Type*& out) { out = new Type(*non_null(type.element.get())); };
  table.add("GetSequenceElementType", element);
  table.add("GetMapValueType", element);
  table.add("GetOptionalContainedTypeInfo", element);
  const auto element_type = [](const Type& type, int32_t& out) { out = to_element_type(type.dtype); };
  table.add("GetMapKeyType", element_type);
  table.add("GetTensorElementType", element_type);

  table.add("CreateTensorTypeAndShapeInfo", [](Type*& out) { out = new Type; });
  table.add("SetTensorElementType", [](Type& type, int32_t given) { type.dtype = to_dtype(given); });
  table.add("SetDimensions",
            [](Type& type, const int64_t* sizes, size_t rank) { type.shape.assign(sizes, sizes + rank); });
  table.add("SetSymbolicDimensions",
            [](Type& type, const char** names, size_t rank) { type.dim_names.assign(names, names + rank); });
  table.add("GetDimensionsCount", [](const Type& type, size_t& out) { out = type.shape.size(); });
  table.add("GetDimensions", [](const Type& type, int64_t* out, size_t count) {
    std::copy_n(type.shape.begin(), std::min(count, type.shape.size()), out);
  });
  table.add("GetSymbolicDimensions", [](const Type& type, const char** out, size_t count) {
    for (size_t i = 0; i < std::min(count, type.shape.size()); ++i)
      out[i] = i < type.dim_names.size() ? type.dim_names[i].c_str() : "";
  });
  table.add("GetTensorShapeElementCount",
            [](const Type& type, size_t& out) { out = element_count(type.shape); });
  table.add_plain("TensorTypeAndShape_HasShape", [](const Type* type) { return type->ranked; });
  table.add_release<Type>("ReleaseTypeInfo");
  table.add_release<Type>("ReleaseTensorTypeAndShapeInfo");
  table.add_release<Type>("ReleaseSequenceTypeInfo");
  table.add_release<Type>("ReleaseMapTypeInfo");
}

}  // namespace weft::ort
