// Tensor arrays. In the file they are mutable, and a "flow" value only puts their ops in order. Here the flow
// is the list itself, as a sequence, and the handle is never read.
#include <algorithm>

#include "graph/import/samediff/lowering.h"

namespace weft::samediff {
namespace {

Expr flow(const Call& c) { return c.input(std::max<size_t>(c.inputs().size(), 2) - 1); }

// The op that made a handle. A cycle ends the search by exhausting its steps.
const Op* creator(const FlatGraph& graph, int handle) {
  const Op* op = &graph.producer(handle);
  for (size_t steps = 0; steps < graph.ops.size() && !op->inputs.empty(); ++steps) {
    if (op->role == Role::kComputed && !op->is("identity")) break;
    op = &graph.producer(op->inputs[0]);
  }
  return op;
}

// The file does not store the dtype of the elements, so it is that of a value written or read.
DType element_dtype(const Call& c) {
  const FlatGraph& graph = c.graph();
  for (const Op& op : graph.ops) {
    const bool uses_list =
        op.definition != nullptr && op.definition->reads == Definition::Reads::kAllButFirst;
    if (!uses_list || op.inputs.size() < 3 || creator(graph, op.inputs[0]) != &c.op()) continue;
    const bool splits = op.definition->native_op == "sequenceSplit";
    return dtype_of(
        graph.variables[op.definition->makes_list ? op.inputs[splits ? 1 : 2] : op.outputs[0]].type);
  }
  return DType::kFloat32;
}

std::vector<Expr> create(const Call& c) {
  const Expr empty = c.add("sequenceOf", {}, {{"dtype", element_dtype(c)}});
  return {empty, empty};
}

Expr item_input(const Call& c, size_t index) { return c.input(index).cast(flow(c).dtype()); }
Expr positions(const Call& c) { return c.index_input(1).reshape(Ints{-1}); }
Expr chosen_items(const Call& c) { return flow(c).with("sequenceGather", positions(c)); }

Expr write(const Call& c) {
  return c.add("sequenceScatter", {flow(c), positions(c), item_input(c, 2).apply("sequenceOf")});
}

Expr scatter(const Call& c) {
  return c.add("sequenceScatter",
               {flow(c), positions(c), item_input(c, 2).apply("sequenceSplit", {{"keepDims", false}})});
}

Expr split_list(const Call& c) {
  const Expr lengths = c.index_input(2);
  const Expr parts = item_input(c, 1).apply(c.native_op(), {{"sizes", lengths.fed()}});
  return c.add("sequenceScatter",
               {flow(c), c.add("range", {}, {{"stop", lengths.apply("sizeOf").fed()}}), parts});
}

}  // namespace

void register_lists(LoweringTable& table) {
  const auto add = [&](std::string_view name, std::string_view alias, Expr (*lower)(const Call&),
                       bool makes_list, std::string_view native_op = {}) {
    Definition& definition = table.add(name, lower, native_op);
    definition.reads = Definition::Reads::kAllButFirst;
    definition.makes_list = makes_list;
    table.alias(alias, name);
  };
  add("write_list", "tensorarraywritev3", write, true);
  add("scatter_list", "tensorarrayscatterv3", scatter, true);
  add("split_list", "tensorarraysplitv3", split_list, true, "sequenceSplit");
  add(
      "read_list", "tensorarrayreadv3",
      [](const Call& c) { return chosen_items(c).apply("sequenceAt", {{"position", 0}}); }, false);
  add(
      "gather_list", "tensorarraygatherv3",
      [](const Call& c) { return chosen_items(c).apply("sequenceConcat", {{"newAxis", true}}); }, false);
  add("size_list", "tensorarraysizev3", [](const Call& c) { return flow(c).apply("sequenceLength"); }, false);

  Definition& creation = table.add("create_list", create);
  creation.reads = Definition::Reads::kNothing;
  creation.makes_list = true;
  table.alias("tensorarrayv3", "create_list");
}

}  // namespace weft::samediff
