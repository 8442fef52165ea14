#include "tests/support/values.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "ops/core/tensor/type_lists.h"

namespace weft::testing {

uint64_t Random::bits() {
  uint64_t mixed = state_ += 0x9e3779b97f4a7c15ULL;
  mixed = (mixed ^ mixed >> 30U) * 0xbf58476d1ce4e5b9ULL;
  mixed = (mixed ^ mixed >> 27U) * 0x94d049bb133111ebULL;
  return mixed ^ mixed >> 31U;
}

int64_t Random::integer(int64_t low, int64_t high) {
  return low + static_cast<int64_t>(bits() % static_cast<uint64_t>(high - low + 1));
}

double Random::real(double low, double high) {
  return low + (high - low) * static_cast<double>(bits() >> 11U) * 0x1p-53;
}

Tensor Random::tensor(DType dtype, const Shape& shape, double low, double high) {
  const bool whole = dtype == DType::kBool || kIntegerTypes.contains(dtype);
  if (whole) {
    const bool is_signed = kSignedTypes.contains(dtype);
    const int value_bits =
        dtype == DType::kBool ? 1 : std::min(element_bits(dtype), 53) - (is_signed ? 1 : 0);
    low = std::max(low, is_signed ? -std::ldexp(1, value_bits) : 0);
    high = std::min(high, std::ldexp(1, value_bits) - 1);
  }
  Floats values(element_count(shape) * (kComplexTypes.contains(dtype) ? 2 : 1));
  for (double& value : values)
    value = whole ? std::floor(real(std::ceil(low), std::floor(high) + 1)) : real(low, high);
  const Tensor parts = from_floats(real_dtype(dtype), {static_cast<int64_t>(values.size())}, values);
  return {dtype, shape, parts.bytes(), parts.owner()};
}

Tensor iota(const Shape& shape, DType dtype) {
  Floats values(element_count(shape));
  std::iota(values.begin(), values.end(), 0);
  return from_floats(dtype, shape, values);
}

Tensor scrambled(const Tensor& tensor, Random& random) {
  if (tensor.kind() != ValueKind::kTensor || element_size(tensor.dtype()) == 0 || tensor.size() == 0)
    return tensor;
  Shape order;
  for (int axis = 0; axis < tensor.rank(); ++axis)
    order.insert(static_cast<int>(random.integer(0, axis)), axis);
  Strides strides = tensor.strides();
  int64_t extent = random.integer(1, 2);
  int64_t offset = 1;
  for (const int64_t axis : order) {
    const int64_t size = tensor.shape()[axis];
    const bool flipped = random.integer(0, 2) == 0;
    strides[axis] = flipped ? -extent : extent;
    offset += flipped ? (size - 1) * extent : 0;
    extent *= size + random.integer(0, 1);
  }
  Tensor result = Tensor::zeros(tensor.dtype(), {extent + 1}).view(tensor.shape(), strides, offset);
  copy_elements(tensor, result);
  return result;
}

}  // namespace weft::testing
