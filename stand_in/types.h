#pragma once

#include <memory>
#include <string>
#include <vector>

#include "weft/weft.h"

namespace weft::ort {

/// ONNXType.
enum class Kind : int32_t {
  kTensor = 1,
  kSequence = 2,
  kMap = 3,
  kOptional = 6
};  // NOLINT(performance-enum-size): the ABI's

/// From and to ONNXTensorElementDataType.
weft_dtype to_dtype(int32_t element_type);
int32_t to_element_type(weft_dtype dtype);

/// OrtTypeInfo, and each of the more particular types that it can be cast to.
struct Type {
  static Type holding(Kind kind, Type element, weft_dtype keys = 0) {
    return {.kind = kind, .dtype = keys, .element = std::make_shared<const Type>(std::move(element))};
  }

  Kind kind = Kind::kTensor;
  weft_dtype dtype = 0;  ///< Of a tensor's elements, or a map's keys.
  bool ranked = true;
  std::vector<int64_t> shape;
  std::vector<std::string> dim_names;
  std::shared_ptr<const Type> element;
};

/// -1 if a size is negative. Fails on overflow.
int64_t element_count(const std::vector<int64_t>& shape);

}  // namespace weft::ort
