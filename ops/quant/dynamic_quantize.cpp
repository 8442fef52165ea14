#include <algorithm>
#include <cmath>

#include "ops/core/op.h"
#include "ops/simd/quantize.h"

namespace weft {
namespace {

constexpr int64_t kGrain = 16384;

void dynamic_shapes(ShapeContext& c) {
  c.set_shape(1, {});
  c.set_shape(2, {});
  c.set_shape(0, c.shape());
}

struct Range {
  float low = 0;
  float high = 0;
};

Range range_of(KernelContext& c, const float* x, int64_t count) {
  const std::span parts(c.scratch<Range>(ceil_div(count, kGrain)), ceil_div(count, kGrain));
  c.parallel_ranges(count, kGrain, [&](int64_t first, int64_t last, int /*worker*/) {
    Range part;
    simd::widen_range(x + first, last - first, part.low, part.high);
    parts[first / kGrain] = part;
  });
  Range whole;
  for (const Range& part : parts) whole = {std::min(whole.low, part.low), std::max(whole.high, part.high)};
  return whole;
}

void dynamic_quantize(KernelContext& c) {
  const auto* x = c.input().data<float>();
  const Range range = range_of(c, x, c.input().size());
  const float scale = range.high == range.low ? 1 : (range.high - range.low) / 255;
  const float zero_point = std::rint(std::min(255.0F, std::max(0.0F, -range.low / scale)));
  *c.output(1).data<float>() = scale;
  *c.output(2).data<uint8_t>() = static_cast<uint8_t>(zero_point);
  c.parallel_ranges(c.input().size(), kGrain, [&](int64_t first, int64_t last, int /*worker*/) {
    simd::quantize(x + first, scale, zero_point, false, c.output().data<uint8_t>() + first, last - first);
  });
}

}  // namespace

WEFT_DECLARE_OP(dynamicQuantize) {
  op.doc(
        "Quantises to uint8 with the scale and zero point that just cover 0 and every element. All zeros "
        "have the scale 1.")
      .input("x", DType::kFloat32)
      .output("y", DType::kUInt8)
      .output("scale", DType::kFloat32)
      .output("zeroPoint", DType::kUInt8)
      .shape(dynamic_shapes)
      .cpu(dynamic_quantize);
}

}  // namespace weft
