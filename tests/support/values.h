// Making tensors for tests. This file and its source need no test framework.
#pragma once

#include <cstdint>

#include "ops/core/attribute.h"
#include "ops/core/copy.h"

namespace weft::testing {

/// A seeded source of numbers that is the same on every platform.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  uint64_t bits();
  /// In [low, high].
  int64_t integer(int64_t low, int64_t high);
  /// In [low, high).
  double real(double low, double high);
  /// Elements between `low` and `high`; for integer dtypes both ends included, and cut to what the dtype
  /// holds.
  Tensor tensor(DType dtype, const Shape& shape, double low = -1, double high = 1);
  Tensor floats(const Shape& shape, double low = -1, double high = 1) {
    return tensor(DType::kFloat32, shape, low, high);
  }

 private:
  uint64_t state_;
};

inline Tensor f32(const Shape& shape, const Floats& values) {
  return from_floats(DType::kFloat32, shape, values);
}
inline Tensor f64(const Shape& shape, const Floats& values) {
  return from_floats(DType::kFloat64, shape, values);
}
inline Tensor i32(const Shape& shape, const Floats& values) {
  return from_floats(DType::kInt32, shape, values);
}
inline Tensor i64(const Shape& shape, const Ints& values) { return Tensor::vector(values).reshaped(shape); }
inline Tensor bools(const Shape& shape, const Floats& values) {
  return from_floats(DType::kBool, shape, values);
}
/// 0, 1, 2, ... in row-major order.
Tensor iota(const Shape& shape, DType dtype = DType::kFloat32);

/// The same values, laid out with shuffled axes, gaps and negative strides.
Tensor scrambled(const Tensor& tensor, Random& random);

}  // namespace weft::testing
