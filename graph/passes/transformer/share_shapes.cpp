#include <algorithm>
#include <map>

#include "graph/passes/transformer/passes.h"
#include "graph/rewriter.h"

namespace weft {
namespace {

bool is_definite(Dim dim) { return dim.known() || dim.symbolic(); }

class ShapeSharer {
 public:
  void visit(Rewriter& r, const Node& node) {
    // A further reader of any other value could keep it from being fused away.
    for (const ValueId input : node.inputs) {
      if (input != kNoValue && (node.op->reads_only_shape || r.producer(input) == nullptr))
        note_sizes(r, input);
    }
    const ValueType& type = r.type(node.output());
    if (node.outputs.size() == 1 && type.dtype == DType::kInt64 && type.elements &&
        !all_known(*type.elements) && std::ranges::all_of(*type.elements, is_definite)) {
      ValueId& first = holder(type.dims, *type.elements);
      if (!is_alive(r, first))
        first = node.op->reads_only_shape && type.rank() == 1 ? read_sizes(r, *type.elements) : node.output();
      r.replace(node.output(), first);
    }
  }

 private:
  struct Origin {
    ValueId value = kNoValue;
    int axis = 0;
  };

  static bool is_alive(const Rewriter& r, ValueId value) {
    return value != kNoValue && r.use_count(value) > 0;
  }

  void note_sizes(const Rewriter& r, ValueId value) {
    if (!r.type(value).plain()) return;
    const Dims& dims = r.type(value).dims;
    for (int axis = 0; axis < dims.size(); ++axis) {
      if (!dims[axis].symbolic()) continue;
      Origin& origin = origins_[dims[axis].hash()];
      if (!is_alive(r, origin.value)) origin = {value, axis};
    }
  }

  /// The first value that was seen to have this shape and these elements.
  ValueId& holder(const Dims& shape, const std::vector<Dim>& elements) {
    std::vector<uint64_t> key{static_cast<uint64_t>(shape.size())};
    for (const Dim dim : shape) key.push_back(dim.hash());
    for (const Dim element : elements) key.push_back(element.hash());
    return holders_.try_emplace(std::move(key), kNoValue).first->second;
  }

  ValueId read_size(Rewriter& r, Dim size) {
    if (size.known()) return r.ints({size.value()});
    ValueId& first = holder({1}, {size});
    if (!is_alive(r, first)) {
      const Origin origin = origins_[size.hash()];
      if (!is_alive(r, origin.value)) throw NotYetKnown();
      first = r.add("shapeOf", {origin.value}, {{"start", origin.axis}, {"end", origin.axis + 1}});
    }
    return first;
  }

  ValueId read_sizes(Rewriter& r, const std::vector<Dim>& sizes) {
    std::vector<ValueId> parts;
    parts.reserve(sizes.size());
    for (const Dim size : sizes) parts.push_back(read_size(r, size));
    return parts.size() == 1 ? parts[0] : r.add("concat", parts, {{"axis", 0}});
  }

  std::map<uint64_t, Origin> origins_;
  std::map<std::vector<uint64_t>, ValueId> holders_;
};

}  // namespace

void share_shapes(Graph& graph, const PassOptions& /*options*/) {
  ShapeSharer sharer;
  rewrite(graph, [&](Rewriter& r, const Node& node) { sharer.visit(r, node); });
}

}  // namespace weft
