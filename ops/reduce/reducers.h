// How elements are folded into one, for both CPU and CUDA code. A reducer lifts each element into a State,
// combines states in any grouping, and finishes one that stands for `count` elements.
#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "ops/elementwise/arithmetic.h"

namespace weft::reducer {

/// Floats accumulate in double precision, and integers in 64 bits, which wrap round.
template <class T>
using Wide =
    std::conditional_t<kIsComplex<T>, Complex128,
                       std::conditional_t<std::is_floating_point_v<T>, double,
                                          std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>>>;

template <class To, class From>
WEFT_HOST_DEVICE To resized(From x) {
  if constexpr (kIsComplex<From>) {
    return {static_cast<RealOf<To>>(x.re), static_cast<RealOf<To>>(x.im)};
  } else {
    return static_cast<To>(x);
  }
}

template <class T>
struct WideSum {
  using State = Wide<T>;

  WEFT_HOST_DEVICE static State identity() { return 0; }
  WEFT_HOST_DEVICE static State lift(T x) { return resized<State>(x); }
  WEFT_HOST_DEVICE static State combine(State a, State b) { return wrapping_add(a, b); }
  WEFT_HOST_DEVICE static Wide<T> total(State state) { return state; }
};

/// Doubles have no wider type, so the rounding errors are summed beside them (Knuth's two-sum).
template <class T>
struct CompensatedSum {
  struct State {
    T sum;
    T lost;
  };

  WEFT_HOST_DEVICE static State identity() { return {0, 0}; }
  WEFT_HOST_DEVICE static State lift(T x) { return {x, 0}; }
  WEFT_HOST_DEVICE static State combine(State a, State b) {
    const T sum = a.sum + b.sum;
    const T taken = sum - a.sum;
    return {sum, a.lost + (b.lost + ((a.sum - (sum - taken)) + (b.sum - taken)))};
  }
  /// An infinite sum makes its error a NaN.
  WEFT_HOST_DEVICE static T total(State state) {
    return is_nan(state.lost) ? state.sum : state.sum + state.lost;
  }
};

template <class T>
struct Sum : std::conditional_t<std::is_same_v<RealOf<T>, double>, CompensatedSum<T>, WideSum<T>> {
  WEFT_HOST_DEVICE static T finish(typename Sum::State state, int64_t /*count*/) {
    return resized<T>(Sum::total(state));
  }
};

/// The mean of nothing is a NaN, or the integer 0.
template <class T>
struct Mean : Sum<T> {
  WEFT_HOST_DEVICE static T finish(typename Mean::State state, int64_t count) {
    if (kIsInteger<T> && count == 0) return 0;
    return resized<T>(Mean::total(state) / Wide<T>(static_cast<RealOf<Wide<T>>>(count)));
  }
};

template <class T>
struct Prod {
  using State = Wide<T>;

  WEFT_HOST_DEVICE static State identity() { return 1; }
  WEFT_HOST_DEVICE static State lift(T x) { return resized<State>(x); }
  WEFT_HOST_DEVICE static State combine(State a, State b) { return wrapping_mul(a, b); }
  WEFT_HOST_DEVICE static T finish(State state, int64_t /*count*/) { return resized<T>(state); }
};

/// The end of T's range. std::numeric_limits is not for device code.
template <class T, bool kHighest>
WEFT_HOST_DEVICE T extreme() {
  if constexpr (std::is_floating_point_v<T>) {
    return kHighest ? INFINITY : -INFINITY;
  } else if constexpr (std::is_signed_v<T>) {
    return static_cast<T>((uint64_t{1} << (8 * sizeof(T) - 1)) - (kHighest ? 1 : 0));
  } else {
    return static_cast<T>(kHighest ? ~uint64_t{0} : 0);
  }
}

template <class T, bool kLargest>
struct Extremum {
  using State = T;

  WEFT_HOST_DEVICE static T identity() { return extreme<T, !kLargest>(); }
  WEFT_HOST_DEVICE static T lift(T x) { return x; }
  WEFT_HOST_DEVICE static T combine(T a, T b) { return kLargest ? larger(a, b) : smaller(a, b); }
  WEFT_HOST_DEVICE static T finish(T state, int64_t /*count*/) { return state; }
};

template <class T>
using Min = Extremum<T, false>;
template <class T>
using Max = Extremum<T, true>;

template <class T, class Total>
struct LogSumExpIn {
  /// Stands for exp(peak)·scaled.
  struct State {
    T peak;
    Total scaled;
  };

  WEFT_HOST_DEVICE static State identity() { return {-INFINITY, 0}; }
  WEFT_HOST_DEVICE static State lift(T x) { return {x, 1}; }
  WEFT_HOST_DEVICE static State combine(State a, State b) {
    if (a.peak == b.peak) return {a.peak, a.scaled + b.scaled};  // Infinities have no difference.
    const T ratio = std::exp(-std::abs(a.peak - b.peak));
    return a.peak > b.peak ? State{a.peak, a.scaled + b.scaled * ratio}
                           : State{b.peak, b.scaled + a.scaled * ratio};
  }
  WEFT_HOST_DEVICE static T finish(State state, int64_t /*count*/) {
    return static_cast<T>(state.peak + std::log(state.scaled));
  }
};

template <class T>
using LogSumExp = LogSumExpIn<T, double>;

/// Whether a later `candidate` replaces `best` in argMax (or argMin). A NaN beats every number.
template <bool kLargest, class T>
WEFT_HOST_DEVICE bool displaces(T candidate, T best, bool last) {
  if (is_nan(best)) return last && is_nan(candidate);
  return is_nan(candidate) || (candidate == best ? last : (candidate > best) == kLargest);
}

}  // namespace weft::reducer
