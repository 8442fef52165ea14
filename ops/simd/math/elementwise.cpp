#include "ops/simd/math/elementwise.h"

#include <cmath>

#include "ops/simd/math/functions.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/simd/math/elementwise.cpp"
#include "ops/simd/math/map-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::simd::HWY_NAMESPACE::map {
namespace {

using math::splat;

HWY_INLINE Vector sign(Vector x) {
  return hn::IfThenElse(x > splat(0), splat(1),
                        hn::IfThenElse(x < splat(0), splat(-1), hn::IfThenZeroElse(x == splat(0), x)));
}

HWY_INLINE Vector if_negative(Vector x, Vector then) { return hn::IfThenElse(x < splat(0), then, x); }

HWY_INLINE Vector hard_sigmoid(Vector x, Vector slope, Vector offset) {
  return math::clip(hn::MulAdd(x, slope, offset), 0, 1);
}

/// The baseline's rounding goes through integers, and so loses the sign of a zero.
HWY_INLINE Vector signed_like(Vector rounded, Vector x) { return hn::CopySign(rounded, x); }

HWY_INLINE Vector smaller(Vector a, Vector b) { return hn::IfThenElse(hn::IsNaN(b), b, math::at_most(a, b)); }
HWY_INLINE Vector larger(Vector a, Vector b) { return hn::IfThenElse(hn::IsNaN(b), b, math::at_least(a, b)); }

/// Keeps the compiler from fusing a product into the next sum, which would round, and overflow, differently.
HWY_INLINE Vector rounded(Vector x) {
#if HWY_ARCH_X86
  asm("" : "+v"(x.raw));
#else
  asm("" : "+w"(x.raw));
#endif
  return x;
}

// How many vectors a loop takes at a time. A short one would spend much of its time counting.
constexpr int kShort = 4;
constexpr int kLong = 1;

}  // namespace

#define WEFT_LOOP(op, unroll, parameters, expression, Out, ...)          \
  if (name == (op)) {                                                    \
    struct Function : WithCoefficients {                                 \
      HWY_INLINE auto operator() parameters const { return expression; } \
    };                                                                   \
    return Loop<Function, unroll, Out, __VA_ARGS__>::run;                \
  }
#define WEFT_UNARY(op, unroll, expression) WEFT_LOOP(op, unroll, (Vector x), expression, float, float)
#define WEFT_BINARY(op, expression) \
  WEFT_LOOP(op, kShort, (Vector a, Vector b), expression, float, float, float)
#define WEFT_TERNARY(op, expression) \
  WEFT_LOOP(op, kShort, (Vector a, Vector b, Vector c), expression, float, float, float, float)
#define WEFT_COMPARISON(op, expression) \
  WEFT_LOOP(op, kShort, (Vector a, Vector b), expression, bool, float, float)

ElementLoop::Function find_complex_loop(std::string_view name) {
  WEFT_LOOP("real", kLong, (ComplexVector z), z.re, float, Complex64)
  WEFT_LOOP("imag", kLong, (ComplexVector z), z.im, float, Complex64)
  return nullptr;
}

