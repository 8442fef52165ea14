#pragma once

#include "ops/core/op.h"
#include "ops/simd/integer/rescale.h"

namespace weft {

constexpr TypeSet kByteTypes = {DType::kInt8, DType::kUInt8};

/// One scale and zero point for a whole tensor of bytes: the attributes of quantizePerTensor and
/// dequantizePerTensor.
struct PerTensor {
  static PerTensor of(const Attributes& attrs) {
    return {attrs.get_dtype("codes"), static_cast<float>(attrs.get_float("scale")),
            static_cast<int32_t>(attrs.get_int("zeroPoint"))};
  }
  Attributes attributes() const {
    return {{"codes", codes}, {"scale", double{scale}}, {"zeroPoint", zero_point}};
  }

  bool is_signed() const { return codes == DType::kInt8; }
  int32_t unsigned_zero_point() const { return zero_point + (is_signed() ? 128 : 0); }
  /// All that it has.
  simd::Levels levels() const {
    return {static_cast<float>(-unsigned_zero_point()), static_cast<float>(255 - unsigned_zero_point()),
            unsigned_zero_point()};
  }

  bool operator==(const PerTensor&) const = default;

  DType codes;
  float scale;
  int32_t zero_point;
};

}  // namespace weft
