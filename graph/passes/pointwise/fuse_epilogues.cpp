#include <algorithm>
#include <functional>
#include <set>

#include "graph/passes/pointwise/passes.h"
#include "graph/passes/pointwise/program_maker.h"
#include "ops/core/registry.h"

namespace weft {
namespace {

/// The most of the pointwise nodes after `result` that leave just one value for the rest of the graph. So
/// nothing that they read from outside can follow from them.
std::vector<NodeId> steps_after(const ProgramMaker& maker, const Node& kernel, ValueId result) {
  StepGroup group(maker, result);
  size_t closed = 0;
  std::set<NodeId> readers;
  for (ValueId latest = result; maker.uses().count(latest) <= PointwiseProgram::kMostSteps;) {
    maker.uses().for_each(latest, [&](UseLists::Use use) { readers.insert(use.node); });
    const NodeId next = readers.extract(readers.begin()).value();
    if (!maker.can_join(next, result, kernel) || !group.add(next)) break;
    latest = maker.node(next).output();
    if (readers.empty() && maker.type(latest).dtype == DType::kFloat32) closed = group.members().size();
  }
  return {group.members().begin(), group.members().begin() + static_cast<std::ptrdiff_t>(closed)};
}

/// What the first step adds to the kernel's result, if the kernel can do that itself.
ValueId residual_of(const ProgramMaker& maker, const Node& kernel, const Node& step) {
  const ValueId result = kernel.output();
  if (kernel.op->adds_residual == nullptr || !kernel.op->adds_residual(kernel.attrs) ||
      step.op != &get_op("add") || maker.uses().count(result) > 1)
    return kNoValue;
  const ValueId addend = step.input(step.input(0) == result ? 1 : 0);
  return shape_class(maker.type(addend)) == shape_class(maker.type(result)) ? addend : kNoValue;
}

void take_epilogue(ProgramMaker& maker, const Node& kernel) {
  const std::vector<NodeId> steps = steps_after(maker, kernel, kernel.output());
  if (steps.empty()) return;
  Node fused = kernel;
  fused.outputs = maker.node(steps.back()).outputs;
  fused.inputs.resize(kernel.op->residual_input(), kNoValue);
  const bool has_residual =
      fused.inputs.emplace_back(residual_of(maker, kernel, maker.node(steps[0]))) != kNoValue;
  if (has_residual) maker.absorb(steps[0], fused);
  const ValueId given = has_residual ? maker.node(steps[0]).output() : kernel.output();
  maker.fuse(std::move(fused), kEpilogue, std::span(steps).subspan(has_residual ? 1 : 0), given,
             maker.node(steps.back()).outputs);
}

/// The pointwise nodes that serve only the reader of `x`, in running order.
std::vector<NodeId> steps_before(const ProgramMaker& maker, const Node& reader, ValueId x) {
  std::vector<NodeId> steps;
  std::multiset<ValueId, std::greater<>> reads{
      x};           // By the steps and the reader, of values that no step makes.
  size_t kept = 0;  // Those that stay inputs.
  while (!reads.empty() && steps.size() < PointwiseProgram::kMostSteps) {
    const ValueId latest = *reads.begin();
    const NodeId id = maker.graph().values[latest].producer;
    const bool is_private = std::cmp_equal(reads.erase(latest), maker.uses().count(latest));
    if (!is_private || !maker.can_join(id, x, reader) ||
        kept + reads.size() + maker.node(id).inputs.size() >= PointwiseProgram::kMostPorts) {
      ++kept;
      continue;
    }
    steps.push_back(id);
    for (const ValueId operand : maker.node(id).inputs) {
      if (maker.needs_port(operand)) reads.insert(operand);
    }
  }
  std::ranges::reverse(steps);
  return steps;
}

void take_prologue(ProgramMaker& maker, const Node& reader) {
  const std::vector<NodeId> steps = steps_before(maker, reader, reader.input(0));
  if (steps.empty()) return;
  Node fused = reader;
  fused.inputs.clear();
  maker.fuse(std::move(fused), kPrologue, steps, kNoValue, reader.inputs);
}

template <class Takes>
void fuse_each(Graph& graph, const PassOptions& options, const Takes& takes,
               void (*take)(ProgramMaker&, const Node&)) {
  if (!options.fuse_pointwise || !has_pointwise_nodes(graph) || std::ranges::none_of(graph.nodes, takes))
    return;
  ProgramMaker maker(graph);
  for (size_t id = 0, count = graph.nodes.size(); id < count; ++id) {
    if (takes(graph.nodes[id])) take(maker, graph.nodes[id]);
  }
  maker.finish();
}

}  // namespace

void fuse_epilogues(Graph& graph, const PassOptions& options) {
  const auto takes = [&](const Node& node) {
    return node.op->takes_epilogue && node.on_cpu() &&
           graph.values[node.output()].type.dtype == DType::kFloat32;
  };
  fuse_each(graph, options, takes, take_epilogue);
}

void fuse_prologues(Graph& graph, const PassOptions& options) {
  fuse_each(
      graph, options, [](const Node& node) { return node.op->takes_prologue && node.on_cpu(); },
      take_prologue);
}

}  // namespace weft
