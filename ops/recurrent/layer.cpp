#include "ops/recurrent/layer.h"

#include <cmath>

#include "ops/blas/packed_gemm.h"
#include "ops/core/op.h"
#include "ops/simd/gemm/gemm.h"

namespace weft::recurrent {
namespace {

double read_bound(const Attributes& attrs, std::string_view name) {
  const double bound = attrs.has(name) ? attrs.get_float(name) : INFINITY;
  require(bound > 0, "'", name, "' is ", bound, "; expected a positive number");
  return bound;
}

bool is_set(const Attributes& attrs, std::string_view name) {
  return attrs.has(name) && attrs.get_bool(name);
}

void check_input(const ShapeContext& c, Input input, const Dims& expected) {
  if (!c.has_input(input)) return;
  unify(c.shape_of_rank(input, expected.size()), expected,
        str("the shape of '", c.op().inputs[input].name, "'"));
}

Dim hidden_size(const ShapeContext& c, const Layer& layer) {
  return layer.packed ? weight_layout(c.attrs().at(format_attribute(kRecurrentWeights))).rows
                      : c.shape_of_rank(kRecurrentWeights, 3)[2];
}

void check_weights(const ShapeContext& c, const Layer& layer, Input input, Dim hidden, Dim depth) {
  if (!layer.packed) return check_input(c, input, {layer.directions, hidden * layer.gates, depth});
  const simd::WeightLayout layout = weight_layout(c.attrs().at(format_attribute(input)));
  unify(depth, layout.rows, "the number of features");
  check_input(c, input, {layer.directions * layer.gates, layout.bytes(hidden.value())});
}

void layer_shapes(ShapeContext& c) {
  const Layer layer(c.op(), c.attrs());
  const Dims x = c.shape_of_rank(kX, 3);
  const Dim directions = layer.directions;
  const Dim batch = x[1];
  const Dim hidden = hidden_size(c, layer);
  check_weights(c, layer, kRecurrentWeights, hidden, hidden);
  check_weights(c, layer, kWeights, hidden, x[2]);
  check_input(c, kBias, {directions, hidden * 2 * layer.gates});
  check_input(c, kLengths, {batch});
  check_input(c, kInitialHidden, {directions, batch, hidden});
  check_input(c, kInitialCell, {directions, batch, hidden});
  check_input(c, kPeepholes, {directions, hidden * 3});
  require(c.output_count() < 3 || layer.cell == Cell::kLstm, "only an LSTM has a cell state to give");
  c.set_shape(0, {x[0], directions, batch, hidden});
  c.set_shape(1, {directions, batch, hidden});
  c.set_shape(2, {directions, batch, hidden});
}

double layer_flops(const ShapeContext& c) {
  const Dim depth = (c.shape(kX)[2] + c.output().shape()[3]) * Layer(c.op(), c.attrs()).gates;
  return 2 * static_cast<double>(product(c.output().shape()).value()) * static_cast<double>(depth.value());
}

OpBuilder& declare_layer(OpBuilder& op, TypeRule weights = kT) {
  return op.types(kT, kFloatTypes)
      .types(kU, kIndexTypes)
      .input("x", kT)
      .input("w", weights)
      .input("r", weights)
      .optional_input("bias", kT)
      .optional_input("lengths", kU)
      .optional_input("initialHidden", kT)
      .output("y", kT)
      .optional_output("hidden", kT)
      .choice_attr("direction", {"forward", "reverse", "bidirectional"})
      .optional_attr("activations", AttrType::kString)
      .optional_attr("alphas", AttrType::kFloats)
      .optional_attr("betas", AttrType::kFloats)
      .optional_attr("clip", AttrType::kFloat)
      .optional_attr(kInt8Activations, AttrType::kBool)
      .shape(layer_shapes)
      .flops(layer_flops)
      .widens_halves()
      .cpu<LayerSettings, run_layer>();
}

OpBuilder& declare_lstm_layer(OpBuilder& op, TypeRule weights = kT) {
  return declare_layer(op, weights)
      .optional_input("initialCell", kT)
      .optional_input("peepholes", kT)
      .optional_output("cell", kT)
      .attr("inputForget", false)
      .optional_attr("cellClip", AttrType::kFloat);
}

}  // namespace

Layer::Layer(const OpDef& op, const Attributes& attrs)
    : packed(attrs.has("cell")),
      directions(attrs.get_string("direction") == "bidirectional" ? 2 : 1),
      reverse(attrs.get_string("direction") == "reverse"),
      clip(read_bound(attrs, "clip")),
      cell_clip(read_bound(attrs, "cellClip")),
      couples_forget_gate(is_set(attrs, "inputForget")),
      linear_before_reset(is_set(attrs, "linearBeforeReset")) {
  const std::string_view name = packed ? attrs.get_string("cell") : op.name;
  cell = name == "lstm" ? Cell::kLstm : name == "gru" ? Cell::kGru : Cell::kRnn;
  gates = cell == Cell::kLstm ? 4 : cell == Cell::kGru ? 3 : 1;
  activation_count = cell == Cell::kLstm ? 3 : cell == Cell::kGru ? 2 : 1;
  check_activations(attrs, activation_count * directions);
}

LayerSettings::LayerSettings(const KernelContext& c)
    : layer(c.op(), c.attrs()),
      activations(make_activations(read_activations(c.attrs(), layer.activation_count, layer.directions),
                                   c.dtype())) {}

int64_t packed_gate_rows(int64_t hidden) {
  return checked_mul(ceil_div(hidden, simd::panel_width()), simd::panel_width());
}

}  // namespace weft::recurrent

namespace weft {

WEFT_DECLARE_OP(rnn) {
  recurrent::declare_layer(op).doc(
      "A plain recurrent layer over `x` [steps, batch, features], laid out as ONNX's RNN: `y` is [steps, "
      "directions, batch, hidden], and zero past a sequence's length. `activations` has one name for each "
      "direction (\"tanh\"), with commas between; `alphas` and `betas` are their parameters. "
      "`int8Activations` is as in `matmul`.");
}

WEFT_DECLARE_OP(gru) {
  recurrent::declare_layer(op)
      .doc(
          "A gated recurrent layer, laid out as `rnn` is, with the gates update, reset and candidate, and "
          "two `activations` for each direction (\"sigmoid,tanh\"). With `linearBeforeReset`, as in PyTorch, "
          "the reset gate scales the recurrent product and not the state.")
      .attr("linearBeforeReset", false);
}

WEFT_DECLARE_OP(lstm) {
  recurrent::declare_lstm_layer(op).doc(
      "A long short-term memory layer, laid out as `rnn` is, with the gates input, output, forget and "
      "candidate, and three `activations` for each direction (\"sigmoid,tanh,tanh\"). `clip` bounds the "
      "gates before their activations, and `cellClip` the cell state. `inputForget` makes the forget gate 1 "
      "minus the input gate.");
}

WEFT_DECLARE_OP(packedRecurrent) {
  recurrent::declare_lstm_layer(op, DType::kUInt8)
      .doc("The op named by `cell`, on packed weights.")
      .required_attr(recurrent::format_attribute(recurrent::kWeights), AttrType::kInts)
      .required_attr(recurrent::format_attribute(recurrent::kRecurrentWeights), AttrType::kInts)
      .types(kT, {DType::kFloat32})
      .choice_attr("cell", {"lstm", "gru", "rnn"})
      .attr("linearBeforeReset", false)
      .internal();
}

}  // namespace weft
