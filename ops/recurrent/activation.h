// The functions that a recurrent cell applies to its gates, as pointwise programs.
#pragma once

#include <deque>
#include <vector>

#include "ops/pointwise/tape.h"

namespace weft::recurrent {

struct Activation {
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
    kSoftplus
  };

  Kind kind;
  double alpha;
  double beta;
};

struct Activations {
  std::deque<PointwiseProgram> programs;
  std::vector<Tape> tapes;  ///< One for each.
};

/// Checks the attribute `activations`, if it is given: `count` names, with commas between.
void check_activations(const Attributes& attrs, int count);

/// `each` for every direction. Those that have parameters take them in turn from `alphas` and `betas`, and
/// use ONNX's defaults once these run out.
std::vector<Activation> read_activations(const Attributes& attrs, int each, int directions);

/// Their programs.
Activations make_activations(std::span<const Activation> activations, DType dtype);

}  // namespace weft::recurrent
