// Reading the elements of a tensor of any dtype, for people and for comparisons.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ops/core/tensor/tensor.h"

namespace weft::cli {

/// Floats of every width, and complex numbers.
bool is_inexact(DType dtype);

/// A dense tensor whose dtype has arithmetic: float8 and those narrower than a byte become float32.
Tensor readable(const Tensor& tensor);

/// The elements of a readable() tensor from position `first`, a few thousand at most.
std::vector<Complex128> elements_from(const Tensor& tensor, int64_t first);

/// One element of a readable() tensor.
std::string element_text(const Tensor& tensor, int64_t position, int digits);
/// "[0, 2]", the indices of a row-major position.
std::string index_text(const Shape& shape, int64_t position);

/// The first and last few elements.
std::string preview(const Tensor& value);

}  // namespace weft::cli
