#include "graph/import/samediff/body.h"

#include "graph/rebuild.h"

namespace weft::samediff {

Expr Body::add_input(const ValueType& type) {
  return {builder_, parameters_.emplace_back(builder_.input(str("carried", parameters_.size()), type))};
}

Expr Body::bring(Expr value) {
  if (&value.builder() == &builder_) return value;
  const Expr near = outer_->bring(value);
  const auto [found, is_new] = inner_by_outer_.emplace(near, kNoValue);
  if (is_new) {
    const Tensor known = near.known();
    found->second = known.defined() ? builder_.constant(known)
                                    : builder_.input(str("captured", found->first), near.type());
  }
  return {builder_, found->second};
}

std::vector<ValueId> Body::captured() const {
  std::vector<ValueId> values;
  for (const auto& [outer, inner] : inner_by_outer_) {
    if (builder_.constant_of(inner) == nullptr) values.push_back(outer);
  }
  return values;
}

std::shared_ptr<const Graph> Body::finish_subgraph(const std::vector<ValueId>& arguments,
                                                   const std::vector<Expr>& results) {
  std::vector<ValueId> order = parameters_;
  for (const ValueId argument : arguments) order.push_back(bring({outer_->builder_, argument}));
  std::map<ValueId, GraphInput> inputs;
  for (const GraphInput& input : graph_.inputs) inputs.emplace(input.value, input);
  graph_.inputs.clear();
  for (const ValueId value : order) graph_.inputs.push_back(inputs.at(value));
  for (const Expr result : results) builder_.output(str("result", graph_.outputs.size()), result);
  return std::make_shared<const Graph>(rebuild(std::move(graph_)));
}

}  // namespace weft::samediff
