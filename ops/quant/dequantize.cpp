#include <array>

#include "ops/elementwise/converter.h"
#include "ops/elementwise/declare.h"
#include "ops/quant/granularity.h"

namespace weft {
namespace {

void dequantize(KernelContext& c) {
  const bool to_floats = c.output().dtype() == DType::kFloat32;
  const Converter decode(c.dtype(), DType::kFloat32);
  const Converter narrow(DType::kFloat32, c.output().dtype());
  for_each_scaled_run(c, [&](const Run& run) {
    std::array<float, kLongestScaledRun> buffer;
    float* y = to_floats ? run.output<float>() : buffer.data();
    decode(run.data[1], run.steps[1], y, run.count);
    if (c.has_input(2)) simd::apply(simd::Binary::kSub, {y}, source<float>(run, 2), y, run.count);
    simd::apply(simd::Binary::kMul, {y}, source<float>(run, 1), y, run.count);
    if (!to_floats) narrow(y, 1, run.data[0], run.count);
  });
}

}  // namespace

WEFT_DECLARE_OP(dequantize) {
  granularity_attrs(op, "(x - zeroPoint)·scale, computed in float32.")
      .types(kT, kQuantizedTypes | TypeSet{DType::kInt32})
      .types(kU, kHalfTypes | TypeSet{DType::kFloat32})
      .input("x", kT)
      .input("scale", kU)
      .optional_input("zeroPoint", kT)
      .output("y", kU)
      .shape(quantized_shape)
      .cpu(dequantize);
}

}  // namespace weft
