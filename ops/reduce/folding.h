// The walk that all reductions share. It is compiled once; only the innermost loops know their types.
#pragma once

#include <cstdint>
#include <memory>

#include "ops/core/kernel_context.h"
#include "ops/core/loops/block_copy.h"
#include "ops/pointwise/tape.h"

namespace weft {

/// A reducer's loops over an array of states, one for each of `columns` outputs.
struct Folding {
  static constexpr int64_t kLargestState = 32;

  int64_t state_bytes;
  void (*start)(void* states, int64_t columns);
  /// Folds each column of `x` into its state. Either its rows are contiguous, or else its columns.
  void (*fold)(void* states, const Block& x, int64_t rows, int64_t columns);
  void (*merge)(void* states, const void* others, int64_t columns);
  void (*finish)(const void* states, void* y, int64_t y_stride, int64_t columns, int64_t count);
};

/// A reduction's attributes, read once.
struct ReductionSettings {
  explicit ReductionSettings(const KernelContext& c);

  std::unique_ptr<const Tape> prologue;  ///< Or null.
  Shape shape;                           ///< Of what is reduced.
  PerAxis<bool> reduced;
};

/// The order of folding depends on the shapes and strides of the inputs alone.
void fold_axes(KernelContext& c, const ReductionSettings& settings, const Folding& folding);

}  // namespace weft
