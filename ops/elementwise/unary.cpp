#include "ops/elementwise/declare.h"
#include "ops/elementwise/functors.h"

namespace weft {
namespace {

using simd::Unary;

// Each overload runs a functor's vector twin on float32, and returns whether there is one.
template <class Functor>
bool run_vectorised(KernelContext& /*c*/, const Functor& /*f*/) {
  return false;
}

#define WEFT_VECTORISED(Functor, ...)                                                 \
  bool run_vectorised(KernelContext& c, [[maybe_unused]] const functor::Functor& f) { \
    run_vectors(c, __VA_ARGS__);                                                      \
    return true;                                                                      \
  }
WEFT_VECTORISED(Neg, Unary::kNeg)
WEFT_VECTORISED(Abs, Unary::kAbs)
WEFT_VECTORISED(Sign, Unary::kSign)
WEFT_VECTORISED(Square, Unary::kSquare)
WEFT_VECTORISED(Reciprocal, Unary::kReciprocal)
WEFT_VECTORISED(Sqrt, Unary::kSqrt)
WEFT_VECTORISED(Rsqrt, Unary::kRsqrt)
WEFT_VECTORISED(Exp, Unary::kExp)
WEFT_VECTORISED(Expm1, Unary::kExpm1)
WEFT_VECTORISED(Log, Unary::kLog)
WEFT_VECTORISED(Log1p, Unary::kLog1p)
WEFT_VECTORISED(Sin, Unary::kSin)
WEFT_VECTORISED(Cos, Unary::kCos)
WEFT_VECTORISED(Tanh, Unary::kTanh)
WEFT_VECTORISED(Erf, Unary::kErf)
WEFT_VECTORISED(Floor, Unary::kFloor)
WEFT_VECTORISED(Ceil, Unary::kCeil)
WEFT_VECTORISED(Round, Unary::kRound)
WEFT_VECTORISED(Relu, Unary::kRelu)
WEFT_VECTORISED(Sigmoid, Unary::kSigmoid)
WEFT_VECTORISED(Silu, Unary::kSilu)
WEFT_VECTORISED(Softplus, Unary::kSoftplus)
WEFT_VECTORISED(Softsign, Unary::kSoftsign)
WEFT_VECTORISED(Mish, Unary::kMish)
WEFT_VECTORISED(HardSwish, Unary::kHardSwish)
WEFT_VECTORISED(Gelu, f.approximate ? Unary::kGeluTanh : Unary::kGelu)
WEFT_VECTORISED(LeakyRelu, Unary::kLeakyRelu, f.alpha.as<float>())
WEFT_VECTORISED(Elu, Unary::kElu, f.alpha.as<float>())
WEFT_VECTORISED(HardSigmoid, Unary::kHardSigmoid, f.alpha.as<float>(), f.beta.as<float>())
WEFT_VECTORISED(Scale, Unary::kScale, f.alpha.as<float>())
WEFT_VECTORISED(AddScalar, Unary::kShift, f.alpha.as<float>())
#undef WEFT_VECTORISED

bool run_vectorised(KernelContext& c, const functor::PowScalar& f) {
  return run_simple_power(c, f.alpha.as<float>());
}

template <class Functor>
struct UnaryOp {
  template <class T>
  static void loop(const Run& run, const void* functor) {
    const Functor f = *static_cast<const Functor*>(functor);
    const RunInput<T> x = run.input<T>();
    auto* y = run.output<decltype(f(x[0]))>();
    for (int64_t i = 0, count = run.count; i < count; ++i) y[i] = f(x[i]);
  }

  static void run(KernelContext& c, Loop plain_loop) {
    const auto f = functor::make<Functor>(c.attrs());
    if (c.dtype() != DType::kFloat32 || !run_vectorised(c, f)) run_loop(c, plain_loop, &f);
  }
};

}  // namespace

#define WEFT_UNARY_OP(name, Functor, TYPES, ...)                                              \
  void declare_op_##name(OpBuilder& op) {                                                     \
    using Op = UnaryOp<functor::Functor>;                                                     \
    using T = WEFT_PROBE(TYPES);                                                              \
    constexpr TypeRule kResult = result_rule<T, std::invoke_result_t<functor::Functor, T>>(); \
    declare_elementwise(op, 1, WEFT_TYPE_SET(TYPES), kResult, [](KernelContext& c) {          \
      Loop loop = nullptr;                                                                    \
      BUILD_SINGLE_SELECTOR(c.dtype(), loop = Op::loop, , TYPES);                             \
      Op::run(c, loop);                                                                       \
    }).__VA_ARGS__;                                                                           \
  }
#include "ops/elementwise/unary_ops.def"

}  // namespace weft
