#include "ops/core/copy.h"

#include <cmath>
#include <limits>

#include "ops/core/loops/strided.h"
#include "ops/core/tensor/type_lists.h"

namespace weft {
namespace {

template <class T>
void read_ints(const Tensor& tensor, std::vector<int64_t>& values) {
  for (const T element : std::span(tensor.data<T>(), tensor.size())) {
    if constexpr (!std::is_integral_v<T>) {
      require(element >= -0x1p63 && element < 0x1p63, "expected a 64-bit integer, got ", double{element});
    }
    values.push_back(static_cast<int64_t>(element));
  }
}

template <class T>
void read_floats(const Tensor& tensor, std::vector<double>& values) {
  for (const T element : std::span(tensor.data<T>(), tensor.size()))
    values.push_back(static_cast<double>(element));
}

// Numbers come from files, so one that an integer cannot hold stops at the end of its range.
template <class T>
T nearest_element(double value) {
  if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool>) {
    using Range = std::numeric_limits<T>;
    if (std::isnan(value)) return 0;
    if (value <= static_cast<double>(Range::min())) return Range::min();
    if (value >= static_cast<double>(Range::max())) return Range::max();
  }
  return static_cast<T>(static_cast<Widened<RealOf<T>>>(value));
}

template <class T>
void write_floats(const std::vector<double>& values, const Tensor& tensor) {
  T* element = tensor.data<T>();
  for (const double value : values) *element++ = nearest_element<T>(value);
}

#define WEFT_READABLE_TYPES(X, ...) X(bool, __VA_ARGS__) WEFT_ORDERED_TYPES(X, __VA_ARGS__)

}  // namespace

void copy_elements(const Tensor& from, const Tensor& to) {
  Workers caller;
  copy_elements(from, to, caller);
}

Tensor clone(const Tensor& tensor) {
  if (tensor.kind() != ValueKind::kTensor) return tensor;
  Tensor copy = Tensor::allocate(tensor.dtype(), tensor.shape());
  copy_elements(tensor, copy);
  return copy;
}

Tensor densified(const Tensor& tensor) { return tensor.dense() ? tensor : clone(tensor); }

Tensor owned(const Tensor& tensor) { return tensor.owner() || !tensor.defined() ? tensor : clone(tensor); }

std::vector<int64_t> to_ints(const Tensor& tensor) {
  std::vector<int64_t> values;
  BUILD_SINGLE_SELECTOR(tensor.dtype(), read_ints, (densified(tensor), values), WEFT_READABLE_TYPES);
  return values;
}

std::vector<double> to_floats(const Tensor& tensor) {
  std::vector<double> values;
  BUILD_SINGLE_SELECTOR(tensor.dtype(), read_floats, (densified(tensor), values), WEFT_READABLE_TYPES);
  return values;
}

Tensor from_floats(DType dtype, const Shape& shape, const std::vector<double>& values) {
  Tensor tensor = Tensor::allocate(dtype, shape);
  require(tensor.size() == static_cast<int64_t>(values.size()), values.size(), " values do not fill ",
          tensor);
  BUILD_SINGLE_SELECTOR(dtype, write_floats, (values, tensor), WEFT_ALL_TYPES);
  return tensor;
}

}  // namespace weft
