#pragma once

#include <cstdint>
#include <span>

#include "ops/core/attribute.h"

namespace weft {

/// One of the functions that a recurrent cell applies to its gates.
struct GateActivation {
  enum class Kind : uint8_t {
    kSigmoid,
    kTanh,
    kRelu,
    kAffine,
    kLeakyRelu,
    kThresholdedRelu,
    kScaledTanh,
    kHardSigmoid,
    kElu,
    kSoftsign,
    kSoftplus,
  };

  /// In place.
  void apply(float* x, int64_t count) const;
  void apply(double* x, int64_t count) const;

  Kind kind = Kind::kTanh;
  double alpha = 0;
  double beta = 0;
};

/// Reads the attribute `activations`: a name for each of `result`, with commas between. Those that have
/// parameters take them in turn from `alphas` and `betas`, and use ONNX's defaults once these run out.
void read_activations(const Attributes& attrs, std::span<GateActivation> result);

}  // namespace weft
