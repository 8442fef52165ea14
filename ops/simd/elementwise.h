// Elementwise loops on floats. An element's result does not depend on its place in the array, and the output
// may be the very memory of an input.
#pragma once

#include <cstdint>

namespace weft::simd {

/// An input array. With a step of 0 it is one element, repeated.
template <class T>
struct Source {
  const T* data;
  int64_t step = 1;
};

/// Functions of x and of up to two parameters, alpha and beta.
enum class Unary : std::uint8_t {
  kNeg,
  kAbs,
  kSign,
  kSquare,
  kCube,
  kSqrt,
  kRsqrt,
  kReciprocal,
  kFloor,
  kCeil,
  kRound,
  kExp,
  kExpm1,
  kLog,
  kLog1p,
  kSin,
  kCos,
  kTanh,
  kErf,
  kRelu,
  kSigmoid,
  kSilu,
  kSoftplus,
  kSoftsign,
  kMish,
  kHardSwish,
  kGelu,
  kGeluTanh,
  kLeakyRelu,
  kElu,
  kHardSigmoid,
  kScale,  ///< alpha·x
  kShift,  ///< x + alpha
  kClip,   ///< To the range from alpha to beta, which are not NaNs.
};

enum class Binary : std::uint8_t { kAdd, kSub, kMul, kDiv, kMin, kMax, kPrelu, kAxpy };
enum class Comparison : std::uint8_t { kEqual, kNotEqual, kLess, kLessEqual, kGreater, kGreaterEqual };

void apply(Unary function, Source<float> x, float* y, int64_t n, float alpha = 0, float beta = 0);
void apply(Binary function, Source<float> a, Source<float> b, float* y, int64_t n, float alpha = 0);
void apply(Comparison function, Source<float> a, Source<float> b, bool* y, int64_t n);

/// y = condition ? a : b. Only moves bits, so it serves every 4-byte type.
void select(Source<bool> condition, Source<float> a, Source<float> b, float* y, int64_t n);

}  // namespace weft::simd
