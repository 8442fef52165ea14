#include <algorithm>

#include "graph/passes/quantized/passes.h"
#include "graph/passes/quantized/rescaling.h"
#include "graph/pattern.h"
#include "ops/quant/integer_layer.h"

namespace weft {

void fuse_integer_sums(Graph& graph, const PassOptions& /*options*/) {
  using namespace pattern;
  const Pattern layer = sole(of_type(kByteTypes, op("linearInteger") | op("packedConvInteger")));
  const Pattern addend = any();
  const Pattern own = sole(op("dequantizePerTensor", layer));
  const Pattern other = op("dequantizePerTensor", addend);
  const auto take_sum = [&](Rewriter& r, const Match& m) {
    const Node& node = m.node(layer);
    const std::optional<Rounding> rounding = Rounding::after(r, m.value());
    if (!rounding || node.input(integer_layer::kAddend) != kNoValue ||
        r.shape(m[addend]) != r.shape(m[layer]))
      return kNoValue;
    const PerTensor first = PerTensor::of(m.node(own).attrs);
    const PerTensor second = PerTensor::of(m.node(other).attrs);
    const double own_factor = double{first.scale} / rounding->target.scale;
    const double addend_factor = double{second.scale} / rounding->target.scale;
    // The offset would cancel the digits of what it is added to.
    constexpr double kLargestFactor = 256;
    if (std::max(own_factor, addend_factor) > kLargestFactor) return kNoValue;
    const int32_t own_shift =
        integer_layer::levels_of(node.attrs.at("levels")).zero_point - first.unsigned_zero_point();
    Attributes attrs = node.attrs;
    attrs.set("codes", rounding->target.codes)
        .set("sumLevels", integer_layer::to_attribute(rounding->levels));
    attrs.set("sumFactors",
              Floats{own_factor, addend_factor, own_factor * own_shift - addend_factor * second.zero_point});
    std::vector<ValueId> inputs = node.inputs;
    inputs.resize(integer_layer::kAddend, kNoValue);
    inputs.push_back(m[addend]);
    r.set_origin(node.name, node.device);
    r.replace(rounding->result, r.add(node.op->name, inputs, attrs));
    return m.value();
  };
  rewrite(graph, {{own + other, take_sum}});
}

}  // namespace weft
