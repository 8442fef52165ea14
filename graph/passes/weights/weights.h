// Constant weights, as narrow as the file holds them, and the one step that packs them.
#pragma once

#include <algorithm>
#include <optional>

#include "graph/passes/pass.h"
#include "graph/rewriter.h"
#include "ops/simd/gemm/weights.h"

namespace weft {

/// If the node takes `value` as its weights: the axis of those, counted from the end, that its results sum or
/// run along. For a convolution, that is the first of several.
std::optional<int> inner_axis_of_weights(const Rewriter& r, const Node& node, ValueId value);

/// Whether the node only widens a constant on its way to being weights. Folding leaves that to the passes
/// that pack.
bool widens_weights(const Rewriter& r, const Node& node);

/// A convolution with fewer gains nothing by narrow weights: they are reused from the cache.
constexpr int64_t kFewestNarrowFilterWeights = 1 << 18;

/// Floats that follow from constants by a `dequantize`, casts, transposes and slices from the start.
struct Weights {
  static std::optional<Weights> find(const Rewriter& r, ValueId value);

  bool is_compressed() const { return elements.dtype() != DType::kFloat32; }
  bool has_codes() const { return scale.defined(); }
  /// Whether it is all of `elements`, as they lie.
  bool is_whole() const { return std::ranges::is_sorted(order) && shape == elements.shape(); }
  /// Whether each position along the axis has one scale and one zero point.
  bool is_scaled_along(int outer_axis) const;
  /// Whether matrices with their rows along this axis can be packed.
  bool can_pack(int row_axis) const;
  /// As float32. Only if is_whole().
  Tensor widened(Workers* workers) const;

  Tensor elements;
  // As in `dequantize`, if it has codes.
  Tensor scale;
  Tensor zero_point;
  int axis = 0;
  int64_t block = 0;

  Shape order;  ///< Axis i of the weights is axis order[i] of the elements.
  Shape shape;
};

/// The matrices of weights that can_pack(). If there is a third axis, it is the first.
class WeightPacker {
 public:
  WeightPacker(Weights weights, int row_axis, int column_axis);

  /// It suits all the matrices.
  const simd::WeightLayout& layout() const { return layout_; }
  /// Packs some columns of one matrix.
  void pack(int64_t index, int64_t first_column, int64_t columns, std::byte* panels, Workers& workers) const;
  /// All of the first, as a tensor of bytes.
  Tensor packed(Workers& workers) const;
  void release_pages() const;

 private:
  simd::WeightMatrix matrix(int64_t index) const;
  simd::MatrixView parameter(const Tensor& floats, int64_t index) const;

  Weights weights_;
  int row_axis_;
  int column_axis_;
  Tensor scales_;
  Tensor zero_points_;
  simd::WeightLayout layout_;
};

}  // namespace weft
