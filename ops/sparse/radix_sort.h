#pragma once

#include <cstdint>

#include "ops/core/loops/parallel.h"

namespace weft {

/// The bits [low, high) of a 64-bit item.
struct BitRange {
  int low;
  int high;

  int width() const { return high - low; }
  uint64_t of(uint64_t item) const {
    return item >> static_cast<unsigned>(low) & ((uint64_t{1} << static_cast<unsigned>(width())) - 1);
  }
};

/// The counters that radix_sort needs for each thread.
constexpr int64_t kRadixCounters = 1024;

/// Sorts stably by `key`, which is 1 to 63 bits wide, from `items` into `sorted`. The items are destroyed.
void radix_sort(Workers& workers, uint64_t* items, uint64_t* sorted, int64_t count, BitRange key,
                int64_t* counters);

}  // namespace weft
