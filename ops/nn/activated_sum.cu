#include "ops/conv/activation_attr.h"
#include "ops/cuda/kernel_table.h"
#include "ops/cuda/map.cuh"
#include "ops/elementwise/unary_functors.h"

#define WEFT_SUMMED_TYPES(X, ...) WEFT_HALF_TYPES(X, __VA_ARGS__) X(float, __VA_ARGS__)

namespace weft::cuda {
namespace {

struct ActivatedSum {
  WEFT_HOST_DEVICE float operator()(float a, float b, float c) const {
    using Kind = simd::Activation::Kind;
    const float x = has_third ? a + b + c : a + b;
    switch (activation.kind) {
      case Kind::kNone: break;
      case Kind::kClip: return smaller(larger(x, activation.alpha), activation.beta);
      case Kind::kLeakyRelu: return functor::Prelu()(x, activation.alpha);
      case Kind::kHardSigmoid: return functor::unit_clip(activation.alpha * x + activation.beta);
      case Kind::kHardSwish: return functor::HardSwish()(x);
      case Kind::kSigmoid: return functor::Sigmoid()(x);
      case Kind::kSilu: return functor::Silu()(x);
      case Kind::kTanh: return functor::Tanh()(x);
      case Kind::kGelu:
      case Kind::kGeluTanh: return gelu(x);
    }
    return x;
  }

  simd::Activation activation;
  functor::Gelu gelu;
  bool has_third;
};

template <class T>
void activated_sum(KernelContext& c) {
  const simd::Activation activation = activation_of(c.attrs());
  const functor::Gelu gelu(
      Attributes{{"approximate", activation.kind == simd::Activation::Kind::kGeluTanh ? "tanh" : "none"}});
  map<T, T, T, T>(queue_of(c), ActivatedSum{activation, gelu, c.has_input(2)}, c.output(), c.input(0),
                  c.input(1), c.input(c.has_input(2) ? 2 : 1));
}

BUILD_SINGLE_TEMPLATE(template void activated_sum, (KernelContext&), WEFT_SUMMED_TYPES);

}  // namespace

WEFT_CUDA_KERNELS(activated_sum) {
  table.add("activatedSum", [](KernelContext& c) {
    BUILD_SINGLE_SELECTOR(c.dtype(), activated_sum, (c), WEFT_SUMMED_TYPES);
  });
}

}  // namespace weft::cuda
