#include "graph/passes/pointwise/program_maker.h"

#include <algorithm>

#include "graph/rebuild.h"
#include "graph/shape_arithmetic.h"
#include "ops/core/copy.h"
#include "ops/pointwise/gpu_types.h"

namespace weft {
namespace {

/// By value: whether an attribute follows from it through short values. The planner has to compute those.
std::vector<bool> find_attribute_sources(const Graph& graph) {
  std::vector<bool> feeds(graph.values.size());
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    for (const NamedAttribute& attribute : node->attrs) {
      if (attribute.value.fed()) feeds[attribute.value.fed_value()] = true;
    }
    if (!feeds[node->output()] || node->op->reads_only_shape) continue;
    for_each_operand(*node, [&](ValueId operand) {
      feeds[operand] = feeds[operand] || is_short(graph.values[operand].type);
    });
  }
  return feeds;
}

bool has_followed_elements(const ValueType& type) {
  return type.elements && std::ranges::any_of(*type.elements, [](Dim element) {
           return element.known() || element.symbolic();
         });
}

bool can_be_step(const Graph& graph, const Node& node) {
  const auto fits = [&](ValueId value) {
    const DType dtype = graph.values[value].type.dtype;
    return node.on_cpu() ? element_bits(dtype) >= 8 : kGpuProgramTypes.contains(dtype);
  };
  if (node.op->element_loop == nullptr || !fits(node.output()) ||
      has_followed_elements(graph.values[node.output()].type))
    return false;
  bool varies = false;
  for (const ValueId input : node.inputs) {
    if (input != kNoValue && !fits(input)) return false;
    varies = varies || (input != kNoValue && !graph.values[input].constant.defined());
  }
  return varies && std::ranges::none_of(
                       node.attrs, [](const NamedAttribute& attribute) { return attribute.value.fed(); });
}

int index_in(std::span<const ValueId> values, ValueId value) {
  const auto found = std::ranges::find(values, value);
  return found != values.end() ? static_cast<int>(found - values.begin()) : PointwiseProgram::kAbsent;
}

}  // namespace

ShapeClass shape_class(const ValueType& type) {
  if (!type.ranked) return ~ShapeClass{0};
  ShapeClass axes = 0;
  for (const Dim size : type.dims) axes = axes << 1U | (size == 1 ? 0U : 1U);
  return axes;
}

bool has_pointwise_nodes(const Graph& graph) {
  return std::ranges::any_of(graph.nodes, [](const Node& node) { return node.op->element_loop != nullptr; });
}

ProgramMaker::ProgramMaker(Graph& graph) : graph_(graph), uses_(graph), free_(find_shape_arithmetic(graph)) {
  const std::vector<bool> feeds = find_attribute_sources(graph);
  for (size_t id = 0; id < free_.size(); ++id)
    free_[id] = !free_[id] && !feeds[graph.nodes[id].output()] && can_be_step(graph, graph.nodes[id]);
}

bool ProgramMaker::can_join(NodeId id, ValueId value, const Node& neighbour) const {
  return is_free(id) && (node(id).device == neighbour.device || (node(id).on_cpu() && neighbour.on_cpu())) &&
         shape_class(type(node(id).output())) == shape_class(type(value));
}

bool ProgramMaker::needs_port(ValueId operand) const {
  return operand != kNoValue &&
         !(graph_.values[operand].constant.defined() && graph_.values[operand].constant.size() == 1);
}

void ProgramMaker::absorb(NodeId id, Node& fused) {
  free_[id] = false;
  const std::string& name = node(id).name;
  if (name != fused.name && std::ranges::count(fused.fused_from, name) == 0) fused.fused_from.push_back(name);
  fused.fused_from.insert(fused.fused_from.end(), node(id).fused_from.begin(), node(id).fused_from.end());
}

void ProgramMaker::fuse(Node fused, std::string_view name, std::span<const NodeId> members, ValueId given,
                        std::span<const ValueId> results) {
  std::vector<ValueId> made;
  for (const NodeId id : members) made.push_back(node(id).output());
  std::vector<ValueId> values;  // In the program's order.
  if (given != kNoValue) values.push_back(given);
  const auto gather = [&](bool ports) {
    for (const NodeId id : members) {
      for (const ValueId operand : node(id).inputs) {
        if (operand != kNoValue && needs_port(operand) == ports && index_in(values, operand) < 0 &&
            index_in(made, operand) < 0)
          values.push_back(operand);
      }
    }
  };
  gather(/*ports=*/true);
  std::vector<DType> inputs;
  for (const ValueId value : values) {
    inputs.push_back(type(value).dtype);
    if (value != given) fused.inputs.push_back(value);
  }
  gather(/*ports=*/false);
  std::vector<Tensor> literals;
  for (const ValueId value : std::span(values).subspan(inputs.size()))
    literals.push_back(clone(graph_.values[value].constant));
  values.insert(values.end(), made.begin(), made.end());

  const auto numbers = [&](std::span<const ValueId> ids) {
    std::vector<int> indices;
    for (const ValueId id : ids) indices.push_back(index_in(values, id));
    return indices;
  };
  std::vector<PointwiseProgram::Step> steps;
  for (const NodeId id : members) {
    steps.push_back({node(id).op, numbers(node(id).inputs), node(id).attrs, node(id).name});
    absorb(id, fused);
  }
  fused.attrs.set(name, std::make_shared<const PointwiseProgram>(std::move(inputs), std::move(literals),
                                                                 std::move(steps), numbers(results)));
  for (const ValueId output : fused.outputs)
    graph_.values[output].producer = static_cast<NodeId>(graph_.nodes.size());
  graph_.nodes.push_back(std::move(fused));
  changed_ = true;
}

void ProgramMaker::finish() {
  if (changed_) graph_ = rebuild(std::move(graph_));
}

StepGroup::StepGroup(const ProgramMaker& maker, ValueId given) : maker_(&maker) {
  if (given == kNoValue) return;
  ports_.push_back({kNoValue, 0, true});  // The one that it comes in by.
  ports_.push_back({given, maker.uses().count(given), false});
}

bool StepGroup::add(NodeId id) {
  const Node& node = maker_->node(id);
  std::vector<Held> ports = ports_;
  for (const ValueId operand : node.inputs) {
    if (!maker_->needs_port(operand)) continue;
    const auto held = std::ranges::find(ports, operand, &Held::value);
    if (held == ports.end()) {
      ports.push_back({operand, 0, true});
    } else if (!held->is_input && --held->unread == 0) {
      ports.erase(held);
    }
  }
  ports.push_back({node.output(), maker_->uses().count(node.output()), false});
  if (members_.size() == PointwiseProgram::kMostSteps || ports.size() > PointwiseProgram::kMostPorts)
    return false;
  members_.push_back(id);
  ports_ = std::move(ports);
  return true;
}

std::vector<ValueId> StepGroup::results() const {
  std::vector<ValueId> values;
  for (auto held = ports_.rbegin(); held != ports_.rend(); ++held) {
    if (!held->is_input) values.push_back(held->value);
  }
  return values;
}

}  // namespace weft
