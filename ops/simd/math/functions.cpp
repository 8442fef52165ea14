#include "ops/simd/math/functions.h"

#include <algorithm>
#include <numbers>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/simd/math/functions.cpp"
#include "ops/simd/math/double_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::simd::HWY_NAMESPACE::math {
namespace {

constexpr double kPi = std::numbers::pi;

// These serve both precisions.

template <class V>
HWY_INLINE V atan2(V y, V x) {
  const auto steep = hn::Abs(y) > hn::Abs(x);
  const V rise = hn::IfThenElse(steep, hn::Abs(x), hn::Abs(y));
  V run = hn::IfThenElse(steep, hn::Abs(y), hn::Abs(x));
  // 0 / 0 counts as 0, and ∞ / ∞ as 1.
  run = hn::IfThenElse(run == like(x, 0), like(x, 1), run);
  const auto diagonal = rise == run;
  // Beyond π/8 the angle is measured from the diagonal. Halving keeps the sum finite.
  const auto high = hn::Or(diagonal, rise > run * like(x, std::numbers::sqrt2 - 1));
  const V scale = hn::IfThenElse(run > like(x, 2), like(x, 0.5), like(x, 1));
  const V ratio = hn::IfThenElse(high, (rise - run) * scale, rise) /
                  hn::IfThenElse(high, rise * scale + run * scale, run);
  const V t = hn::IfThenZeroElse(diagonal, ratio);
  constexpr int kTerms = sizeof(hn::TFromV<V>) == 4 ? 8 : 19;
  V angle = hn::NegMulAdd(t * t * t, series<kTerms>(t * t, Inverses<3, 2, -1>()), t) +
            hn::IfThenElseZero(high, like(x, kPi / 4));
  angle = hn::IfThenElse(steep, like(x, kPi / 2) - angle, angle);
  angle = hn::IfThenElse(hn::CopySign(like(x, 1), x) < like(x, 0), like(x, kPi) - angle, angle);
  return hn::CopySign(angle, y);
}

/// √(1 - x²)
template <class V>
HWY_INLINE V other_leg(V x) {
  return hn::Sqrt((like(x, 1) - x) * (like(x, 1) + x));
}

/// exp(size) / 2, which may be finite although exp(size) is not.
template <class V>
HWY_INLINE V half_exp(V size) {
  const V root = exp(size * like(size, 0.5));
  return root * like(size, 0.5) * root;
}

template <class V>
HWY_INLINE V sinh(V x) {
  const V grown = expm1(hn::Abs(x));
  const V moderate = (grown + grown / (grown + like(x, 1))) * like(x, 0.5);
  return hn::CopySign(hn::IfThenElse(hn::Abs(x) > like(x, 80), half_exp(hn::Abs(x)), moderate), x);
}

template <class V>
HWY_INLINE V cosh(V x) {
  const V grown = exp(hn::Abs(x));
  const V moderate = (grown + like(x, 1) / grown) * like(x, 0.5);
  return hn::IfThenElse(hn::Abs(x) > like(x, 80), half_exp(hn::Abs(x)), moderate);
}

/// log(1 + excess), which for a large x is log(2x).
template <class V>
HWY_INLINE V area(V x, V excess) {
  const auto large = x > like(x, 0x1p28);
  return log1p(hn::IfThenElse(large, x - like(x, 1), excess)) +
         hn::IfThenElseZero(large, like(x, std::numbers::ln2));
}

template <class V>
HWY_INLINE V asinh(V x) {
  const V size = hn::Abs(x);
  return hn::CopySign(area(size, size + x * x / (like(x, 1) + hn::Sqrt(hn::MulAdd(x, x, like(x, 1))))), x);
}

template <class V>
HWY_INLINE V acosh(V x) {
  const V above = hn::IfThenElse(x < like(x, 1), like(x, NAN), x - like(x, 1));
  return area(x, above + hn::Sqrt(above * (x + like(x, 1))));
}

template <class V>
HWY_INLINE V atanh(V x) {
  const V size = hn::IfThenElse(hn::Abs(x) > like(x, 1), like(x, NAN), hn::Abs(x));
  return hn::CopySign(log1p((size + size) / (like(x, 1) - size)) * like(x, 0.5), x);
}

/// Good enough for floats.
HWY_INLINE Doubles rough_pow(Doubles x, Doubles y) {
  const Doubles one = like(x, 1);
  const Doubles size = hn::IfThenElse(hn::Abs(x) == one, one, exp(y * log(hn::Abs(x))));
  const auto whole = hn::Floor(y) == y;
  const auto odd = hn::AndNot(hn::Floor(y * like(x, 0.5)) * like(x, 2) == y, whole);
  const auto undefined = hn::AndNot(whole, hn::And(x<like(x, 0), x> like(x, -wide::kInfinity)));
  const Doubles result =
      hn::IfThenElse(undefined, like(x, NAN), hn::IfThenElse(odd, hn::CopySign(size, x), size));
  return hn::IfThenElse(y == like(x, 0), one, result);
}

template <class T>
HWY_INLINE auto load_some(RunInput<T> x, int64_t first, int64_t count) {
  const hn::ScalableTag<T> d;
  if (x.step == 0) return hn::Set(d, *x.data);
  if (HWY_LIKELY(count == hn::MaxLanes(d))) return hn::LoadU(d, x.data + first);
  std::array<T, hn::MaxLanes(d)> lanes{};
  std::copy_n(x.data + first, count, lanes.data());
  return hn::LoadU(d, lanes.data());
}

// The functions are long, so the end of a run shares their one copy.
template <class T, class Function, int... kInputs>
void function_loop(const Run& run, const void* /*parameters*/) {
  const hn::ScalableTag<T> d;
  constexpr int64_t kLanes = hn::MaxLanes(d);
  const std::array x{run.input<T>(kInputs)...};
  T* y = run.output<T>();
  std::array<T, kLanes> last;
  const int64_t size = run.count;
  for (int64_t first = 0; first < size; first += kLanes) {
    const int64_t count = std::min(kLanes, size - first);
    hn::StoreU(Function()(load_some(x[kInputs], first, count)...), d,
               count == kLanes ? y + first : last.data());
  }
  std::copy_n(last.data(), size % kLanes, y + size - size % kLanes);
}

struct Erfc {
  HWY_INLINE Doubles operator()(Doubles x) const { return erfc(x); }
};

struct RoughPow {
  HWY_INLINE Doubles operator()(Doubles x, Doubles y) const { return rough_pow(x, y); }
};

}  // namespace

