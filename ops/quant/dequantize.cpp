#include <array>

#include "ops/elementwise/converter.h"
#include "ops/quant/granularity.h"
#include "ops/simd/math/elementwise.h"

namespace weft {
namespace {

struct DequantizingLoops {
  explicit DequantizingLoops(const KernelContext& c)
      : decode(c.dtype(), DType::kFloat32), narrow(DType::kFloat32, c.output().dtype()) {}

  Converter decode;
  ElementLoop subtract = simd::vector_loop("sub");
  ElementLoop multiply = simd::vector_loop("mul");
  Converter narrow;
};

Dims dequantized_shape(ShapeContext& c) {
  if (c.has_input(2))
    require(c.dtype(2) == c.dtype(0) || c.dtype(2) == c.dtype(1), "input 'zeroPoint' is ", c.dtype(2),
            "; expected ", c.dtype(0), " or ", c.dtype(1));
  return quantized_shape(c);
}

void dequantize(KernelContext& c, const DequantizingLoops& loops) {
  const bool to_floats = c.output().dtype() == DType::kFloat32;
  for_each_scaled_run(c, [&](const Run& run) {
    std::array<float, kLongestScaledRun> buffer;
    float* y = to_floats ? run.output<float>() : buffer.data();
    loops.decode(run.data[1], run.steps[1], y, run.count);
    if (c.has_input(2)) loops.subtract(run.count, y, RunInput<float>{y}, run.input<float>(2));
    loops.multiply(run.count, y, RunInput<float>{y}, run.input<float>(1));
    if (!to_floats) loops.narrow(y, 1, run.data[0], run.count);
  });
}

}  // namespace

WEFT_DECLARE_OP(dequantize) {
  granularity_attrs(
      op, "(x - zeroPoint)·scale, computed in float32. The zero point has the dtype of x or of the scale.")
      .types(kT, kQuantizedTypes | TypeSet{DType::kInt32})
      .types(kU, kHalfTypes | TypeSet{DType::kFloat32})
      .types(kV, kQuantizedTypes | kHalfTypes | TypeSet{DType::kInt32, DType::kFloat32})
      .input("x", kT)
      .input("scale", kU)
      .optional_input("zeroPoint", kV)
      .output("y", kU)
      .shape(dequantized_shape)
      .cpu<DequantizingLoops, dequantize>();
}

}  // namespace weft
