#include "ops/quant/dynamic_quantize.h"

#include "ops/core/op.h"
#include "ops/simd/integer/quantize.h"

namespace weft {
namespace {

constexpr int64_t kGrain = 16384;

void dynamic_shapes(ShapeContext& c) {
  c.set_shape(1, {});
  c.set_shape(2, {});
  c.set_shape(0, c.shape());
}

CoveredRange range_of(KernelContext& c, const float* x, int64_t count) {
  const std::span parts(c.scratch<CoveredRange>(ceil_div(count, kGrain)), ceil_div(count, kGrain));
  c.parallel_ranges(count, kGrain, [&](int64_t first, int64_t last, int /*worker*/) {
    CoveredRange part{};
    simd::widen_range(x + first, last - first, part.low, part.high);
    parts[first / kGrain] = part;
  });
  CoveredRange whole{};
  for (const CoveredRange& part : parts) whole = whole.joined(part);
  return whole;
}

void dynamic_quantize(KernelContext& c) {
  const auto* x = c.input().data<float>();
  const CoveredRange range = range_of(c, x, c.input().size());
  const float scale = range.scale();
  const float zero_point = range.zero_point();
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
