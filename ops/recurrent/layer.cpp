#include "ops/recurrent/layer.h"

#include <cmath>

#include "ops/core/op.h"
#include "ops/simd/gemm.h"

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

void layer_shapes(ShapeContext& c) {
  const Layer layer(c.op(), c.attrs());
  const Dims x = c.shape_of_rank(kX, 3);
  const Dim directions = layer.directions;
  const Dim batch = x[1];
  const Dim hidden = c.shape_of_rank(kRecurrentWeights, 3)[2];
  const Dim rows = layer.packed ? packed_gate_rows(hidden.value()) : hidden;
  check_input(c, kRecurrentWeights, {directions, rows * layer.gates, hidden});
  check_input(c, kWeights, {directions, rows * layer.gates, x[2]});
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
  const Dim depth = (c.shape(kX)[2] + c.shape(kRecurrentWeights)[2]) * Layer(c.op(), c.attrs()).gates;
  return 2 * static_cast<double>(product(c.output().shape()).value()) * static_cast<double>(depth.value());
}

OpBuilder& declare_layer(OpBuilder& op) {
  return op.types(kT, kFloatTypes)
      .types(kU, kIndexTypes)
      .input("x", kT)
      .input("w", kT)
      .input("r", kT)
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
      .shape(layer_shapes)
      .flops(layer_flops)
      .widens_halves()
      .cpu<LayerSettings, run_layer>();
}

OpBuilder& declare_lstm_layer(OpBuilder& op) {
  return declare_layer(op)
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
      activations(make_activations(c.attrs(), layer.activation_count, layer.directions, c.dtype())) {}

int64_t packed_gate_rows(int64_t hidden) {
  return checked_mul(ceil_div(hidden, simd::panel_width()), simd::panel_width());
}

Shape packed_gates_shape(const Shape& weights, int gates) {
  return {weights[0], checked_mul(gates, packed_gate_rows(weights[1] / gates)), weights[2]};
}

void pack_gates(const Tensor& weights, int gates, const Tensor& packed, Workers& workers) {
  const int64_t hidden = weights.dim(1) / gates;
  const int64_t k = weights.dim(2);
  workers.parallel_for(weights.dim(0) * gates, [&](int64_t gate, int) {
    const simd::MatrixView transposed{weights.data<float>() + gate * hidden * k, 1, k};
    simd::pack_panels(transposed, k, hidden, packed.data<float>() + gate * packed_gate_rows(hidden) * k);
  });
}

}  // namespace weft::recurrent

namespace weft {

WEFT_DECLARE_OP(rnn) {
  recurrent::declare_layer(op).doc(
      "A plain recurrent layer over `x` [steps, batch, features], laid out as ONNX's RNN: `y` is [steps, "
      "directions, batch, hidden], and zero past a sequence's length. `activations` has one name for each "
      "direction (\"tanh\"), with commas between; `alphas` and `betas` are their parameters.");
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
  recurrent::declare_lstm_layer(op)
      .doc("The op named by `cell`, on packed weights.")
      .types(kT, {DType::kFloat32})
      .choice_attr("cell", {"lstm", "gru", "rnn"})
      .attr("linearBeforeReset", false)
      .internal();
}

}  // namespace weft
