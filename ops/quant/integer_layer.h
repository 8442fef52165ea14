// What the packed integer ops share: their inputs, and what becomes of their sums.
#pragma once

#include <optional>

#include "ops/pointwise/epilogue.h"
#include "ops/quant/integer_matmul.h"

namespace weft::integer_layer {

enum Input : uint8_t { kX, kWeights, kZeroPoint, kScales, kBias, kAddend };

/// Declares those, and the output: int32 sums; with scales, the floats scales·sums + bias; and with `codes`
/// and `levels` too, those floats as bytes. An addend needs `sumLevels` and `sumFactors`: see
/// simd::Requantization.
OpBuilder& declare(OpBuilder& op);
/// Their shape function. `output_shape` checks x and the weights.
Dims infer(ShapeContext& c, Dims (*output_shape)(const ShapeContext&));

Attribute to_attribute(const simd::Levels& levels);
/// Fails unless they are within a byte.
simd::Levels levels_of(const Attribute& attribute);

/// Where the kernel's sums go.
class Output {
 public:
  explicit Output(const KernelContext& c);

  simd::IntegerOutput bind(KernelContext& c, const simd::Epilogue& epilogue) const;

 private:
  std::optional<simd::Requantization> requantization_;
};

inline simd::ByteMatrix zero_point_of(const KernelContext& c) {
  return {c.optional_data<uint8_t>(kZeroPoint), c.dtype(kX) == DType::kInt8};
}

}  // namespace weft::integer_layer
