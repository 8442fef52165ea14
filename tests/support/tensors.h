// Making and comparing tensors in tests.
#pragma once

#include <gtest/gtest.h>

#include <string_view>
#include <vector>

#include "ops/core/copy.h"
#include "ops/core/evaluate.h"
#include "ops/core/function_ref.h"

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

/// Equal dtypes and shapes, and |actual - expected| <= tolerance * max(1, largest finite |expected|). NaN
/// matches NaN. Integers and bools must be equal.
::testing::AssertionResult close(const Tensor& actual, const Tensor& expected, double tolerance = 1e-5);
/// Equal dtypes, shapes and bits.
::testing::AssertionResult identical(const Tensor& actual, const Tensor& expected);

/// Whether `work` throws an Error whose message holds every one of `fragments`.
::testing::AssertionResult fails_with(FunctionRef<void()> work,
                                      const std::vector<std::string_view>& fragments);

/// A shared pool of three threads, an awkward number.
Workers* several_threads();

/// The folder of outside test data (WEFT_SHARED_DIR, else ../shared), or "" if there is none.
std::string shared_directory();

}  // namespace weft::testing

/// EXPECT_ERROR(evaluate("add", {a, b}), "do not broadcast", "[2, 3]");
#define EXPECT_ERROR(statement, ...) \
  EXPECT_TRUE(::weft::testing::fails_with([&] { (void)(statement); }, {__VA_ARGS__}))
