#include "ops/simd/elementwise.h"

#include <algorithm>
#include <array>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/simd/elementwise.cpp"
#include "ops/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::simd::HWY_NAMESPACE {
namespace {

using math::splat;
using math::Tag;
using math::Vector;
using ByteTag = hn::Rebind<uint8_t, Tag>;

constexpr int64_t kLanes = hn::MaxLanes(Tag());

HWY_INLINE Vector load(Source<float> source, int64_t i) {
  return hn::LoadU(Tag(), source.data + i * source.step);
}

HWY_INLINE hn::Mask<Tag> load(Source<bool> source, int64_t i) {
  const auto bytes = hn::LoadU(ByteTag(), reinterpret_cast<const uint8_t*>(source.data + i * source.step));
  return hn::RebindMask(Tag(), hn::PromoteTo(math::IntTag(), bytes) > hn::Zero(math::IntTag()));
}

HWY_INLINE void store(Vector value, float* to) { hn::StoreU(value, Tag(), to); }

HWY_INLINE void store(hn::Mask<Tag> mask, bool* to) {
  const auto ones =
      hn::ShiftRight<31>(hn::BitCast(hn::RebindToUnsigned<Tag>(), hn::VecFromMask(Tag(), mask)));
  hn::StoreU(hn::U8FromU32(ones), ByteTag(), reinterpret_cast<uint8_t*>(to));
}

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

// The loops below take whole vectors. One copy of each serves the ends of arrays too.
#define WEFT_CASE(name, expression)           \
  case decltype(function)::name:              \
    for (int64_t i = 0; i < n; i += kLanes) { \
      WEFT_OPERANDS;                          \
      store(expression, out + i);             \
    }                                         \
    return

#define WEFT_OPERANDS const Vector x = load(first, i)
HWY_NOINLINE void whole_vectors(Unary function, float alpha_value, float beta_value, float* out, int64_t n,
                                Source<float> first) {
  const Vector alpha = splat(alpha_value);
  const Vector beta = splat(beta_value);
  switch (function) {
    WEFT_CASE(kNeg, hn::Neg(x));
    WEFT_CASE(kAbs, hn::Abs(x));
    WEFT_CASE(kSign, sign(x));
    WEFT_CASE(kSquare, (x * x));
    WEFT_CASE(kCube, (x * x * x));
    WEFT_CASE(kSqrt, hn::Sqrt(x));
    WEFT_CASE(kRsqrt, splat(1) / hn::Sqrt(x));
    WEFT_CASE(kReciprocal, splat(1) / x);
    WEFT_CASE(kFloor, signed_like(hn::Floor(x), x));
    WEFT_CASE(kCeil, signed_like(hn::Ceil(x), x));
    WEFT_CASE(kRound, signed_like(hn::Round(x), x));
    WEFT_CASE(kExp, math::exp(x));
    WEFT_CASE(kExpm1, math::expm1(x));
    WEFT_CASE(kLog, math::log(x));
    WEFT_CASE(kLog1p, math::log1p(x));
    WEFT_CASE(kSin, math::sin(x));
    WEFT_CASE(kCos, math::cos(x));
    WEFT_CASE(kTanh, math::tanh(x));
    WEFT_CASE(kErf, math::erf(x));
    WEFT_CASE(kRelu, math::at_least(x, splat(0)));
    WEFT_CASE(kSigmoid, math::sigmoid(x));
    WEFT_CASE(kSilu, math::silu(x));
    WEFT_CASE(kSoftplus, math::softplus(x));
    WEFT_CASE(kSoftsign, x / (hn::Abs(x) + splat(1)));
    WEFT_CASE(kMish, (x * math::tanh(math::softplus(x))));
    WEFT_CASE(kHardSwish, (x * hard_sigmoid(x, splat(1.0F / 6), splat(0.5F))));
    WEFT_CASE(kGelu, math::gelu(x));
    WEFT_CASE(kGeluTanh, math::gelu_tanh(x));
    WEFT_CASE(kLeakyRelu, if_negative(x, (alpha * x)));
    WEFT_CASE(kElu, if_negative(x, (alpha * math::expm1(x))));
    WEFT_CASE(kHardSigmoid, hard_sigmoid(x, alpha, beta));
    WEFT_CASE(kScale, (alpha * x));
    WEFT_CASE(kShift, x + alpha);
    WEFT_CASE(kClip, math::at_most(math::at_least(x, alpha), beta));
  }
}
#undef WEFT_OPERANDS

#define WEFT_OPERANDS              \
  const Vector a = load(first, i); \
  const Vector b = load(second, i)
HWY_NOINLINE void whole_vectors(Binary function, float alpha, float /*beta*/, float* out, int64_t n,
                                Source<float> first, Source<float> second) {
  switch (function) {
    WEFT_CASE(kAdd, a + b);
    WEFT_CASE(kSub, a - b);
    WEFT_CASE(kMul, (a * b));
    WEFT_CASE(kDiv, a / b);
    WEFT_CASE(kMin, hn::IfThenElse(hn::IsNaN(b), b, math::at_most(a, b)));
    WEFT_CASE(kMax, hn::IfThenElse(hn::IsNaN(b), b, math::at_least(a, b)));
    WEFT_CASE(kPrelu, if_negative(a, (a * b)));
    WEFT_CASE(kAxpy, hn::MulAdd(splat(alpha), a, b));
  }
}

HWY_NOINLINE void whole_vectors(Comparison function, float /*alpha*/, float /*beta*/, bool* out, int64_t n,
                                Source<float> first, Source<float> second) {
  switch (function) {
    WEFT_CASE(kEqual, a == b);
    WEFT_CASE(kNotEqual, hn::Not(a == b));
    WEFT_CASE(kLess, a < b);
    WEFT_CASE(kLessEqual, a <= b);
    WEFT_CASE(kGreater, a > b);
    WEFT_CASE(kGreaterEqual, a >= b);
  }
}
#undef WEFT_OPERANDS
#undef WEFT_CASE

struct Selection {};

HWY_NOINLINE void whole_vectors(Selection /*function*/, float /*alpha*/, float /*beta*/, float* out,
                                int64_t n, Source<bool> condition, Source<float> a, Source<float> b) {
  for (int64_t i = 0; i < n; i += kLanes)
    store(hn::IfThenElse(load(condition, i), load(a, i), load(b, i)), out + i);
}

/// A source, with a whole vector to stand in for its repeated element or for its last few.
template <class T>
class Padded {
 public:
  HWY_INLINE Padded(Source<T> source, int64_t whole, int64_t n) : source_(source) {
    if (source.step == 0 || whole < n) lanes_.fill(source.data[whole * source.step]);
    if (source.step != 0) std::copy(source.data + whole, source.data + n, lanes_.data());
  }

