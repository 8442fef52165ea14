#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "graph/passes/arithmetic.h"
#include "graph/passes/conv/channel_affine.h"
#include "graph/passes/generic/passes.h"
#include "graph/passes/transformer/passes.h"
#include "graph/passes/weights/weights.h"
#include "graph/pattern.h"
#include "ops/blas/packed_gemm.h"
#include "ops/simd/gemm/gemm.h"
#include "ops/simd/math/floats.h"
#include "os/fork.h"

namespace weft {
namespace {

/// Narrower weights would be mostly padding once packed.
constexpr int64_t kFewestColumns = 4;
/// Q, K and V, and the residual connection. More projections than that belong to different layers.
constexpr int kMostReadersToMerge = 4;

/// A GEMM with constant weights, and the constant factors and terms after it.
struct Layer {
  ValueId x = kNoValue;
  ValueId weights = kNoValue;
  bool transposed = false;
  bool int8_activations = false;
  int64_t rows = 0;
  int64_t columns = 0;
  double alpha = 1;
  std::vector<float> bias;
  ValueId addend = kNoValue;  ///< That of a gemm, if it is no bias.
  ValueId result = kNoValue;

  double peak_bias() const { return simd::peak_magnitude(bias.data(), std::ssize(bias)); }

  /// Adds to the bias, if `value` is a constant with one number, or with one for each column.
  bool add_bias(const Rewriter& r, ValueId value, double factor) {
    const Tensor* constant = r.constant_of(value);
    if (constant == nullptr || constant->rank() > r.rank(result)) return false;
    const bool per_column = constant->size() == columns && constant->dim(-1) == columns;
    if (!per_column && constant->size() != 1) return false;
    const double peak = std::abs(factor) * simd::peak_magnitude(constant->data<float>(), constant->size());
    if ((!bias.empty() || factor != 1) && peak_bias() + peak > kLargestMergedShift) return false;
    bias.resize(columns);
    for (int64_t j = 0; j < columns; ++j)
      bias[j] += static_cast<float>(factor) * constant->data<float>()[per_column ? j : 0];
    return true;
  }
};

struct LinearParts {
  Pattern weights = pattern::of_type({DType::kFloat32}, pattern::any());
  Pattern gemm = pattern::op("gemm", pattern::any(), weights);
  Pattern product = pattern::on_cpu(gemm | pattern::op("matmul", pattern::any(), weights));
  Pattern bias = pattern::constant();
  Pattern biased = pattern::any() + bias;
  Pattern reshape = pattern::op("reshape");
};

const LinearParts& parts() {
  return made_once([] { return LinearParts(); });
}

std::optional<Layer> as_gemm(const Rewriter& r, const Node& node) {
  const std::optional<Match> found = match(r, parts().product, node.output());
  const std::optional<Weights> weights = found ? Weights::find(r, node.input(1)) : std::nullopt;
  if (!found || !weights || weights->shape.size() != 2) return std::nullopt;
  const bool is_gemm = found->has(parts().gemm);
  Layer layer{.x = node.input(0),
              .weights = node.input(1),
              .int8_activations = allows_int8_activations(node.attrs),
              .result = node.output()};
  layer.transposed = is_gemm && node.attrs.get_string("transB") != "N";
  layer.rows = weights->shape[layer.transposed ? 1 : 0];
  layer.columns = weights->shape[layer.transposed ? 0 : 1];
  if (!weights->can_pack(layer.transposed ? 1 : 0) || layer.columns < kFewestColumns) return std::nullopt;
  if (!is_gemm) return layer;

  layer.alpha = node.attrs.at("alpha").as_complex().re;
  const double beta = node.input(2) == kNoValue ? 0 : node.attrs.at("beta").as_complex().re;
  if (node.attrs.get_string("transA") != "N" || layer.alpha == 0) return std::nullopt;
  if (beta == 0 || layer.add_bias(r, node.input(2), beta)) return layer;
  layer.addend = node.input(2);
  return beta == 1 ? std::optional(layer) : std::nullopt;
}

/// Whether a reshape of a matrix may copy its number of columns, through a 0 in second place.
bool may_copy_columns(const Rewriter& r, const Node& reshape, const ValueType& sizes) {
  const Dim second = sizes.elements ? (*sizes.elements)[1] : Dim::unknown();
  return reshape.attrs.get_bool("zeroCopies") && second != -1 && second != r.shape(reshape.output())[1];
}

/// Moves a function of the reshaped value alone to before the reshape, where it can be the GEMM's
/// epilogue.
ValueId hoist_activation(Rewriter& r, const Node& reshape) {
  const Node* activation = r.sole_user(reshape.output());
  if (activation == nullptr || activation->op->element_loop == nullptr ||
      activation->device != reshape.device)
    return kNoValue;
  std::vector<ValueId> inputs = activation->inputs;
  for (ValueId& input : inputs) {
    if (input != kNoValue && input != reshape.output() &&
        (r.constant_of(input) == nullptr || r.rank(input) > 0))
      return kNoValue;
    if (input == reshape.output()) input = reshape.input(0);
  }
  r.set_origin(activation->name, activation->device);
  const ValueId activated = r.add(activation->op->name, inputs, activation->attrs);
  r.replace(activation->output(), r.add("reshape", {activated}, reshape.attrs));
  return reshape.output();
}

/// Exporters make a matrix of a layer's input, and restore the batch axes after the GEMM. Restoring them
/// before it lets the two reshapes cancel, and brings the GEMM next to what follows.
ValueId hoist_reshape(Rewriter& r, const Match& m) {
  const Node& reshape = m.node();
  const Node* product = r.producer(reshape.input(0));
  const std::optional<Layer> layer = as_gemm(r, *product);
  if (!layer || layer->addend != kNoValue || r.rank(reshape.input(0)) != 2) return kNoValue;
  const Dims& to = r.shape(reshape.output());
  if (to.size() < 3 || to.back() != layer->columns) return kNoValue;
  const Attribute& shape = reshape.attrs.at("shape");
  const ValueId sizes =
      shape.fed() ? shape.fed_value() : r.ints({shape.as_ints().begin(), shape.as_ints().end()});
  if (r.dtype(sizes) != DType::kInt64 ||
      (layer->rows != layer->columns && may_copy_columns(r, reshape, r.type(sizes))))
    return hoist_activation(r, reshape);
  const ValueId batch = r.add("slice", {sizes}, {{"starts", Ints{0}}, {"ends", Ints{-1}}});
  Attributes attrs = reshape.attrs;
  attrs.set("shape", Fed{r.add("concat", {batch, r.ints({layer->rows})}, {{"axis", 0}})});
  std::vector<ValueId> inputs = product->inputs;
  if (layer->bias.empty()) inputs.resize(2);  // An addend that a zero beta ignores may not fit the new shape.
  inputs[0] = r.add("reshape", {layer->x}, attrs);
  return r.add(product->op->name, inputs, product->attrs);
}

bool absorb(const Rewriter& r, Layer& layer, const Node& next) {
  if (layer.addend != kNoValue || !next.on_cpu()) return false;
  if (const std::optional<WithNumber> scaled = as_scaling(r, &next)) {
    const auto is_moderate = [](double factor) {
      return std::abs(factor) > 1 / kLargestMovedFactor && std::abs(factor) < kLargestMovedFactor;
    };
    if (!is_moderate(scaled->number) || !is_moderate(layer.alpha * scaled->number) ||
        layer.peak_bias() > kLargestMergedShift)
      return false;
    layer.alpha *= scaled->number;
    for (float& bias : layer.bias) bias *= static_cast<float>(scaled->number);
    return true;
  }
  return match(r, parts().biased, next.output(),
               [&](const Match& m) { return layer.add_bias(r, m[parts().bias], 1); });
}

std::optional<Layer> as_layer(const Rewriter& r, const Node& node) try {
  std::optional<Layer> layer = as_gemm(r, node);
  if (!layer) return layer;
  const Node* next = r.sole_user(layer->result);
  for (; next != nullptr && r.type(layer->result).ranked && absorb(r, *layer, *next);
       next = r.sole_user(layer->result))
    layer->result = next->output();
  return layer;
} catch (const NotYetKnown&) {
  return std::nullopt;
}

/// Whether the result goes on to be split into heads, which works as well on a slice of a wider one.
bool can_merge(const Rewriter& r, const Layer& layer) {
  const Node* next = r.sole_user(layer.result);
  return layer.addend == kNoValue && next != nullptr && match(r, parts().reshape, next->output());
}

/// Layers that can be one GEMM.
struct Siblings {
  std::vector<Layer> layers;
  std::vector<WeightPacker> packers;

