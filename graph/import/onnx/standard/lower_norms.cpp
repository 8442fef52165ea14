// The softmax family and the normalisations that take their statistics from the input.
#include <cmath>
#include "graph/import/onnx/standard/heads.h"
#include "graph/import/ranks.h"
#include "ops/core/copy.h"

namespace weft::onnx {
namespace {

/// Before opset 13, these ops worked on all the axes from `axis` on, as one.
Expr along_axis(Lowering& n, Expr (*apply)(Lowering&, Expr x, int64_t axis)) {
  const Expr x = n.input();
  if (n.opset() >= 13) return apply(n, x, n.get_int("axis", -1));
  const int64_t axis = n.get_int("axis", 1);
  if (axis == -1 || (x.type().ranked && normalize_axis(axis, x.rank()) == x.rank() - 1))
    return apply(n, x, -1);
  return apply(n, x.apply("collapse", {{"axis", axis}}), -1).reshape(x.sizes().fed());
}

/// A vector that broadcasts along the axis which has `trailing` others behind it.
Expr as_column(Expr vector, int64_t trailing) {
  if (trailing <= 0) return vector;
  Ints axes;
  while (std::ssize(axes) < trailing) axes.push_back(std::ssize(axes) + 1);
  return vector.unsqueeze(axes);
}

Expr softmax(Lowering& n) {
  return along_axis(
      n, [](Lowering& node, Expr x, int64_t axis) { return x.apply(node.native_op(), {{"axis", axis}}); });
}

Expr hardmax(Lowering& n) {
  return along_axis(n, [](Lowering&, Expr x, int64_t axis) {
    // argMax needs an element to choose, so an axis that may be empty gets one more.
    const bool has_elements = x.type().ranked && [&] {
      const Dim length = x.shape()[normalize_axis(axis, x.rank())];
      return length.known() && length.value() > 0;
    }();
    const Attributes one_more{{"axes", Ints{axis}}, {"pads", Ints{0, 1}}};
    const Expr first =
        (has_elements ? x : x.with("pad", x.scalar(-INFINITY), one_more)).apply("argMax", {{"axis", axis}});
    const Expr marks(x.builder(), x.builder().constant(from_floats(x.dtype(), {2}, {0, 1})));
    return first.with("oneHot", marks, {{"axis", axis}, {"depth", x.size(axis).squeeze(Ints{0}).fed()}});
  });
}

Attributes norm_attributes(const Lowering& n, int64_t axis) {
  return {{"axis", axis}, {"epsilon", n.get_float("epsilon", 1e-5)}};
}

Expr mean_over(Expr x, const Attribute& axes) {
  return x.apply("reduceMean", {{"axes", axes}, {"keepDims", true}});
}

/// What a norm over the axes from `axis` on can give beside its result.
class NormStatistics {
 public:
  NormStatistics(const Lowering& n, Expr x, int64_t axis)
      : x_(x.widened()),
        axes_(n.add("range", {},
                    {{"start", axis}, {"stop", axis < 0 ? Attribute(0) : x.sizes().apply("sizeOf").fed()}})
                  .fed()),
        stash_(n.get_dtype("stash_type", DType::kFloat32)) {}

  Expr mean() const { return mean_over(x_, axes_).cast(stash_); }
  Expr inverse_deviation(bool centred, double epsilon) const {
    return (mean_over((centred ? x_ - mean_over(x_, axes_) : x_).apply("square"), axes_) + epsilon)
        .apply("rsqrt")
        .cast(stash_);
  }

