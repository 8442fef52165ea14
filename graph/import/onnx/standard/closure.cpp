#include "graph/import/onnx/standard/closure.h"

#include <algorithm>

#include "graph/import/onnx/idioms.h"
#include "graph/import/onnx/scope.h"
#include "ops/control/subgraph_types.h"

namespace weft::onnx {
namespace {

int64_t precision_of(const ValueType& type) {
  const auto known = std::count_if(type.dims.begin(), type.dims.end(), [](Dim dim) { return dim.known(); });
  return known + (type.ranked ? 1 : 0) + (type.optional ? 0 : 1);
}

// Makes each type cover the value that the body gave for it. Returns whether any had to change.
bool widen(std::vector<ValueType>& types, const std::vector<Expr>& values) {
  bool changed = false;
  for (size_t i = 0; i < types.size(); ++i) {
    const ValueType wider = either(types[i], values[i].type(), str("carried value ", i));
    changed = changed || precision_of(wider) < precision_of(types[i]);
    types[i] = wider;
  }
  return changed;
}

template <class Item>
void append(std::vector<Item>& list, const std::vector<Expr>& more) {
  list.insert(list.end(), more.begin(), more.end());
}

}  // namespace

Closure::Closure(const Lowering& n, Closure* outer) : n_(n), outer_(outer), builder_(graph_) {
  builder_.set_origin(label_of(n.node()));
}

Expr Closure::parameter(const ValueType& type) {
  return {builder_, builder_.input(str("argument", graph_.inputs.size()), type)};
}

Expr Closure::capture(Expr value) {
  if (outer_ != nullptr && &value.builder() != &outer_->builder_) value = outer_->capture(value);
  Expr& inner = inner_values_[value];
  if (inner.present()) return inner;
  if (const Tensor known = value.known(); known.defined()) {
    inner = {builder_, builder_.constant(known)};
  } else {
    captured_.push_back(value);
    inner = parameter(value.type());
  }
  return inner;
}

std::vector<Expr> Closure::call(std::string_view name, const std::vector<Expr>& arguments) {
  const GraphProto& proto = n_.get_graph(name);
  Scope scope(n_.scope(), proto, builder_);
  scope.bind_inputs({arguments.begin(), arguments.end()});
  for (const std::string_view outer_name : proto.outer_names) {
    const Expr value = n_.expr(n_.scope().value(outer_name));
    scope.bind(outer_name, value.present() ? capture(value) : value);
  }
  std::vector<Expr> outputs;
  for (const ValueId output : scope.compute_outputs()) outputs.emplace_back(builder_, output);
  return outputs;
}

std::shared_ptr<const Graph> Closure::finish(const std::vector<Expr>& outputs) {
  for (const Expr output : outputs) builder_.output(str("result", graph_.outputs.size()), output);
  return std::make_shared<Graph>(finish_import(std::move(graph_)));
}

std::vector<Expr> add_loop(const Lowering& n, const LoopStart& start, FunctionRef<void(Iteration&)> build,
                           Closure* outer) {
  std::vector<ValueType> types;
  for (const Expr value : start.carried) types.push_back(value.type());
  while (true) {
    Closure body(n, outer);
    Iteration iteration{body, body.parameter({DType::kInt64, {}}), body.parameter({DType::kBool, {}})};
    for (const ValueType& type : types) iteration.carried.push_back(body.parameter(type));
    build(iteration);
    if (widen(types, iteration.carried)) continue;

    std::vector<ValueId> inputs = {start.trips, start.condition};
    append(inputs, start.carried);
    append(inputs, body.captured());
    std::vector<Expr> outputs = {iteration.condition};
    append(outputs, iteration.carried);
    append(outputs, iteration.stacked);
    GraphBuilder& builder = outer != nullptr ? outer->builder() : n.builder();
    std::vector<Expr> results;
    for (const ValueId result :
         builder.add_multi("loop", inputs, {{"carried", types.size()}}, static_cast<int>(outputs.size()) - 1,
                           {body.finish(outputs)})) {
      results.emplace_back(builder, result);
    }
    return results;
  }
}

}  // namespace weft::onnx