  void add_if_alike(const Rewriter& r, const Layer& layer) {
    const std::optional<Weights> weights = Weights::find(r, layer.weights);
    if (!weights) return;
    WeightPacker packer(*weights, layer.transposed ? 1 : 0, layer.transposed ? 0 : 1);
    if (!layers.empty() &&
        (layer.x != layers[0].x || layer.alpha != layers[0].alpha ||
         layer.int8_activations != layers[0].int8_activations || packer.layout() != packers[0].layout()))
      return;
    layers.push_back(layer);
    packers.push_back(std::move(packer));
  }
};

Siblings with_siblings(const Rewriter& r, const Node& node, const Layer& layer) {
  Siblings siblings;
  siblings.add_if_alike(r, layer);
  if (!can_merge(r, layer) || r.use_count(layer.x) > kMostReadersToMerge) return siblings;
  for (const Node* user : r.users(layer.x)) {
    const std::optional<Layer> other = user != &node ? as_layer(r, *user) : std::nullopt;
    if (other && can_merge(r, *other)) siblings.add_if_alike(r, *other);
  }
  return siblings;
}

class Packer {
 public:
  explicit Packer(Workers& workers) : workers_(workers) {}

  /// Replaces the layers by one GEMM, in which each starts at a whole panel.
  void replace(Rewriter& r, const Siblings& siblings) {
    const std::vector<Layer>& layers = siblings.layers;
    Ints starts;
    int64_t columns = 0;
    std::vector<float> bias;
    for (const Layer& layer : layers) {
      starts.push_back(round_up(columns, simd::panel_width()));
      columns = starts.back() + layer.columns;
      bias.resize(columns);
      std::ranges::copy(layer.bias, bias.begin() + starts.back());
    }
    const Layer& first = layers[0];
    const bool has_bias = std::ranges::any_of(layers, [](const Layer& layer) { return !layer.bias.empty(); });
    Attributes attrs{
        {"format", to_attribute(siblings.packers[0].layout())}, {"columns", columns}, {"alpha", first.alpha}};
    if (first.int8_activations) attrs.set(kInt8Activations, true);
    const ValueId y = r.add("linear",
                            {first.x, packed(r, siblings, starts, columns),
                             has_bias ? r.constant(Tensor::vector(bias)) : kNoValue},
                            attrs);
    if (layers.size() == 1)
      return r.replace(first.result, first.addend != kNoValue ? r.add("add", {y, first.addend}) : y);
    for (size_t i = 0; i < layers.size(); ++i) {
      const Attributes part{
          {"starts", Ints{starts[i]}}, {"ends", Ints{starts[i] + layers[i].columns}}, {"axes", Ints{-1}}};
      r.replace(layers[i].result, r.add("slice", {y}, part));
    }
  }

