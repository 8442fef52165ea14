#pragma once

#include <algorithm>
#include <cstdint>

#include "ops/core/kernel_context.h"
#include "ops/reduce/reduction_layout.h"

namespace weft {

/// The most lines that are walked side by side.
constexpr int64_t kMostLines = 256;

/// Shares out the lines along an axis. Calls `body(outer, first, count)` for groups of lines that are
/// neighbours in memory: those from `first` on, among the inner positions.
inline void for_each_line_group(KernelContext& c, const AxisSplit& split,
                                FunctionRef<void(int64_t outer, int64_t first, int64_t count)> body) {
  constexpr int64_t kTaskElements = 16384;
  const int64_t across = ceil_div(split.inner, kMostLines);
  const int64_t grain = kTaskElements / (split.length * std::min(split.inner, kMostLines));
  c.parallel_ranges(split.outer * across, grain, [&](int64_t begin, int64_t end, int /*worker*/) {
    for (int64_t group = begin; group < end; ++group) {
      const int64_t first = group % across * kMostLines;
      body(group / across, first, std::min(kMostLines, split.inner - first));
    }
  });
}

}  // namespace weft
