// Real and complex tensors alike as complex doubles, in which the naive references compute.
#pragma once

#include <vector>

#include "ops/core/copy.h"
#include "ops/core/tensor/type_lists.h"

namespace weft::testing {

using Complexes = std::vector<Complex128>;

inline Complexes to_complexes(const Tensor& tensor) {
  const bool complex = kComplexTypes.contains(tensor.dtype());
  const Tensor dense = densified(tensor);
  const auto parts =
      to_floats({real_dtype(dense.dtype()), {dense.size() * (complex ? 2 : 1)}, dense.bytes()});
  Complexes values(dense.size());
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = complex ? Complex128{parts[2 * i], parts[2 * i + 1]} : Complex128{parts[i]};
  }
  return values;
}

/// A real dtype keeps the real parts.
inline Tensor from_complexes(DType dtype, const Shape& shape, const Complexes& values) {
  std::vector<double> parts;
  for (const Complex128 value : values) {
    parts.push_back(value.re);
    if (kComplexTypes.contains(dtype)) parts.push_back(value.im);
  }
  const Tensor flat = from_floats(real_dtype(dtype), {static_cast<int64_t>(parts.size())}, parts);
  return Tensor::copy_of(dtype, shape, flat.bytes());
}

/// What rounding allows a short computation in this dtype, for `close`.
inline double tolerance_of(DType dtype) { return real_dtype(dtype) == DType::kFloat64 ? 1e-12 : 1e-5; }

}  // namespace weft::testing
