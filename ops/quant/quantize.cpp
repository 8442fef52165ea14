#include "ops/simd/integer/quantize.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

#include "ops/elementwise/converter.h"
#include "ops/quant/granularity.h"
#include "ops/simd/math/elementwise.h"

namespace weft {
namespace {

Dims quantize_shape(ShapeContext& c) {
  DType& dtype = c.output().dtype;
  if (dtype == DType::kUndefined) dtype = DType::kUInt8;
  if (c.has_input(2)) {
    require(c.dtype(2) == dtype, "input 'zeroPoint' is ", c.dtype(2), "; expected ", dtype,
            ", the attribute 'dtype'");
  }
  return quantized_shape(c);
}

class Quantizer {
 public:
  explicit Quantizer(const KernelContext& c)
      : from_(c.dtype()),
        to_(c.output().dtype()),
        range_(integer_range(to_)),
        widen_(from_, DType::kFloat32),
        narrow_(DType::kFloat32, from_),
        encode_(DType::kFloat32, to_, {.saturate = c.attrs().get_bool("saturate")}) {}

  void operator()(const Run& run) const {
    const RunInput<float> scale = run.input<float>(1);
    const RunInput<float> zero_point = run.input<float>(2);
    const bool to_bytes = to_ == DType::kInt8 || to_ == DType::kUInt8;
    if (from_ == DType::kFloat32 && to_bytes && scale.step == 0 && zero_point.step == 0) {
      simd::quantize(run.input<float>().data, *scale.data, *zero_point.data, to_ == DType::kInt8,
                     run.output<uint8_t>(), run.count);
      return;
    }
    std::array<float, kLongestScaledRun> levels;
    divide(run, levels.data());
    if (range_) round_(run.count, levels.data(), RunInput<float>{levels.data()});
    if (zero_point.step != 0 || *zero_point.data != 0) {  // Adding zero would lose the sign of -0.
      add_(run.count, levels.data(), RunInput<float>{levels.data()}, zero_point);
    }
    if (range_) {
      for (float& level : std::span(levels.data(), run.count))
        level = std::min(range_->high, std::max(range_->low, level));
    }
    encode_(levels.data(), 1, run.data[0], run.count);
  }

 private:
  /// x / scale, in the precision of x.
  void divide(const Run& run, float* quotients) const {
    widen_(run.data[1], run.steps[1], quotients, run.count);
    divide_(run.count, quotients, RunInput<float>{quotients}, run.input<float>(1));
    if (from_ == DType::kFloat32) return;
    std::array<uint16_t, kLongestScaledRun> halves;
    narrow_(quotients, 1, halves.data(), run.count);
    widen_(halves.data(), 1, quotients, run.count);
  }

  DType from_;
  DType to_;
  std::optional<IntegerRange> range_;
  Converter widen_;
  Converter narrow_;
  Converter encode_;
  ElementLoop divide_ = simd::vector_loop("div");
  ElementLoop round_ = simd::vector_loop("round");
  ElementLoop add_ = simd::vector_loop("add");
};

void quantize_elements(KernelContext& c, const Quantizer& quantizer) { for_each_scaled_run(c, quantizer); }

}  // namespace

WEFT_DECLARE_OP(quantize) {
  granularity_attrs(
      op,
      "x / scale + zeroPoint in the zero point's dtype, else `dtype`, else uint8. For integers the "
      "quotient is rounded, ties to even, and the sum clipped; for float8, `saturate` is as in cast.")
      .types(kT, kHalfTypes | TypeSet{DType::kFloat32})
      .types(kU, kQuantizedTypes)
      .input("x", kT)
      .input("scale", kT)
      .optional_input("zeroPoint", kU)
      .output("y", from_attr("dtype", kU))
      .optional_attr("dtype", AttrType::kDType)
      .attr("saturate", true)
      .shape(quantize_shape)
      .cpu<Quantizer, quantize_elements>();
}

}  // namespace weft
