// The reducers of the GPU. Most cards compute in float64 at a sixty-fourth of float32's rate, so these reach
// the range and accuracy of the CPU's wide accumulators without it.
#pragma once

#include "ops/reduce/reducers.h"

namespace weft::cuda {
namespace single {

/// Also sums the elements scaled down, in case the plain sum overflows on its way.
template <class T>
struct Sum {
  using Plain = reducer::CompensatedSum<T>;
  struct State {
    typename Plain::State plain;
    T shrunk;
  };

  WEFT_HOST_DEVICE static State identity() { return {Plain::identity(), 0}; }
  WEFT_HOST_DEVICE static State lift(T x) { return {Plain::lift(x), x * 0x1p-64F}; }
  WEFT_HOST_DEVICE static State combine(State a, State b) {
    return {Plain::combine(a.plain, b.plain), a.shrunk + b.shrunk};
  }
  WEFT_HOST_DEVICE static T finish(State state, int64_t /*count*/) {
    return is_nan(state.plain.lost) ? state.shrunk * 0x1p64F : Plain::total(state.plain);
  }
};

template <class T>
struct Mean : Sum<T> {
  WEFT_HOST_DEVICE static T finish(typename Mean::State state, int64_t count) {
    const T divisor = static_cast<float>(count);
    return is_nan(state.plain.lost) ? state.shrunk / divisor * 0x1p64F
                                    : Mean::Plain::total(state.plain) / divisor;
  }
};

/// Keeps the exponent apart, so that no partial product leaves the range.
struct Prod {
  struct State {
    float mantissa;
    int64_t exponent;
  };

  WEFT_HOST_DEVICE static State identity() { return {1, 0}; }
  WEFT_HOST_DEVICE static State lift(float x) {
    int exponent = 0;
    const float mantissa = std::isfinite(x) ? frexpf(x, &exponent) : x;
    return {mantissa, exponent};
  }
  WEFT_HOST_DEVICE static State combine(State a, State b) {
    const State product = lift(a.mantissa * b.mantissa);
    return {product.mantissa, product.exponent + a.exponent + b.exponent};
  }
  WEFT_HOST_DEVICE static float finish(State state, int64_t /*count*/) {
    return ldexpf(state.mantissa,
                  static_cast<int>(larger<int64_t>(-400, smaller<int64_t>(state.exponent, 400))));
  }
};

}  // namespace single

template <class Reducer>
struct GpuReducer : Reducer {};
template <>
struct GpuReducer<reducer::Sum<float>> : single::Sum<float> {};
template <>
struct GpuReducer<reducer::Sum<Complex64>> : single::Sum<Complex64> {};
template <>
struct GpuReducer<reducer::Mean<float>> : single::Mean<float> {};
template <>
struct GpuReducer<reducer::Mean<Complex64>> : single::Mean<Complex64> {};
template <>
struct GpuReducer<reducer::Prod<float>> : single::Prod {};
template <>
struct GpuReducer<reducer::LogSumExp<float>> : reducer::LogSumExpIn<float, float> {};

}  // namespace weft::cuda
