#include "graph/passes/weights/compress_weights.h"

#include <algorithm>
#include <cmath>

#include "graph/passes/pipeline.h"
#include "graph/passes/weights/weights.h"
#include "graph/pattern.h"
#include "ops/core/evaluate.h"
#include "ops/index/blocks.h"
#include "ops/simd/math/floats.h"

namespace weft {
namespace {

constexpr int64_t kFewestToCompress = 1024;
constexpr int64_t kInt4Block = 32;
/// Shorter rows are seldom weights: the tables of a rotary embedding are such.
constexpr int64_t kShortestInt4Row = 128;
constexpr float kLargestFloat16 = 65504;

/// For each block along the axis. With 4 bits, the weight of the largest magnitude gets the code -8, which
/// has no positive twin.
Tensor block_scales(const Tensor& weights, int axis, int64_t block, DType dtype) {
  const AxisSplit split(weights.shape(), axis);
  Shape shape = weights.shape();
  shape[axis] = ceil_div(split.length, block);
  Tensor scales = Tensor::zeros(DType::kFloat32, shape);
  for (int64_t line = 0; line < split.outer * split.length; ++line) {
    const float* values = weights.data<float>() + line * split.inner;
    float* peaks = scales.data<float>() +
                   (line / split.length * shape[axis] + line % split.length / block) * split.inner;
    for (int64_t i = 0; i < split.inner; ++i)
      peaks[i] = std::abs(values[i]) > std::abs(peaks[i]) ? values[i] : peaks[i];
  }
  for (float& scale : std::span(scales.data<float>(), scales.size())) {
    scale = dtype == DType::kInt4 ? scale / -8 : std::abs(scale) / 127;
    if (!std::isnormal(scale)) scale = 1;
  }
  return scales;
}

class Compressor {
 public:
  Compressor(DType dtype, Workers& workers) : dtype_(dtype), workers_(workers) {}

  void visit(Rewriter& r, const Node& node) const {
    for (ValueId value : std::vector(node.inputs)) {
      std::optional<int> axis = value != kNoValue ? inner_axis_of_weights(r, node, value) : std::nullopt;
      if (!axis) continue;
      // Tied weights are transposed on their way.
      const std::optional<Match> transposed =
          r.rank(value) == 2 ? match(r, transposed_, value) : std::nullopt;
      const std::optional<Weights> weights = Weights::find(r, value);
      if (transposed) value = transposed->node().input(0);
      if (!weights || r.constant_of(value) == nullptr || weights->is_compressed() ||
          weights->elements.size() < kFewestToCompress)
        continue;
      r.set_origin(r.graph().values[value].name);
      const ValueId narrow =
          compressed(r, weights->elements, static_cast<int>(weights->order[*axis + weights->order.size()]));
      if (narrow != kNoValue) r.replace(value, narrow);
      weights->elements.release_pages();
    }
  }

 private:
  ValueId compressed(Rewriter& r, const Tensor& weights, int axis) const {
    const float peak = simd::peak_magnitude(weights.data<float>(), weights.size());
    if (!std::isfinite(peak) || (dtype_ == DType::kFloat16 && peak > kLargestFloat16)) return kNoValue;
    if (dtype_ == DType::kFloat16)
      return r.cast(r.constant(evaluate("cast", {weights}, {{"dtype", dtype_}}, &workers_)), DType::kFloat32);
    const DType dtype = weights.rank() == 2 && weights.dim(axis) >= kShortestInt4Row ? dtype_ : DType::kInt8;
    const int64_t block = dtype == DType::kInt4 ? kInt4Block : weights.dim(axis);
    Attributes attrs{{"axis", axis}, {"blockSize", block}};
    Tensor scales;
    if (weights.rank() > 2 && axis == 1) {  // Filters.
      const int64_t size = weights.size() / weights.dim(0);
      scales =
          block_scales(weights.reshaped({weights.dim(0), size}), 1, size, dtype).reshaped({weights.dim(0)});
      attrs = {{"axis", 0}};
    } else {
      scales = block_scales(weights, axis, block, dtype);
    }
    const Tensor codes =
        evaluate("quantize", {weights, scales}, Attributes(attrs).set("dtype", dtype), &workers_);
    return r.add("dequantize", {r.constant(codes), r.constant(scales)}, attrs);
  }

  DType dtype_;
  Workers& workers_;
  Pattern transposed_ = pattern::op("transpose");
};

}  // namespace

void compress_weights(Graph& graph, DType dtype, Workers& workers) {
  const Compressor compressor(dtype, workers);
  for_each_graph(graph, [&](Graph& part) {
    rewrite(part, [&](Rewriter& r, const Node& node) { compressor.visit(r, node); });
  });
}

}  // namespace weft
