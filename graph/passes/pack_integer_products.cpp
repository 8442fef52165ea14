#include <map>
#include <optional>
#include <tuple>

#include "graph/passes/activations.h"
#include "graph/passes/arithmetic.h"
#include "graph/passes/quantized.h"
#include "ops/conv/activation_attr.h"
#include "ops/quant/integer_filters.h"
#include "ops/quant/integer_product.h"

namespace weft {
namespace {

enum IntegerInput : uint8_t { kActivations, kWeights, kXZeroPoint, kWeightZeroPoint };

/// What follows a product and fits in its kernel.
struct Tail {
  ValueId result;
  ValueId scales = kNoValue;
  ValueId bias = kNoValue;
  ValueId residual = kNoValue;
  std::optional<simd::Activation> activation;
};

bool has_shape(const Rewriter& r, ValueId value, const Dims& dims) {
  return r.type(value).ranked && r.shape(value) == dims;
}

Tail tail_of(const Rewriter& r, ValueId product, int64_t columns) {
  const Node* cast = next_on_cpu(r, product, "cast");
  const Node* mul = cast != nullptr && r.dtype(cast->output()) == DType::kFloat32
                        ? next_on_cpu(r, cast->output(), "mul")
                        : nullptr;
  if (mul == nullptr) return {product};
  Tail tail{.result = mul->output(), .scales = other_input(*mul, cast->output())};
  if (!has_shape(r, tail.scales, {}) && !has_shape(r, tail.scales, {1}) &&
      !has_shape(r, tail.scales, {columns}))
    return {product};
  while (const Node* add = tail.residual == kNoValue ? next_on_cpu(r, tail.result, "add") : nullptr) {
    const ValueId addend = other_input(*add, tail.result);
    (tail.bias == kNoValue && has_shape(r, addend, {columns}) ? tail.bias : tail.residual) = addend;
    tail.result = add->output();
  }
  if (const std::optional<Activated> activated = activation_after(r, tail.result)) {
    tail.activation = activated->activation;
    tail.result = activated->result;
  }
  return tail;
}

class IntegerPacker {
 public:
  void visit(Rewriter& r, const Node& node) {
    if (!node.on_cpu() || !(node.is("matmulInteger") || node.is("convInteger"))) return;
    const Tensor* weights = r.constant_of(node.input(kWeights));
    const Tensor* zero_points = r.constant_of(node.input(kWeightZeroPoint));
    if (weights == nullptr || weights->size() == 0 ||
        (zero_points == nullptr && node.input(kWeightZeroPoint) != kNoValue))
      return;
    if (node.input(kXZeroPoint) != kNoValue && product(r.shape(node.input(kXZeroPoint))) != 1) return;
    if (node.is("convInteger")) {
      replace_convolution(r, node, Tensor(*weights), zero_points != nullptr ? *zero_points : Tensor());
    } else if (weights->rank() == 2 && weights->dim(1) > 1) {
      replace_product(r, node, Tensor(*weights), zero_points != nullptr ? *zero_points : Tensor());
    }
  }

 private:
  struct Packed {
    ValueId value = kNoValue;
    int64_t spills = 0;
  };

  /// Nodes that share their weights share the packed form too.
  Packed& packed_for(const Node& node, int64_t groups) {
    return packed_[{node.input(kWeights), node.input(kWeightZeroPoint), groups}];
  }

  void replace_product(Rewriter& r, const Node& node, const Tensor& weights, const Tensor& zero_points) {
    r.shape(node.input(kActivations));  // Without a rank, the weights' zero points are not yet checked.
    Packed& packed = packed_for(node, 1);
    if (r.constant_of(packed.value) == nullptr) {
      const simd::ByteMatrix matrix = byte_matrix(weights, weights.dtype());
      const simd::IntegerPacking packing = simd::choose_packing(matrix, weights.dim(0), weights.dim(1));
      const Tensor bytes = Tensor::allocate(DType::kUInt8, {packing.bytes});
      simd::pack_integers(matrix, byte_matrix(zero_points, weights.dtype()), packing, bytes.bytes());
      weights.release_pages();
      packed = {r.constant(bytes), packing.spills};
    }
    const Tail tail = tail_of(r, node.output(), weights.dim(1));
    Attributes attrs{{"rows", weights.dim(0)}, {"columns", weights.dim(1)}, {"spills", packed.spills}};
    if (tail.activation) attrs.set("activation", activation_attr(*tail.activation));
    r.replace(tail.result, r.add("linearInteger",
                                 {node.input(kActivations), packed.value, node.input(kXZeroPoint),
                                  tail.scales, tail.bias, tail.residual},
                                 attrs));
  }

  void replace_convolution(Rewriter& r, const Node& node, const Tensor& weights, const Tensor& zero_points) {
    r.shape(node.output());  // Until that is known, neither the groups nor the zero points are checked.
    const IntegerFilters filters(weights.shape(), node.attrs.get_int("groups"));
    Packed& packed = packed_for(node, filters.groups);
    if (r.constant_of(packed.value) == nullptr) {
      const Tensor reordered = Tensor::allocate(weights.dtype(), weights.shape());
      const simd::ByteMatrix matrix = filters.reorder(weights, reordered);
      // Groups share one layout, and only the whole one suits any weights.
      const simd::IntegerPacking packing =
          filters.groups == 1 ? simd::choose_packing(matrix, filters.rows(), filters.group_outputs)
                              : simd::IntegerPacking(filters.rows(), filters.group_outputs);
      const Tensor bytes = Tensor::allocate(DType::kUInt8, {filters.groups, packing.bytes});
      filters.pack(matrix, zero_points, packing, bytes.bytes());
      weights.release_pages();
      packed = {r.constant(bytes), packing.spills};
    }
    Attributes attrs = node.attrs;
    attrs.set("weightShape", weights.shape()).set("spills", packed.spills);
    r.replace(node.output(), r.add("packedConvInteger",
                                   {node.input(kActivations), packed.value, node.input(kXZeroPoint)}, attrs));
  }

  std::map<std::tuple<ValueId, ValueId, int64_t>, Packed> packed_;
};

}  // namespace

void pack_integer_products(Graph& graph, const PassOptions& /*options*/) {
  IntegerPacker packer;
  rewrite(graph, [&](Rewriter& r, const Node& node) { packer.visit(r, node); });
}

}  // namespace weft