#define WEFT_FUNCTION(op, parameters, expression, ...)                \
  if (name == (op)) {                                                 \
    struct Function {                                                 \
      HWY_INLINE V operator() parameters const { return expression; } \
    };                                                                \
    return function_loop<T, Function, __VA_ARGS__>;                   \
  }
#define WEFT_OF_X(op, expression) WEFT_FUNCTION(op, (V x), expression, 0)

template <class T>
ElementLoop::Function find_function(std::string_view name) {
  using V = hn::Vec<hn::ScalableTag<T>>;
  WEFT_FUNCTION("atan2", (V y, V x), atan2(y, x), 0, 1)
  WEFT_OF_X("tan", sin(x) / cos(x))
  WEFT_OF_X("atan", atan2(x, like(x, 1)))
  WEFT_OF_X("asin", atan2(x, other_leg(x)))
  WEFT_OF_X("acos", atan2(other_leg(x), x))
  WEFT_OF_X("sinh", sinh(x))
  WEFT_OF_X("cosh", cosh(x))
  WEFT_OF_X("asinh", asinh(x))
  WEFT_OF_X("acosh", acosh(x))
  WEFT_OF_X("atanh", atanh(x))
  if constexpr (std::is_same_v<T, float>) {
    WEFT_OF_X("erfc", in_doubles(Erfc(), x))
    WEFT_FUNCTION("pow", (V x, V y), in_doubles(RoughPow(), x, y), 0, 1)
  } else {
    WEFT_OF_X("exp", exp(x))
    WEFT_OF_X("expm1", expm1(x))
    WEFT_OF_X("log", log(x))
    WEFT_OF_X("log1p", log1p(x))
    WEFT_OF_X("sin", sin(x))
    WEFT_OF_X("cos", cos(x))
    WEFT_OF_X("tanh", tanh(x))
    WEFT_OF_X("erf", erf(x))
    WEFT_OF_X("erfc", erfc(x))
    WEFT_OF_X("sigmoid", sigmoid(x))
    WEFT_OF_X("softplus", softplus(x))
    WEFT_OF_X("silu", (x * sigmoid(x)))
    WEFT_OF_X("mish", (x * tanh(softplus(x))))
    WEFT_OF_X("gelu", (x * like(x, 0.5) * erfc(x * like(x, -std::numbers::sqrt2 / 2))))
    WEFT_OF_X("geluTanh",
              (x * sigmoid(x * like(x, 1.5957691216057308) * (like(x, 1) + like(x, 0.044715) * x * x))))
    WEFT_OF_X("square", (x * x))
    WEFT_OF_X("cube", (x * x * x))
    WEFT_OF_X("sqrt", hn::Sqrt(x))
    WEFT_OF_X("reciprocal", like(x, 1) / x)
  }
  return nullptr;
}

#undef WEFT_OF_X
#undef WEFT_FUNCTION

}  // namespace weft::simd::HWY_NAMESPACE::math
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::simd {

ElementLoop::Function find_function(std::string_view name, DType dtype) {
  if (dtype == DType::kFloat32) return WEFT_SIMD_DISPATCH(math::find_function<float>)(name);
  return dtype == DType::kFloat64 ? WEFT_SIMD_DISPATCH(math::find_function<double>)(name) : nullptr;
}

}  // namespace weft::simd
#endif
