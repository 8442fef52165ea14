#include "ops/blas/multiply.h"
#include "ops/core/evaluate.h"
#include "ops/core/tensor/type_lists.h"
#include "ops/quant/granularity.h"

namespace weft {
namespace {

enum NarrowMatmulInput : uint8_t { kNarrowWeights, kNarrowScale, kNarrowZeroPoint, kActivations };

Dims narrow_matmul_shape(ShapeContext& c) {
  const Dims weights = quantized_shape(c);
  const int summed = c.attrs().get_bool("transposed") ? 1 : 0;
  Dims y = c.shape(kActivations);
  require(weights.size() == 2 && !y.empty() && !differs(y.back(), weights[summed]), "x has the shape ", y,
          " but the weights have ", weights);
  y.back() = weights[1 - summed];
  return y;
}

// Only a reference: the CPU has `linear`.
void narrow_matmul(KernelContext& c) {
  const Attributes granularity{{"axis", c.attrs().at("axis")}, {"blockSize", c.attrs().at("blockSize")}};
  const Tensor weights =
      kHalfTypes.contains(c.dtype())
          ? evaluate("cast", {c.input()}, {{"dtype", DType::kFloat32}})
          : evaluate("dequantize", {c.input(), c.input(kNarrowScale), c.input(kNarrowZeroPoint)},
                     granularity);
  const Tensor x = c.input(kActivations);
  const int64_t rows = c.output().size() / c.output().dim(-1);
  multiply_matrices(
      c,
      {.a = {x.reshaped({rows, x.dim(-1)})},
       .b = {weights, c.attrs().get_bool("transposed") ? Transposition::kPlain : Transposition::kNone},
       .y = c.output().reshaped({rows, c.output().dim(-1)})},
      {});
}

}  // namespace

WEFT_DECLARE_OP(narrowMatmul) {
  op.doc(
        "x times a matrix of halves, or of codes as `dequantize` takes them, perhaps `transposed`: for GPUs.")
      .internal()
      .types(kT, kQuantizedTypes | kHalfTypes)
      .types(kU, kQuantizedTypes | kHalfTypes | TypeSet{DType::kFloat32})
      .input("weights", kT)
      .input("scale", DType::kFloat32)
      .input("zeroPoint", kU)
      .input("x", DType::kFloat32)
      .output("y", DType::kFloat32)
      .attr("axis", 1)
      .attr("blockSize", 0)
      .attr("transposed", false)
      .shape(narrow_matmul_shape)
      .flops([](const ShapeContext& c) {
        return 2.0 *
               static_cast<double>((c.shape(kActivations).back() * product(c.output().shape())).value());
      })
      .cpu(narrow_matmul);
}

}  // namespace weft
