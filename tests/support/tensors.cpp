#include "tests/support/tensors.h"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>

#include "ops/core/tensor/type_lists.h"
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

AssertionResult close(const Tensor& actual, const Tensor& expected, double tolerance, double terms) {
  if (expected.kind() != ValueKind::kTensor || !(kFloatTypes | kComplexTypes).contains(expected.dtype())) {
    return identical(actual, expected);
  }
  if (AssertionResult result = same_type(actual, expected); !result) return result;
  const Floats got = to_floats(parts_of(actual));
  const Floats wanted = to_floats(parts_of(expected));
  double largest = terms;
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
