#include "ops/core/symbolic/value_type.h"

namespace weft {

ValueType ValueType::of(const Tensor& tensor) {
  if (tensor.kind() == ValueKind::kSequence) return sequence(tensor.dtype());
  if (tensor.kind() == ValueKind::kTensor) return {tensor.dtype(), to_dims(tensor.shape())};
  ValueType type(tensor.dtype());
  type.optional = true;
  return type;
}

ValueType ValueType::sequence(DType dtype) {
  ValueType type(dtype);
  type.kind = ValueKind::kSequence;
  return type;
}

void append_text(std::string& text, const ValueType& type) {
  if (type.optional) text += "optional ";
  if (type.kind == ValueKind::kSequence) {
    text += str("sequence of ", type.dtype);
  } else {
    text += str(type.dtype, type.ranked ? str(type.dims) : "[...]");
  }
}

}  // namespace weft
