#include <algorithm>
#include <cctype>

#include "graph/import/onnx/lowering.h"
#include "graph/import/ranks.h"
#include "ops/recurrent/layer.h"

namespace weft::onnx {
namespace {

// Weft's spelling. Writers differ in their capitals.
std::string activation_name(std::string_view given) {
  require(!given.empty(), "an activation has no name");
  const auto lowercase = [](std::string_view text) {
    std::string lower;
    for (const char letter : text)
      lower += static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    return lower;
  };
  for (const char* name : {"leakyRelu", "thresholdedRelu", "scaledTanh", "hardSigmoid"}) {
    if (lowercase(name) == lowercase(given)) return name;
  }
  return lowercase(given);
}

std::string activation_names(const Lowering& n) {
  std::vector<std::string_view> names = n.get_strings("activations");
  // RNN's default is two names, and some writers spell it out for one direction.
  if (n.op_type() == "RNN" && names.size() == 2 && n.get_string("direction", "forward") != "bidirectional")
    names.pop_back();
  std::string list;
  for (const std::string_view name : names) list += str(list.empty() ? "" : ",", activation_name(name));
  return list;
}

Attributes layer_attributes(const Lowering& n) {
  Attributes attrs;
  n.copy(attrs, "direction");
  n.copy(attrs, "clip");
  n.copy(attrs, "alphas", "activation_alpha");
  n.copy(attrs, "betas", "activation_beta");
  if (const std::string names = activation_names(n); !names.empty()) attrs.set("activations", names);
  if (n.get_bool("input_forget")) attrs.set("inputForget", true);
  if (n.get_bool("linear_before_reset")) attrs.set("linearBeforeReset", true);
  return attrs;
}

void add_layer(Lowering& n, std::vector<ValueId> inputs, const Attributes& attrs) {
  const Ints swapped = {1, 0, 2};
  const bool batch_first = n.get_bool("layout");
  for (const int index : {recurrent::kX, recurrent::kInitialHidden, recurrent::kInitialCell}) {
    if (!n.has_input(index)) continue;
    const Expr input = with_rank(n.input(index), 3);
    inputs[index] = batch_first ? input.transpose(swapped) : input;
  }
  const int count = std::max(n.output_count(), 1);
  const auto outputs = n.builder().add_multi(n.native_op(), inputs, attrs, count);
  if (n.has("hidden_size"))
    unify(n.get_int("hidden_size"), n.expr(outputs[0]).shape().back(), "'hidden_size'");
  for (int index = 0; index < count; ++index) {
    const Expr output = n.expr(outputs[index]);
    n.set_output(index, batch_first ? output.transpose(index == 0 ? Ints{2, 0, 1, 3} : swapped) : output);
  }
}

void recurrent_layer(Lowering& n) { add_layer(n, n.inputs(), layer_attributes(n)); }

/// Of codes [directions, depth, gates], with a scale for each direction or for each of their columns.
Expr dequantized_gates(const Lowering& n, int index, int scale) {
  const Expr codes = with_rank(n.input(index), 3);
  const bool by_column = n.input(scale).rank() == 2;
  const auto parameter = [&](int i) { return by_column ? n.input(i).unsqueeze(Ints{1}) : n.input(i); };
  const Attributes attrs =
      by_column ? Attributes{{"axis", 1}, {"blockSize", codes.size(1).fed()}} : Attributes{{"axis", 0}};
  return n.add("dequantize", {codes, parameter(scale), parameter(scale + 1)}, attrs).transpose({0, 2, 1});
}

void dynamic_quantize_lstm(Lowering& n) {
  constexpr int kScales = recurrent::kPeepholes + 1;
  std::vector<ValueId> inputs = n.inputs();
  inputs.resize(kScales, kNoValue);
  inputs[recurrent::kWeights] = dequantized_gates(n, recurrent::kWeights, kScales);
  inputs[recurrent::kRecurrentWeights] = dequantized_gates(n, recurrent::kRecurrentWeights, kScales + 2);
  add_layer(n, inputs, layer_attributes(n).set("int8Activations", true));
}

}  // namespace

void register_recurrent(LoweringTable& table) {
  table.add("RNN", recurrent_layer, "rnn");
  table.add("GRU", recurrent_layer, "gru");
  table.add("LSTM", recurrent_layer, "lstm");
  table.add("com.microsoft.DynamicQuantizeLSTM", dynamic_quantize_lstm, "lstm");
}

}  // namespace weft::onnx
