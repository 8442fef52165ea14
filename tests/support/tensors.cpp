#include "tests/support/tensors.h"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <numeric>

#include "ops/core/type_lists.h"
#include "runtime/device/thread_pool.h"

namespace weft::testing {
namespace {

using ::testing::AssertionFailure;
using ::testing::AssertionResult;
using ::testing::AssertionSuccess;

// A complex tensor as its parts, in one vector.
Tensor parts_of(const Tensor& tensor) {
  const Tensor dense = densified(tensor);
  const int64_t parts = kComplexTypes.contains(dense.dtype()) ? 2 : 1;
  return {real_dtype(dense.dtype()), {dense.size() * parts}, dense.bytes(), dense.owner()};
}

AssertionResult same_type(const Tensor& actual, const Tensor& expected) {
  if (str(actual) == str(expected)) return AssertionSuccess();
  return AssertionFailure() << str("got ", actual, ", expected ", expected);
}

}  // namespace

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

AssertionResult close(const Tensor& actual, const Tensor& expected, double tolerance) {
  if (expected.kind() != ValueKind::kTensor || !(kFloatTypes | kComplexTypes).contains(expected.dtype())) {
    return identical(actual, expected);
  }
  if (AssertionResult result = same_type(actual, expected); !result) return result;
  const Floats got = to_floats(parts_of(actual));
  const Floats wanted = to_floats(parts_of(expected));
  double largest = 1;
  for (const double value : wanted)
    largest = std::isfinite(value) ? std::max(largest, std::abs(value)) : largest;
  for (size_t i = 0; i < got.size(); ++i) {
    if (got[i] == wanted[i] || (std::isnan(got[i]) && std::isnan(wanted[i]))) continue;
    if (std::abs(got[i] - wanted[i]) <= tolerance * largest) continue;
    return AssertionFailure() << str("element ", i, " of ", actual, " is ", got[i], ", expected ", wanted[i]);
  }
  return AssertionSuccess();
}

AssertionResult identical(const Tensor& actual, const Tensor& expected) {
  if (AssertionResult result = same_type(actual, expected); !result) return result;
  if (expected.kind() == ValueKind::kSequence) {
    for (size_t i = 0; i < expected.items().size(); ++i) {
      if (AssertionResult result = identical(actual.items()[i], expected.items()[i]); !result)
        return result << " in item " << i;
    }
  }
  const Tensor got = densified(actual);
  const Tensor wanted = densified(expected);
  const int64_t byte =
      std::mismatch(got.bytes(), got.bytes() + got.byte_size(), wanted.bytes()).first - got.bytes();
  if (byte == got.byte_size()) return AssertionSuccess();
  if (!kAllTypes.contains(got.dtype()))
    return AssertionFailure() << str("byte ", byte, " of ", got, " differs");
  const int64_t i = byte / element_size(real_dtype(got.dtype()));
  return AssertionFailure() << str("element ", i, " of ", got, " is ", to_floats(parts_of(got))[i],
                                   ", expected ", to_floats(parts_of(wanted))[i]);
}

AssertionResult fails_with(FunctionRef<void()> work, const std::vector<std::string_view>& fragments) {
  try {
    work();
  } catch (const Error& error) {
    for (const std::string_view fragment : fragments) {
      if (std::string_view(error.what()).find(fragment) != std::string_view::npos) continue;
      return AssertionFailure() << str("the error \"", error.what(), "\" lacks \"", fragment, '"');
    }
    return AssertionSuccess();
  }
  return AssertionFailure() << "there was no error";
}

Workers* several_threads() {
  static ThreadPool pool(3);
  return &pool;
}

std::string shared_directory() {
  const char* chosen = std::getenv("WEFT_SHARED_DIR");  // NOLINT(concurrency-mt-unsafe): never written
  const std::string directory = chosen != nullptr ? chosen : "../shared";
  return access((directory + "/data").c_str(), R_OK) == 0 ? directory : "";
}

}  // namespace weft::testing
