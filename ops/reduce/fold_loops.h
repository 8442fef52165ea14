// The two innermost loops of every reduction.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <limits>

#include "ops/core/loops/vectorized.h"
#include "ops/reduce/reducers.h"

namespace weft {

/// Reducer::combine. The compiler would turn nested tests for NaNs into branches, so here they set bits.
template <class Reducer, class State>
State combine_lanes(State a, State b) {
  constexpr bool kLargest = std::is_same_v<Reducer, reducer::Max<State>>;
  if constexpr (std::is_floating_point_v<State> &&
                (kLargest || std::is_same_v<Reducer, reducer::Min<State>>)) {
    using Bits = std::conditional_t<sizeof(State) == 4, uint32_t, uint64_t>;
    const State best = (kLargest ? b > a : b < a) ? b : a;
    const Bits nan =
        std::isunordered(a, b) ? std::bit_cast<Bits>(std::numeric_limits<State>::quiet_NaN()) : 0;
    return std::bit_cast<State>(std::bit_cast<Bits>(best) | nan);
  } else {
    return Reducer::combine(a, b);
  }
}

template <class Reducer, class T>
void fold_row(typename Reducer::State* states, const T* x, int64_t count) {
  WEFT_LANES for (int64_t i = 0; i < count; ++i) states[i] =
      combine_lanes<Reducer>(states[i], Reducer::lift(x[i]));
}

/// Several rows at a time, so that the states are seldom loaded and stored.
template <class Reducer, class T>
void fold_rows(typename Reducer::State* states, const T* x, int64_t stride, int64_t rows, int64_t count) {
  for (; rows >= 4; rows -= 4, x += 4 * stride) {
    WEFT_LANES for (int64_t i = 0; i < count; ++i) {
      const auto two = [&](int64_t at) {
        return combine_lanes<Reducer>(Reducer::lift(x[at]), Reducer::lift(x[at + stride]));
      };
      states[i] = combine_lanes<Reducer>(states[i], combine_lanes<Reducer>(two(i), two(i + 2 * stride)));
    }
  }
  for (; rows > 0; --rows, x += stride) fold_row<Reducer>(states, x, count);
}

/// Contiguous elements, folded in many lanes and then pairwise.
template <class Reducer, class T>
typename Reducer::State fold_line(const T* x, int64_t length) {
  using State = typename Reducer::State;
  constexpr int64_t kLanes = std::clamp<int64_t>(128 / sizeof(State), 16, 32);
  std::array<State, kLanes> lanes;
  WEFT_LANES for (int64_t i = 0; i < kLanes; ++i) lanes[i] = Reducer::identity();
  const int64_t first = length / kLanes * kLanes;
  fold_rows<Reducer>(lanes.data(), x, kLanes, length / kLanes, kLanes);
  fold_row<Reducer>(lanes.data(), x + first, length - first);
#pragma GCC unroll 5
  for (int64_t half = kLanes / 2; half > 0; half /= 2) {
    for (int64_t i = 0; i < half; ++i) lanes[i] = combine_lanes<Reducer>(lanes[i], lanes[half + i]);
  }
  return lanes[0];
}

}  // namespace weft
