#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ops/core/symbolic/dim.h"
#include "ops/core/tensor/tensor.h"

namespace weft {

/// What is known of a value before it is computed. The dtype always is.
struct ValueType {
  ValueType() = default;
  /// A tensor of unknown rank.
  explicit ValueType(DType element_type) : dtype(element_type) {}
  ValueType(DType element_type, const Dims& sizes) : dtype(element_type), ranked(true), dims(sizes) {}
  static ValueType of(const Tensor& tensor);
  static ValueType sequence(DType dtype);

  /// Whether this is certainly a tensor.
  bool plain() const { return kind == ValueKind::kTensor && !optional; }
  bool static_shape() const { return ranked && all_known(dims); }
  /// These two throw NotYetKnown unless ranked.
  const Dims& shape() const {
    if (!ranked) throw NotYetKnown();
    return dims;
  }
  int rank() const { return shape().size(); }

  DType dtype = DType::kUndefined;
  ValueKind kind = ValueKind::kTensor;  ///< kTensor or kSequence.
  bool optional = false;                ///< Whether it may be kNothing instead.
  bool ranked = false;
  Dims dims;
  /// The elements of a short integer or bool tensor, where inference can follow them: shape arithmetic.
  std::optional<std::vector<Dim>> elements;
};

/// As "float32[?, 3]", "float32[...]" or "optional sequence of int64".
void append_text(std::string& text, const ValueType& type);

}  // namespace weft
