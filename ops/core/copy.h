// Copying and reading host tensors of any layout.
#pragma once

#include <cstdint>
#include <vector>

#include "ops/core/tensor/tensor.h"

namespace weft {

/// Copies between tensors of one shape and element size that do not overlap. Never allocates.
void copy_elements(const Tensor& from, const Tensor& to);

/// A dense copy.
Tensor clone(const Tensor& tensor);
/// The tensor itself if it is dense, else a dense copy.
Tensor densified(const Tensor& tensor);
/// The tensor itself if it keeps its elements alive, else a dense copy.
Tensor owned(const Tensor& tensor);

/// The elements in row-major order, converted. For small tensors of bool, integers or floats.
std::vector<int64_t> to_ints(const Tensor& tensor);
std::vector<double> to_floats(const Tensor& tensor);

/// A tensor of any dtype in WEFT_ALL_TYPES, from row-major values that it can represent.
Tensor from_floats(DType dtype, const Shape& shape, const std::vector<double>& values);

}  // namespace weft
