// The graph that every reader produces and every pass rewrites. Make one with GraphBuilder.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "graph/annotations.h"
#include "ops/core/op_def.h"

namespace weft {

using ValueId = int32_t;
using NodeId = int32_t;
/// An absent optional input.
constexpr ValueId kNoValue = -1;
constexpr NodeId kNoNode = -1;

struct Graph;

/// An edge: a graph input, a constant, or a node's output.
struct Value {
  std::string name;  ///< May be empty. Names need not be unique, but only unique ones can be fetched.
  ValueType type;
  Tensor constant;  ///< Defined, and dense, for a constant.
  NodeId producer = kNoNode;
};

struct Node {
  const OpDef* op = nullptr;
  std::string name;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  Attributes attrs;  ///< Complete: defaults are filled in.
  /// Subgraphs are closed: what they need from outside is among the node's inputs.
  std::vector<std::shared_ptr<const Graph>> subgraphs;
  /// "cpu", "cuda", "cuda:N", or empty for no wish. Placement settles it.
  std::string device;
  /// The names of the other original nodes that passes merged into this one.
  std::vector<std::string> fused_from;

  bool on_cpu() const { return device.empty() || device == "cpu"; }
  /// kNoValue if it is absent.
  ValueId input(size_t index) const { return index < inputs.size() ? inputs[index] : kNoValue; }
  ValueId output() const { return outputs[0]; }
};

struct GraphInput {
  std::string name;
  ValueId value = kNoValue;
  /// A name, or "", for each axis; or empty. Axes of one name have one size in any run.
  std::vector<std::string> dim_names;
  /// If defined, the input may be left out.
  Tensor default_value;
  /// Sizes (-1 for any) that the file expects but does not insist on: a mismatch is only a warning. Where
  /// they are given, the names are only advice too.
  std::optional<Shape> advised_shape;
  /// For state that grows: the length that is reserved at once, and may not exceed. 0 for no limit.
  int64_t capacity = 0;
};

struct GraphOutput {
  std::string name;
  ValueId value = kNoValue;
};

/// Nodes are in an order in which they can run. Deques keep references valid while a graph grows.
struct Graph {
  std::deque<Value> values;
  std::deque<Node> nodes;
  std::vector<GraphInput> inputs;
  std::vector<GraphOutput> outputs;
  /// So many of the last inputs are state, which callers do not see. As many of the last outputs are their
  /// next values. Their first values are their defaults, or else zeros. Passes need not know.
  size_t state_count = 0;
  std::vector<std::pair<std::string, std::string>> metadata;
  Annotations annotations;
  /// Whether the passes have already run, for this CPU: true of a graph from a file's packed segment.
  bool prepared = false;
  /// Whether a Model may go on reading constants from their file. If not, it copies those that passes leave.
  bool stays_mapped = false;

  std::span<const GraphInput> caller_inputs() const {
    return std::span(inputs).first(inputs.size() - state_count);
  }
  std::span<const GraphOutput> caller_outputs() const {
    return std::span(outputs).first(outputs.size() - state_count);
  }
  std::span<const GraphInput> state() const { return std::span(inputs).last(state_count); }
  std::span<const GraphOutput> next_state() const { return std::span(outputs).last(state_count); }
};

/// Calls `visit(ValueId)` on everything that the node reads: its inputs, then its fed attributes.
template <class Visit>
void for_each_operand(const Node& node, const Visit& visit) {
  for (const ValueId input : node.inputs) {
    if (input != kNoValue) visit(input);
  }
  for (const NamedAttribute& attribute : node.attrs) {
    if (attribute.value.fed()) visit(attribute.value.fed_value());
  }
}

/// "node 'name' (op)".
std::string describe(const Node& node);
/// "node 'name' (op of float32[2, 3], float32[3])".
std::string describe(const Graph& graph, const Node& node);

/// Whether a value of the one type may be the next value of state of the other.
bool can_feed(const ValueType& next, const ValueType& state);
/// Makes the last `count` inputs and outputs state, if they fit each other.
void declare_state(Graph& graph, size_t count);

/// Makes the rows of an input or an output stand for maps, with these keys for its columns.
void declare_map(Graph& graph, std::string_view name, const Tensor& keys);

/// The types of the inputs and outputs, as an enclosing graph may see them.
Signature signature_of(const Graph& graph);

}  // namespace weft
