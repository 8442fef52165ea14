#include "ops/simd/activation.h"

#include <algorithm>
#include <cmath>

namespace weft::simd {
namespace {

float apply(const Activation& f, float x) {
  using Kind = Activation::Kind;
  switch (f.kind) {
    case Kind::kNone: return x;
    case Kind::kClip: return std::min(std::max(x, f.alpha), f.beta);
    case Kind::kLeakyRelu: return x < 0 ? f.alpha * x : x;
    case Kind::kHardSigmoid: return std::clamp(f.alpha * x + f.beta, 0.0F, 1.0F);
    case Kind::kHardSwish: return x * std::clamp(x / 6 + 0.5F, 0.0F, 1.0F);
    case Kind::kSigmoid: return 1 / (1 + std::exp(-x));
    case Kind::kSilu: return x / (1 + std::exp(-x));
    case Kind::kTanh: return std::tanh(x);
    case Kind::kGelu: return x / 2 * (1 + std::erf(x * 0.70710678F));
    case Kind::kGeluTanh: return x / 2 * (1 + std::tanh(0.79788456F * (x + 0.044715F * x * x * x)));
  }
  return x;
}

}  // namespace

void activate(const Activation& activation, float* x, int64_t rows, int64_t columns, int64_t stride) {
  if (activation.kind == Activation::Kind::kNone) return;
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t j = 0; j < columns; ++j) x[i * stride + j] = apply(activation, x[i * stride + j]);
  }
}

}  // namespace weft::simd
