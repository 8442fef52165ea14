// How the scales and zero points of quantize and dequantize spread over the elements.
#pragma once

#include <cmath>
#include <optional>

#include "ops/core/loops/strided.h"
#include "ops/core/op.h"

namespace weft {

/// What both ops may read or write as quantised elements.
constexpr TypeSet kQuantizedTypes =
    TypeSet{DType::kInt8,         DType::kUInt8,          DType::kInt16,      DType::kUInt16,
            DType::kFloat8E4M3FN, DType::kFloat8E4M3FNUZ, DType::kFloat8E5M2, DType::kFloat8E5M2FNUZ} |
    kSubByteTypes;

struct IntegerRange {
  float low;
  float high;
};

/// None for a float dtype.
inline std::optional<IntegerRange> integer_range(DType dtype) {
  constexpr TypeSet kSigned = kSignedTypes | TypeSet{DType::kInt4, DType::kInt2};
  constexpr TypeSet kUnsigned = kUnsignedTypes | TypeSet{DType::kUInt4, DType::kUInt2};
  const float levels = std::ldexp(1.0F, element_bits(dtype));
  if (kSigned.contains(dtype)) return IntegerRange{-levels / 2, levels / 2 - 1};
  return kUnsigned.contains(dtype) ? std::optional(IntegerRange{0, levels - 1}) : std::nullopt;
}

/// Declares the attributes `axis` and `blockSize`, and adds their meaning to `doc`.
OpBuilder& granularity_attrs(OpBuilder& op, std::string_view doc);

/// The shape of x, after checking those of the scale and the zero point against it.
Dims quantized_shape(ShapeContext& c);

/// Covers the output with short runs whose inputs are x, the scale as a float and the zero point as a float.
/// Elements narrower than a byte are unpacked.
void for_each_scaled_run(KernelContext& c, FunctionRef<void(const Run&)> loop);

/// The length of those runs, at most.
constexpr int64_t kLongestScaledRun = 2048;

}  // namespace weft
