#include <algorithm>
#include <cmath>

#include "graph/passes/quantized/passes.h"
#include "graph/pattern.h"
#include "ops/quant/per_tensor.h"

namespace weft {
namespace {

ValueId per_tensor(Rewriter& r, const Node& node, std::string_view op, DType codes) {
  const auto scale = static_cast<float>(r.number_of(node.input(1)).value_or(0));
  const ValueId zero_point = node.input(2);
  const bool has_one_zero =
      zero_point == kNoValue || (r.dtype(zero_point) == codes && r.number_of(zero_point));
  if (r.constant_of(node.input(0)) != nullptr || !has_one_zero || !std::isnormal(scale) || scale < 0)
    return kNoValue;
  return r.add(
      op, {node.input(0)},
      PerTensor{codes, scale, static_cast<int32_t>(r.number_of(zero_point).value_or(0))}.attributes());
}

bool keeps_inside(const Rewriter& r, ValueId resize) {
  return r.producer(resize)->attrs.get_string("coordinates") != "tfCropAndResize";
}

bool pads_with_zero(const Rewriter& r, ValueId pad) {
  const ValueId filler = r.producer(pad)->input(1);
  return filler == kNoValue || r.number_of(filler) == 0.0;
}

/// Dequantising keeps the order of the codes, so it can follow an op that moves them or picks the largest.
class Mover {
 public:
  Rule rule() const {
    using namespace pattern;
    const Pattern view =
        any().where([](const Rewriter& r, ValueId value) { return r.producer(value)->op->view != nullptr; });
    const Pattern moves = view | op_that(&OpDef::joins) | op("maxPool") | op("gather") | op("tile") | pad_ |
                          op("resize").with("mode", "nearest").where(keeps_inside);
    return {on_cpu(of_type({DType::kFloat32}, moves)),
            [this](Rewriter& r, const Match& m) { return move_bytes(r, m); }};
  }

 private:
  ValueId move_bytes(Rewriter& r, const Match& m) const {
    const Node& node = m.node();
    std::vector<ValueId> inputs = node.inputs;
    const std::span parts = std::span(inputs).first(node.op->joins ? inputs.size() : 1);
    if (!std::ranges::all_of(parts, [&](ValueId part) { return match(r, dequantized_, part).has_value(); }))
      return kNoValue;
    const auto scale_of = [&](ValueId part) { return PerTensor::of(r.producer(part)->attrs); };
    const bool agree =
        std::ranges::all_of(parts, [&](ValueId part) { return scale_of(part) == scale_of(parts[0]); });
    // Parts of different scales can each be given that of their result.
    const Node* next = r.sole_user(m.value());
    const bool requantizes = !agree && next != nullptr && match(r, quantize_, next->output());
    if (!agree && !requantizes) return kNoValue;
    const ValueId target = agree ? parts[0] : next->output();
    const Attributes attrs = r.producer(target)->attrs;
    for (ValueId& part : parts)
      part = agree ? r.producer(part)->input(0) : r.add("quantizePerTensor", {part}, attrs);
    if (m.has(pad_))
      inputs = {inputs[0],
                r.scalar(attrs.get_dtype("codes"), static_cast<double>(attrs.get_int("zeroPoint")))};
    const std::vector<ValueId> outputs =
        r.add_multi(node.op->name, inputs, node.attrs, static_cast<int>(node.outputs.size()));
    if (requantizes) r.replace(target, outputs[0]);
    for (size_t i = 0; i < outputs.size() && agree; ++i)
      r.replace(node.outputs[i], r.dtype(node.outputs[i]) == DType::kFloat32
                                     ? r.add("dequantizePerTensor", {outputs[i]}, attrs)
                                     : outputs[i]);
    return m.value();
  }

  Pattern dequantized_ = pattern::op("dequantizePerTensor");
  Pattern quantize_ = pattern::op("quantizePerTensor");
  Pattern pad_ = pattern::op("pad").where(pads_with_zero);
};

}  // namespace

void keep_bytes(Graph& graph, const PassOptions& /*options*/) {
  using namespace pattern;
  const Pattern floats = of_type({DType::kFloat32}, any());
  const Pattern bytes = of_type(kByteTypes, any());
  const bool found =
      rewrite(graph, {{on_cpu(of_type(kByteTypes, op("quantize", floats, number()))),
                       [](Rewriter& r, const Match& m) {
                         return per_tensor(r, m.node(), "quantizePerTensor", r.dtype(m.value()));
                       }},
                      {on_cpu(op("dequantize", bytes, floats)), [&](Rewriter& r, const Match& m) {
                         return per_tensor(r, m.node(), "dequantizePerTensor", r.dtype(m[bytes]));
                       }}});
  if (found) rewrite(graph, {Mover().rule()});
}

}  // namespace weft