 private:
  Expr x_;
  Fed axes_;
  DType stash_;
};

void layer_normalization(Lowering& n) {
  const int64_t axis = n.get_int("axis", -1);
  n.set_output(0,
               n.add("layerNorm", {n.input(0), n.input(1), n.optional_input(2)}, norm_attributes(n, axis)));
  if (!n.wants(1) && !n.wants(2)) return;
  const NormStatistics statistics(n, n.input(), axis);
  n.set_output(1, statistics.mean());
  n.set_output(2, statistics.inverse_deviation(true, n.get_float("epsilon", 1e-5)));
}

Expr rms_normalization(Lowering& n) {
  const Expr x = n.input(0);
  const Expr scale = n.input(1);
  const Attributes attrs = norm_attributes(n, n.get_int("axis", -1));
  if (x.dtype() == scale.dtype()) return x.with("rmsNorm", scale, attrs);
  return x.apply("rmsNorm", attrs).cast(scale.dtype()) * scale;
}

void simplified_layer_normalization(Lowering& n) {
  n.set_output(0, rms_normalization(n));
  if (n.wants(1))
    n.set_output(1, NormStatistics(n, n.input(), n.get_int("axis", -1))
                        .inverse_deviation(false, n.get_float("epsilon", 1e-5)));
}

template <bool kCentred>
void skip_normalization(Lowering& n) {
  const Expr bias = n.optional_input(kCentred ? 4 : 3);
  // In this order, the GEMM before it can take in both terms.
  const Expr sum = (bias.present() ? n.input(0) + bias : n.input(0)) + n.input(1);
  const double epsilon = n.get_float("epsilon", 1e-12);
  const Attributes attrs{{"axis", -1}, {"epsilon", epsilon}};
  n.set_output(0, kCentred ? n.add("layerNorm", {sum, n.input(2), n.optional_input(3)}, attrs)
                           : sum.with("rmsNorm", n.input(2), attrs));
  n.set_output(3, sum);
  if (!n.wants(1) && !n.wants(2)) return;
  const NormStatistics statistics(n, sum, -1);
  n.set_output(1, kCentred ? statistics.mean()
                           : n.scalar(DType::kFloat32, 0).broadcast_to(statistics.mean().sizes().fed()));
  n.set_output(2, statistics.inverse_deviation(kCentred, epsilon));
}

template <bool kQuantized>
void embed_layer_normalization(Lowering& n) {
  enum Input : uint8_t {
    kIds,
    kSegments,
    kWordTable,
    kPositionTable,
    kSegmentTable,
    kGamma,
    kBeta,
    kMask,
    kPositions
  };
  constexpr int kToScale = 6;
  constexpr int kToZeroPoint = 11;
  const auto floats = [&](Input index, Expr x) {
    return kQuantized ? n.add("dequantize", {x, n.input(index + kToScale).reshape(Ints{}),
                                             n.input(index + kToZeroPoint).reshape(Ints{})})
                      : x;
  };
  const auto rows = [&](Input table, Expr ids, std::string_view what) {
    return floats(table, rows_at(n.input(table), ids, what));
  };
  const Expr ids = with_rank(n.input(kIds), 2);
  const Expr positions =
      !kQuantized && n.has_input(kPositions) ? n.input(kPositions) : counting(n, ids.size(1));
  Expr sum = rows(kWordTable, ids, "a token id") + rows(kPositionTable, positions, "a position id");
  if (n.has_input(kSegments)) sum = sum + rows(kSegmentTable, n.input(kSegments), "a segment id");
  n.set_output(0, n.add("layerNorm", {sum, floats(kGamma, n.input(kGamma)), floats(kBeta, n.input(kBeta))},
                        {{"axis", -1}, {"epsilon", n.get_float("epsilon", 1e-12)}}));
  const Expr mask = n.optional_input(kMask);
  n.set_output(
      1, mask.present()
             ? mask.with("equal", mask.scalar(1)).cast(DType::kInt32).apply("reduceSum", {{"axes", Ints{1}}})
             : n.scalar(DType::kInt32, 0).broadcast_to(ids.size(0).fed()));
  n.set_output(2, sum);
}

Expr instance_normalization(const Lowering& n, Expr x) {
  require(x.rank() >= 3, "the input has the shape ", x.shape(), "; expected [batch, channels, size, ...]");
  const int64_t spatial = x.rank() - 2;
  return n.add("layerNorm", {x, as_column(n.input(1), spatial), as_column(n.input(2), spatial)},
               norm_attributes(n, 2));
}

Expr group_normalization(const Lowering& n, Expr x) {
  const int64_t groups = n.get_int("num_groups");
  require(x.rank() >= 2, "the input has the shape ", x.shape(), "; expected [batch, channels, ...]");
  const Dim channels = x.shape()[1];
  require(groups > 0 && (!channels.known() || channels.value() % groups == 0), "num_groups is ", groups,
          "; expected a divisor of the ", channels, " channels");
  const Expr count = n.ints({groups});
  const Expr grouped = x.reshape(concat({x.size(0), count, x.size(1) / count, x.sizes(2)}).fed());
  const int64_t spatial = x.rank() - 2;
  // Before opset 21, the scale and the bias had one value for each group and not for each channel.
  if (n.opset() < 21) {
    return n
        .add("layerNorm", {grouped, as_column(n.input(1), spatial + 1), as_column(n.input(2), spatial + 1)},
             norm_attributes(n, 2))
        .reshape(x.sizes().fed());
  }
  const Expr normalised = grouped.apply("layerNorm", norm_attributes(n, 2)).reshape(x.sizes().fed());
  return normalised * as_column(n.input(1), spatial) + as_column(n.input(2), spatial);
}

template <Expr (*normalize)(const Lowering&, Expr)>
Expr over_pixels(Lowering& n) {
  return on_pixels(n.input(), false, [&](Expr x) { return normalize(n, x); });
}

Expr lp_normalization(Lowering& n) {
  const int64_t p = n.get_int("p", 2);
  require(p == 1 || p == 2, "p is ", p, "; expected 1 or 2");
  const Expr x = n.input().widened();
  const Attributes along{{"axes", Ints{n.get_int("axis", -1)}}, {"keepDims", true}};
  const Expr sum = x.apply(p == 1 ? "abs" : "square").apply("reduceSum", along);
  const Expr norm = p == 1 ? sum : sum.apply("sqrt");
  const Expr zero = x.scalar(0);
  return where(norm.with("equal", zero), zero, x / norm).cast(n.input().dtype());
}

// Before opset 9, flags said what to normalise.
Expr mean_variance_normalization(Lowering& n) {
  const Expr x = n.input().widened();
  const Ints axes = n.get_ints("axes", n.get_bool("across_channels") ? Ints{0, 1, 2, 3} : Ints{0, 2, 3});
  const Expr centred = x - mean_over(x, axes);
  if (!n.get_bool("normalize_variance", true)) return centred.cast(n.input().dtype());
  const Expr deviation = mean_over(centred.apply("square"), axes).apply("sqrt");
  return (centred / (deviation + 1e-9)).cast(n.input().dtype());
}

}  // namespace

void register_norms(LoweringTable& table) {
  table.add("Softmax", softmax, "softmax");
  table.add("LogSoftmax", softmax, "logSoftmax");
  table.add("Hardmax", hardmax);
  table.add("LayerNormalization", layer_normalization);
  table.add("RMSNormalization", rms_normalization);
  table.add("SimplifiedLayerNormalization",
            simplified_layer_normalization);  // ONNX Runtime's, in this domain.
  table.add("com.microsoft.SkipLayerNormalization", skip_normalization<true>);
  table.add("com.microsoft.SkipSimplifiedLayerNormalization", skip_normalization<false>);
  table.add("com.microsoft.EmbedLayerNormalization", embed_layer_normalization<false>);
  table.add("com.microsoft.QEmbedLayerNormalization", embed_layer_normalization<true>);
  table.add("InstanceNormalization", over_pixels<instance_normalization>);
  table.add("GroupNormalization", over_pixels<group_normalization>);
  table.add("LpNormalization", lp_normalization);
  table.add("MeanVarianceNormalization", mean_variance_normalization);
}

}  // namespace weft::onnx
