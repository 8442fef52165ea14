#include "tools/cli/reports/difference.h"

#include <algorithm>
#include <cmath>

#include "ops/core/strings.h"
#include "ops/core/tensor/type_lists.h"
#include "tools/cli/console.h"
#include "tools/cli/reports/elements.h"

namespace weft::cli {
namespace {

constexpr int kDigits = 9;

double magnitude(Complex128 number) {
  return number.im == 0 ? std::abs(number.re) : std::hypot(number.re, number.im);
}

double error_of(double actual, double expected) {
  if (actual == expected || (std::isnan(actual) && std::isnan(expected))) return 0;
  return std::isfinite(actual) && std::isfinite(expected) ? actual - expected : HUGE_VAL;
}

double finite_magnitude(Complex128 number) {
  return std::isfinite(magnitude(number)) ? magnitude(number) : 0;
}

double largest_magnitude(const Tensor& tensor) {
  double largest = 0;
  for (int64_t position = 0; position < tensor.size();) {
    for (const Complex128 number : elements_from(tensor, position)) {
      largest = std::max(largest, finite_magnitude(number));
      ++position;
    }
  }
  return largest;
}

struct Bound {
  double relative = 0;
  double absolute = 0;
};

Bound bound_for(DType dtype, const Tolerance& tolerance, double largest) {
  if (!(kFloatTypes | kComplexTypes).contains(dtype)) return {};
  const bool half = kHalfTypes.contains(dtype);
  return {tolerance.relative.value_or(half ? 1e-2 : 1e-3),
          tolerance.absolute.value_or((half ? 1e-3 : 1e-5) * std::clamp(largest, 1.0, 1000.0))};
}

Difference compare_elements(const Tensor& actual, const Tensor& expected, DType dtype,
                            const Tolerance& tolerance) {
  Difference difference{.largest_value = largest_magnitude(expected)};
  const Bound bound = bound_for(dtype, tolerance, difference.largest_value);
  // A double cannot tell all of these apart.
  const bool wide_integers = dtype == DType::kInt64 || dtype == DType::kUInt64;
  int64_t wrong = 0;
  int64_t worst = 0;
  double worst_error = -1;
  for (int64_t position = 0; position < actual.size();) {
    const std::vector<Complex128> got = elements_from(actual, position);
    const std::vector<Complex128> wanted = elements_from(expected, position);
    for (size_t i = 0; i < got.size(); ++i, ++position) {
      const double error = magnitude({error_of(got[i].re, wanted[i].re), error_of(got[i].im, wanted[i].im)});
      difference.largest_error = std::max(difference.largest_error, error);
      const bool right = wide_integers
                             ? actual.data<int64_t>()[position] == expected.data<int64_t>()[position]
                             : error <= bound.absolute + bound.relative * finite_magnitude(wanted[i]);
      if (right) continue;
      ++wrong;
      if (error > worst_error) worst = position;
      worst_error = std::max(worst_error, error);
    }
  }
  if (wrong == 0) return difference;
  difference.complaint =
      str("differs in ", wrong, " of ", counted(actual.size(), "element"), "; the worst, at ",
          index_text(actual.shape(), worst), ", is ", element_text(actual, worst, kDigits), ", expected ",
          element_text(expected, worst, kDigits));
  return difference;
}

Difference compare_strings(const Tensor& actual, const Tensor& expected) {
  const std::vector<std::string_view> got = to_strings(actual);
  const std::vector<std::string_view> wanted = to_strings(expected);
  const auto [wrong, right] = std::ranges::mismatch(got, wanted);
  if (wrong == got.end()) return {};
  return {str("differs at ", index_text(actual.shape(), wrong - got.begin()), ", which is ", quote(*wrong),
              ", expected ", quote(*right))};
}

Difference compare_items(std::span<const Tensor> actual, std::span<const Tensor> expected,
                         const Tolerance& tolerance) {
  Difference all;
  for (size_t i = 0; i < actual.size() && !all.matters(); ++i) {
    const Difference item = find_difference(actual[i], expected[i], tolerance);
    all = {item.matters() ? str("item ", i, ' ', item.complaint) : "",
           std::max(all.largest_error, item.largest_error), std::max(all.largest_value, item.largest_value)};
  }
  return all;
}

}  // namespace

void Tolerance::declare(Flags& flags) {
  flags.number("--rtol R", relative, "Relative tolerance of floats (1e-3; 16-bit floats 1e-2)");
  flags.number("--atol A", absolute, "Absolute tolerance (1e-5 of the largest value; 16-bit floats 1e-3)");
}

Difference find_difference(const Tensor& actual, const Tensor& expected, const Tolerance& tolerance) {
  if (actual.kind() == ValueKind::kNothing && expected.kind() == ValueKind::kNothing) return {};
  const bool sequences = actual.kind() == ValueKind::kSequence && expected.kind() == ValueKind::kSequence;
  if (actual.kind() != expected.kind() || actual.dtype() != expected.dtype() ||
      actual.shape() != expected.shape() || (sequences && actual.items().size() != expected.items().size())) {
    return {str("is ", actual, ", expected ", expected)};
  }
  if (sequences) return compare_items(actual.items(), expected.items(), tolerance);
  if (actual.dtype() == DType::kString) return compare_strings(actual, expected);
  return compare_elements(readable(actual), readable(expected), actual.dtype(), tolerance);
}

}  // namespace weft::cli
