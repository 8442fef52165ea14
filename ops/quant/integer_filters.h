#pragma once

#include "ops/core/tensor.h"
#include "ops/simd/integer_gemm.h"

namespace weft {

/// The weights of an integer convolution as one matrix for each group. Its columns are the group's outputs,
/// and its rows run over the taps and, within each tap, over the group's inputs.
struct IntegerFilters {
  /// For weights of the shape [outputs, channels / groups, kernel...].
  IntegerFilters(const Shape& weights, int64_t group_count);

  int64_t rows() const { return taps * group_inputs; }

  /// Copies the weights into `reordered`, a dense tensor of as many, and returns the matrix of the first
  /// group.
  simd::ByteMatrix reorder(const Tensor& weights, const Tensor& reordered) const;
  /// Packs each group of what reorder() returned, one after the other. `zero_points` may be absent.
  void pack(const simd::ByteMatrix& matrix, const Tensor& zero_points, const simd::IntegerPacking& packing,
            std::byte* packed) const;

  Shape kernel;
  int64_t taps;
  int64_t groups;
  int64_t group_inputs;
  int64_t group_outputs;
};

}  // namespace weft
