// How the CPU runs a functor: by its vector twin where it has one, else by a plain loop.
#pragma once

#include "ops/elementwise/declare.h"
#include "ops/elementwise/functors.h"

namespace weft {

// Each overload runs a functor's vector twin on float32, and returns whether there is one.
template <class Functor>
bool run_vectorised(KernelContext& /*c*/, const Functor& /*f*/) {
  return false;
}

#define WEFT_VECTORISED(Functor, ...)                                                        \
  inline bool run_vectorised(KernelContext& c, [[maybe_unused]] const functor::Functor& f) { \
    run_vectors(c, __VA_ARGS__);                                                             \
    return true;                                                                             \
  }
WEFT_VECTORISED(Neg, simd::Unary::kNeg)
WEFT_VECTORISED(Abs, simd::Unary::kAbs)
WEFT_VECTORISED(Sign, simd::Unary::kSign)
WEFT_VECTORISED(Square, simd::Unary::kSquare)
WEFT_VECTORISED(Reciprocal, simd::Unary::kReciprocal)
WEFT_VECTORISED(Sqrt, simd::Unary::kSqrt)
WEFT_VECTORISED(Rsqrt, simd::Unary::kRsqrt)
WEFT_VECTORISED(Exp, simd::Unary::kExp)
WEFT_VECTORISED(Expm1, simd::Unary::kExpm1)
WEFT_VECTORISED(Log, simd::Unary::kLog)
WEFT_VECTORISED(Log1p, simd::Unary::kLog1p)
WEFT_VECTORISED(Sin, simd::Unary::kSin)
WEFT_VECTORISED(Cos, simd::Unary::kCos)
WEFT_VECTORISED(Tanh, simd::Unary::kTanh)
WEFT_VECTORISED(Erf, simd::Unary::kErf)
WEFT_VECTORISED(Floor, simd::Unary::kFloor)
WEFT_VECTORISED(Ceil, simd::Unary::kCeil)
WEFT_VECTORISED(Round, simd::Unary::kRound)
WEFT_VECTORISED(Relu, simd::Unary::kRelu)
WEFT_VECTORISED(Sigmoid, simd::Unary::kSigmoid)
WEFT_VECTORISED(Silu, simd::Unary::kSilu)
WEFT_VECTORISED(Softplus, simd::Unary::kSoftplus)
WEFT_VECTORISED(Softsign, simd::Unary::kSoftsign)
WEFT_VECTORISED(Mish, simd::Unary::kMish)
WEFT_VECTORISED(HardSwish, simd::Unary::kHardSwish)
WEFT_VECTORISED(Gelu, f.approximate ? simd::Unary::kGeluTanh : simd::Unary::kGelu)
WEFT_VECTORISED(LeakyRelu, simd::Unary::kLeakyRelu, f.alpha.as<float>())
WEFT_VECTORISED(Elu, simd::Unary::kElu, f.alpha.as<float>())
WEFT_VECTORISED(HardSigmoid, simd::Unary::kHardSigmoid, f.alpha.as<float>(), f.beta.as<float>())
WEFT_VECTORISED(Scale, simd::Unary::kScale, f.alpha.as<float>())
WEFT_VECTORISED(AddScalar, simd::Unary::kShift, f.alpha.as<float>())

WEFT_VECTORISED(Add, simd::Binary::kAdd)
WEFT_VECTORISED(Sub, simd::Binary::kSub)
WEFT_VECTORISED(Mul, simd::Binary::kMul)
WEFT_VECTORISED(Div, simd::Binary::kDiv)
WEFT_VECTORISED(Min, simd::Binary::kMin)
WEFT_VECTORISED(Max, simd::Binary::kMax)
WEFT_VECTORISED(Prelu, simd::Binary::kPrelu)
WEFT_VECTORISED(Axpy, simd::Binary::kAxpy, f.alpha.as<float>())
WEFT_VECTORISED(Equal, simd::Comparison::kEqual)
WEFT_VECTORISED(NotEqual, simd::Comparison::kNotEqual)
WEFT_VECTORISED(Less, simd::Comparison::kLess)
WEFT_VECTORISED(LessEqual, simd::Comparison::kLessEqual)
WEFT_VECTORISED(Greater, simd::Comparison::kGreater)
WEFT_VECTORISED(GreaterEqual, simd::Comparison::kGreaterEqual)
#undef WEFT_VECTORISED

inline bool run_vectorised(KernelContext& c, const functor::PowScalar& f) {
  return run_simple_power(c, f.alpha.as<float>());
}

inline bool run_vectorised(KernelContext& c, const functor::Pow& /*f*/) {
  return c.input(1).size() == 1 && run_simple_power(c, *c.input(1).data<float>());
}

template <class Functor>
void run_functor(KernelContext& c, Loop plain_loop) {
  const auto f = functor::make<Functor>(c.attrs());
  if (c.dtype() != DType::kFloat32 || !run_vectorised(c, f)) run_loop(c, plain_loop, &f);
}

}  // namespace weft
