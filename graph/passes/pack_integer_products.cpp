#include <map>
#include <tuple>

#include "graph/passes/quantized.h"
#include "graph/pattern.h"
#include "ops/quant/integer_filters.h"
#include "ops/quant/integer_product.h"

namespace weft {
namespace {

enum IntegerInput : uint8_t { kActivations, kWeights, kXZeroPoint, kWeightZeroPoint };

bool can_pack_integers(const Rewriter& r, ValueId product) {
  const Node& node = *r.producer(product);
  const Tensor* weights = r.constant_of(node.input(kWeights));
  return node.on_cpu() && weights != nullptr && weights->size() > 0 &&
         (node.input(kWeightZeroPoint) == kNoValue ||
          r.constant_of(node.input(kWeightZeroPoint)) != nullptr) &&
         (node.input(kXZeroPoint) == kNoValue || weft::product(r.shape(node.input(kXZeroPoint))) == 1);
}

bool has_shape(const Rewriter& r, ValueId value, const Dims& dims) {
  return r.type(value).ranked && r.shape(value) == dims;
}

/// A linearInteger takes in the cast to float and the scales that exporters write after it, and then a bias.
Rules rescaling_rules() {
  using namespace pattern;
  const Pattern sums = op("linearInteger");
  const Pattern operand = any();
  const auto take_operand = [=](size_t slot, bool may_be_single) {
    return [=](Rewriter& r, const Match& m) {
      const Node& product = m.node(sums);
      const bool is_single = has_shape(r, m[operand], {}) || has_shape(r, m[operand], {1});
      if (product.inputs.size() > slot ||
          !(has_shape(r, m[operand], {product.attrs.get_int("columns")}) || (may_be_single && is_single)))
        return kNoValue;
      std::vector<ValueId> inputs = product.inputs;
      inputs.resize(slot, kNoValue);
      inputs.push_back(m[operand]);
      r.set_origin(product.name, product.device);
      return r.add("linearInteger", inputs, product.attrs);
    };
  };
  const TypeSet floats{DType::kFloat32};
  return {{of_type(floats, sole(op("cast", sole(of_type({DType::kInt32}, sums)))) * operand),
           take_operand(3, true)},
          {of_type(floats, sole(sums) + operand), take_operand(4, false)}};
}

class IntegerPacker {
 public:
  Rules rules() {
    using namespace pattern;
    const Pattern matrix = constant().where(
        [](const Rewriter& r, ValueId value) { return r.rank(value) == 2 && r.shape(value)[1] != 1; });
    const auto packing = [this](auto replace) {
      return [=, this](Rewriter& r, const Match& m) {
        const Tensor* zero_points = r.constant_of(m.node().input(kWeightZeroPoint));
        return (this->*replace)(r, m.node(), Tensor(*r.constant_of(m.node().input(kWeights))),
                                zero_points != nullptr ? *zero_points : Tensor());
      };
    };
    return {{op("convInteger").where(can_pack_integers), packing(&IntegerPacker::packed_convolution)},
            {op("matmulInteger", any(), matrix).where(can_pack_integers),
             packing(&IntegerPacker::packed_product)}};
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

  ValueId packed_product(Rewriter& r, const Node& node, const Tensor& weights, const Tensor& zero_points) {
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
    return r.add("linearInteger", {node.input(kActivations), packed.value, node.input(kXZeroPoint)},
                 {{"rows", weights.dim(0)}, {"columns", weights.dim(1)}, {"spills", packed.spills}});
  }

  ValueId packed_convolution(Rewriter& r, const Node& node, const Tensor& weights,
                             const Tensor& zero_points) {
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
    return r.add("packedConvInteger", {node.input(kActivations), packed.value, node.input(kXZeroPoint)},
                 attrs);
  }

  std::map<std::tuple<ValueId, ValueId, int64_t>, Packed> packed_;
};

}  // namespace

void pack_integer_products(Graph& graph, const PassOptions& /*options*/) {
  IntegerPacker packer;
  Rules rules = packer.rules();
  for (Rule& rule : rescaling_rules()) rules.push_back(std::move(rule));
  rewrite(graph, rules);
}

}  // namespace weft