ElementLoop::Function find_float_loop(std::string_view name) {
  WEFT_BINARY("add", a + b)
  WEFT_BINARY("sub", a - b)
  WEFT_BINARY("mul", (a * b))
  WEFT_BINARY("div", a / b)
  WEFT_BINARY("min", smaller(a, b))
  WEFT_BINARY("max", larger(a, b))
  WEFT_BINARY("prelu", if_negative(a, (a * b)))
  WEFT_BINARY("axpy", hn::MulAdd(alpha, a, b))
  WEFT_TERNARY("clip", smaller(larger(a, b), c))
  WEFT_LOOP("where", kShort, (Mask condition, Vector a, Vector b), hn::IfThenElse(condition, a, b), float,
            bool, float, float)

  WEFT_COMPARISON("equal", a == b)
  WEFT_COMPARISON("notEqual", hn::Not(a == b))
  WEFT_COMPARISON("less", a < b)
  WEFT_COMPARISON("lessEqual", a <= b)
  WEFT_COMPARISON("greater", a > b)
  WEFT_COMPARISON("greaterEqual", a >= b)

  WEFT_UNARY("neg", kShort, hn::Neg(x))
  WEFT_UNARY("abs", kShort, hn::Abs(x))
  WEFT_UNARY("square", kShort, (x * x))
  WEFT_UNARY("scal", kShort, (alpha * x))
  WEFT_UNARY("addScalar", kShort, x + alpha)
  WEFT_UNARY("relu", kShort, math::at_least(x, splat(0)))
  WEFT_UNARY("sign", kLong, sign(x))
  WEFT_UNARY("sqrt", kLong, hn::Sqrt(x))
  WEFT_UNARY("rsqrt", kLong, splat(1) / hn::Sqrt(x))
  WEFT_UNARY("reciprocal", kLong, splat(1) / x)
  WEFT_UNARY("floor", kLong, signed_like(hn::Floor(x), x))
  WEFT_UNARY("ceil", kLong, signed_like(hn::Ceil(x), x))
  WEFT_UNARY("round", kLong, signed_like(hn::Round(x), x))
  WEFT_UNARY("exp", kLong, math::exp(x))
  WEFT_UNARY("expm1", kLong, math::expm1(x))
  WEFT_UNARY("log", kLong, math::log(x))
  WEFT_UNARY("log1p", kLong, math::log1p(x))
  WEFT_UNARY("sin", kLong, math::sin(x))
  WEFT_UNARY("cos", kLong, math::cos(x))
  WEFT_UNARY("tanh", kLong, math::tanh(x))
  WEFT_UNARY("erf", kLong, math::erf(x))
  WEFT_UNARY("sigmoid", kLong, math::sigmoid(x))
  WEFT_UNARY("silu", kLong, math::silu(x))
  WEFT_UNARY("softplus", kLong, math::softplus(x))
  WEFT_UNARY("softsign", kLong, x / (hn::Abs(x) + splat(1)))
  WEFT_UNARY("mish", kLong, (x * math::tanh(math::softplus(x))))
  WEFT_UNARY("hardSwish", kLong, (x * hard_sigmoid(x, splat(1.0F / 6), splat(0.5F))))
  WEFT_UNARY("gelu", kLong, math::gelu(x))
  WEFT_UNARY("leakyRelu", kLong, if_negative(x, (alpha * x)))
  WEFT_UNARY("elu", kLong, if_negative(x, (alpha * math::expm1(x))))
  WEFT_UNARY("hardSigmoid", kLong, hard_sigmoid(x, alpha, beta))

  // Special cases of gelu and of pow.
  WEFT_UNARY("geluTanh", kLong, math::gelu_tanh(x))
  WEFT_UNARY("cube", kShort, (x * x * x))
  return nullptr;
}

// In these, the name is that of the outer op, and x is the result of the inner. alpha is the floor of a sum.
#define WEFT_PAIRS_WITH(x)                              \
  if (side == 0) {                                      \
    WEFT_TERNARY("add", math::at_least((x) + c, alpha)) \
    WEFT_TERNARY("sub", (x) - c)                        \
    WEFT_TERNARY("mul", (x) * c)                        \
    WEFT_BINARY("square", (x) * (x))                    \
    WEFT_BINARY("relu", math::at_least(x, splat(0)))    \
  } else {                                              \
    WEFT_TERNARY("sub", c - (x))                        \
  }

ElementLoop::Function find_paired_loop(std::string_view inner, DType dtype, std::string_view name,
                                       size_t side) {
  if (inner == "add") {
    WEFT_PAIRS_WITH(a + b)
  } else if (inner == "sub") {
    WEFT_PAIRS_WITH(a - b)
    WEFT_BINARY("abs", hn::Abs(a - b))
  } else if (inner == "mul") {
    WEFT_PAIRS_WITH(rounded(a * b))
    if (side == 0) {
      WEFT_TERNARY("div", (a * b / c))
    }
  } else if (inner == "square") {
    WEFT_BINARY("add", math::at_least(rounded(a * a) + b, alpha))
  } else if (inner == "real" && dtype == DType::kComplex64) {
    WEFT_LOOP("square", kShort, (ComplexVector z), (z.re * z.re), float, Complex64)
  } else if (inner == "imag" && dtype == DType::kComplex64) {
    WEFT_LOOP("square", kShort, (ComplexVector z), (z.im * z.im), float, Complex64)
  }
  return nullptr;
}

#undef WEFT_PAIRS_WITH
#undef WEFT_COMPARISON
#undef WEFT_TERNARY
#undef WEFT_BINARY
#undef WEFT_UNARY
#undef WEFT_LOOP

}  // namespace weft::simd::HWY_NAMESPACE::map
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::simd {

ElementLoop vector_loop(std::string_view name, DType dtype, Coefficients coefficients) {
  const ElementLoop::Function function =
      dtype == DType::kFloat32     ? WEFT_SIMD_DISPATCH(map::find_float_loop)(name)
      : dtype == DType::kComplex64 ? WEFT_SIMD_DISPATCH(map::find_complex_loop)(name)
                                   : nullptr;
  if (function == nullptr) return ElementLoop(find_function(name, dtype));
  return ElementLoop(function, ElementLoop::Rows::kAll).with(coefficients);
}

ElementLoop paired_loop(std::string_view inner, DType dtype, std::string_view outer, size_t side,
                        bool then_relu) {
  if (then_relu && outer != "add") return {};
  return ElementLoop(WEFT_SIMD_DISPATCH(map::find_paired_loop)(inner, dtype, outer, side),
                     ElementLoop::Rows::kAll)
      .with(Coefficients{then_relu ? 0 : -INFINITY});
}

}  // namespace weft::simd
#endif
