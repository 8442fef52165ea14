#include <array>
#include <cmath>
#include <numbers>

#include "ops/core/op.h"

namespace weft {
namespace {

struct CosineSum {
  std::string_view kind;
  std::array<double, 5> coefficients;
};

constexpr std::array<CosineSum, 6> kWindows = {{
    {"hann", {0.5, 0.5}},
    {"hamming", {0.54, 0.46}},
    {"blackman", {0.42, 0.5, 0.08}},
    {"blackmanHarris", {0.35875, 0.48829, 0.14128, 0.01168}},
    {"flatTop", {0.21557895, 0.41663158, 0.277263158, 0.083578947, 0.006947368}},
    {"rectangular", {1}},
}};

std::span<const double> coefficients_of(const Attributes& attrs) {
  if (attrs.has("coefficients")) return attrs.get_floats("coefficients");
  const CosineSum* window = kWindows.data();
  while (window->kind != attrs.get_string("kind")) ++window;
  return window->coefficients;
}

template <class T>
void fill_window(KernelContext& c) {
  const int64_t length = c.output().size();
  const int64_t period = c.attrs().get_bool("periodic") ? length : length - 1;
  T* y = c.output().data<T>();
  // As in SciPy, a named window of one sample lets it through.
  if (period == 0 || (length == 1 && !c.attrs().has("coefficients"))) {
    y[0] = T(1);
    return;
  }
  const auto coefficients = coefficients_of(c.attrs());
  for (int64_t i = 0; i < length; ++i) {
    const double phase = std::numbers::pi * (2 * static_cast<double>(i) / static_cast<double>(period) - 1);
    double sum = 0;
    for (size_t k = 0; k < coefficients.size(); ++k)
      sum += coefficients[k] * std::cos(static_cast<double>(k) * phase);
    y[i] = T(static_cast<Widened<T>>(sum));
  }
}

BUILD_SINGLE_TEMPLATE(template void fill_window, (KernelContext&), WEFT_FLOAT_TYPES);

}  // namespace

WEFT_DECLARE_OP(window) {
  op.doc(
        "A window of `length` samples: `periodic` for spectra, or else symmetric. In place of a `kind`, "
        "`coefficients` a gives the sum of (-1)^k·a[k]·cos(2πk·i / period).")
      .types(kT, kFloatTypes)
      .output("window", from_attr("dtype", kT))
      .required_attr("length", AttrType::kInt)
      .choice_attr("kind", {"hann", "hamming", "blackman", "blackmanHarris", "flatTop", "rectangular"})
      .optional_attr("coefficients", AttrType::kFloats)
      .attr("periodic", true)
      .attr("dtype", DType::kFloat32)
      .shape([](ShapeContext& c) {
        const std::vector<Dim> length = c.symbolic_ints("length");
        require(length.size() == 1, "attribute 'length' has ", length.size(), " values; expected one");
        return Dims{length[0]};
      })
      .cpu([](KernelContext& c) {
        BUILD_SINGLE_SELECTOR(c.output().dtype(), fill_window, (c), WEFT_FLOAT_TYPES);
      });
}

}  // namespace weft
