#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <type_traits>

#include "ops/core/loops/checkpoint.h"

namespace weft {

/// Evenly spaced lines of evenly spaced elements: the part of a tensor that one batch of transforms covers.
template <class T>
struct Lines {
  T* data;
  int64_t distance;
  int64_t stride = 1;

  T* line(int64_t index) const { return data + index * distance; }
};

/// Copies the first `length` elements of `count` lines, converting reals to complex numbers if need be.
template <class From, class To>
void copy_lines(Lines<From> from, Lines<To> to, int64_t count, int64_t length) {
  if (from.stride == 1 && to.stride == 1) {
    for (const auto [begin, end] : Stretches(length)) {
      for (int64_t line = 0; line < count; ++line)
        std::copy(from.line(line) + begin, from.line(line) + end, to.line(line) + begin);
    }
    return;
  }
  // Lines that run down columns share cache lines, so all advance together, a few elements at a time.
  constexpr int64_t kTile = 8;
  for (int64_t begin = 0; begin < length; begin += kTile) {
    if (begin % kCheckpointWork == kCheckpointWork - kTile) checkpoint();
    const int64_t end = std::min(begin + kTile, length);
    for (int64_t line = 0; line < count; ++line) {
      const From* source = from.line(line);
      To* target = to.line(line);
      for (int64_t i = begin; i < end; ++i) target[i * to.stride] = source[i * from.stride];
    }
  }
}

}  // namespace weft