  HWY_INLINE Source<T> body() const { return source_.step == 0 ? tail() : source_; }
  HWY_INLINE Source<T> tail() const { return {lanes_.data(), 0}; }

 private:
  Source<T> source_;
  std::array<T, kLanes> lanes_{};
};

template <class Function, class Out, class... In>
HWY_INLINE void any_length(Function function, float alpha, float beta, Out* out, int64_t n,
                           Source<In>... in) {
  const int64_t whole = n / kLanes * kLanes;
  if (whole == n && (... && (in.step != 0))) return whole_vectors(function, alpha, beta, out, n, in...);
  [&](const Padded<In>&... padded) HWY_ATTR {
    if (whole > 0) whole_vectors(function, alpha, beta, out, whole, padded.body()...);
    if (whole == n) return;
    std::array<Out, kLanes> last{};
    whole_vectors(function, alpha, beta, last.data(), kLanes, padded.tail()...);
    std::copy_n(last.data(), n - whole, out + whole);
  }(Padded<In>(in, whole, n)...);
}

}  // namespace

void apply_unary(Unary function, Source<float> x, float* y, int64_t n, float alpha, float beta) {
  any_length(function, alpha, beta, y, n, x);
}

void apply_binary(Binary function, Source<float> a, Source<float> b, float* y, int64_t n, float alpha) {
  any_length(function, alpha, 0, y, n, a, b);
}

void compare(Comparison function, Source<float> a, Source<float> b, bool* y, int64_t n) {
  any_length(function, 0, 0, y, n, a, b);
}

void select_lanes(Source<bool> condition, Source<float> a, Source<float> b, float* y, int64_t n) {
  any_length(Selection(), 0, 0, y, n, condition, a, b);
}

}  // namespace weft::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::simd {

void apply(Unary function, Source<float> x, float* y, int64_t n, float alpha, float beta) {
  WEFT_SIMD_DISPATCH(apply_unary)(function, x, y, n, alpha, beta);
}

void apply(Binary function, Source<float> a, Source<float> b, float* y, int64_t n, float alpha) {
  WEFT_SIMD_DISPATCH(apply_binary)(function, a, b, y, n, alpha);
}

void apply(Comparison function, Source<float> a, Source<float> b, bool* y, int64_t n) {
  WEFT_SIMD_DISPATCH(compare)(function, a, b, y, n);
}

void select(Source<bool> condition, Source<float> a, Source<float> b, float* y, int64_t n) {
  WEFT_SIMD_DISPATCH(select_lanes)(condition, a, b, y, n);
}

}  // namespace weft::simd
#endif