 private:
  /// Layers that share their weights share the packed form too.
  ValueId packed(Rewriter& r, const Siblings& siblings, const Ints& starts, int64_t columns) {
    std::vector<std::pair<ValueId, bool>> key;
    key.reserve(siblings.layers.size());
    for (const Layer& layer : siblings.layers) key.emplace_back(layer.weights, layer.transposed);
    ValueId& value = packed_.try_emplace(std::move(key), kNoValue).first->second;
    if (r.constant_of(value) != nullptr) return value;
    const simd::WeightLayout& layout = siblings.packers[0].layout();
    const Tensor panels = Tensor::allocate(DType::kUInt8, {layout.bytes(columns)});
    for (size_t i = 0; i < starts.size(); ++i) {
      siblings.packers[i].pack(0, 0, siblings.layers[i].columns,
                               panels.bytes() + starts[i] * layout.column_bytes(), workers_);
      siblings.packers[i].release_pages();
    }
    return value = r.constant(panels);
  }

  Workers& workers_;
  std::map<std::vector<std::pair<ValueId, bool>>, ValueId> packed_;
};

}  // namespace

void pack_linear(Graph& graph, const PassOptions& options) {
  if (rewrite(graph, {{pattern::op("reshape", pattern::sole(parts().product)), hoist_reshape}})) {
    share_shapes(graph, options);
    simplify_views(graph, options);
  }
  Packer packer(*options.workers);
  rewrite(graph, [&](Rewriter& r, const Node& node) {
    if (const std::optional<Layer> layer = as_layer(r, node))
      packer.replace(r, with_siblings(r, node, *layer));
  });
}

}  // namespace weft
