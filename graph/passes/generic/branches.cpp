#include "graph/passes/generic/passes.h"
#include "graph/pattern.h"

namespace weft {
namespace {

void inline_branch(Rewriter& r, const Node& caller, const Graph& branch) {
  std::vector<ValueId> outer(branch.values.size(), kNoValue);
  for (size_t i = 0; i < branch.inputs.size(); ++i) outer[branch.inputs[i].value] = caller.inputs[1 + i];
  const auto translate = [&](ValueId inner) {
    if (inner == kNoValue) return kNoValue;
    if (outer[inner] == kNoValue) outer[inner] = r.constant(branch.values[inner].constant);
    return outer[inner];
  };
  for (const Node& inner : branch.nodes) {
    Node node = inner;
    for (ValueId& input : node.inputs) input = translate(input);
    for (NamedAttribute& attribute : node.attrs) {
      if (attribute.value.fed()) attribute.value = Fed{translate(attribute.value.fed_value())};
    }
    const Node& added = r.add_node(std::move(node), static_cast<int>(inner.outputs.size()));
    for (size_t i = 0; i < inner.outputs.size(); ++i) outer[inner.outputs[i]] = added.outputs[i];
  }
  for (size_t i = 0; i < caller.outputs.size(); ++i) {
    const ValueId result = translate(branch.outputs[i].value);
    const bool loses_optional = r.type(caller.outputs[i]).optional && !r.type(result).optional;
    r.replace(caller.outputs[i], loses_optional ? r.add("optionalOf", {result}) : result);
  }
}

bool inline_once(Graph& graph) {
  using namespace pattern;
  const Pattern condition = number();
  const auto take_branch = [&](Rewriter& r, const Match& m) {
    const std::shared_ptr<const Graph> branch = m.node().subgraphs[r.number_of(m[condition]) != 0 ? 0 : 1];
    inline_branch(r, m.node(), *branch);
    return m.value();
  };
  return rewrite(graph, {{op("if", condition), take_branch}});
}

}  // namespace

void inline_known_branches(Graph& graph, const PassOptions& options) {
  // Each round costs a walk of the graph. What is left after the last one simply runs.
  for (int64_t round = 0; round < options.limits.nesting && inline_once(graph); ++round) {
    fold_constants(graph, options);
  }
}

}  // namespace weft
