#pragma once

#include "ops/core/tensor/tensor.h"
#include "ops/simd/integer/integer_gemm.h"

namespace weft {

/// The weights of an integer convolution as matrices, one for each GEMM. The columns are its outputs, and
/// the rows run over the taps and, within each tap, over its inputs. A GEMM covers one group, or as many
/// narrow ones as fill a vector.
struct IntegerFilters {
  /// For weights of the shape [outputs, channels / groups, kernel...].
  IntegerFilters(const Shape& weights, int64_t groups);

  int64_t rows() const { return taps * inputs; }

  /// Writes all the matrices to `reordered`, of rows() bytes for each output, and returns the first.
  /// `zero_points` may be absent.
  simd::ByteMatrix reorder(const Tensor& weights, const Tensor& zero_points, uint8_t* reordered) const;
  /// Packs what reorder() returned, one matrix after the other.
  void pack(const simd::ByteMatrix& matrix, const Tensor& zero_points, const simd::IntegerPacking& packing,
            std::byte* packed) const;

  Shape kernel;
  int64_t taps;
  int64_t merged_groups;
  int64_t products;
  // Of one GEMM.
  int64_t inputs;
  int64_t outputs;
};

}  // namespace weft
