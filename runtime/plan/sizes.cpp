#include "runtime/plan/sizes.h"

#include <algorithm>
#include <functional>

#include "ops/core/symbolic/polynomial.h"

namespace weft {
namespace {

/// Keeps the search linear where many nodes differ only in their attributes.
constexpr size_t kMostCandidates = 16;

template <class Test>
bool all_input_types(const Graph& graph, const Node& node, const Test& test) {
  return std::ranges::all_of(
      node.inputs, [&](ValueId input) { return input == kNoValue || test(graph.values[input].type); });
}

uint64_t signature_hash(const Graph& graph, const Node& node) {
  uint64_t hash = reinterpret_cast<uintptr_t>(node.op);
  all_input_types(graph, node, [&](const ValueType& type) {
    for (const Dim size : type.dims) hash = mix_hashes(hash, size.hash());
    return true;
  });
  return hash;
}

bool have_one_signature(const Graph& graph, const Node& a, const Node& b) {
  const auto same_type = [&](ValueId x, ValueId y) {
    if (x == kNoValue || y == kNoValue) return x == y;
    return graph.values[x].type.dtype == graph.values[y].type.dtype &&
           graph.values[x].type.dims == graph.values[y].type.dims;
  };
  return a.op == b.op && a.outputs.size() == b.outputs.size() &&
         std::ranges::equal(a.inputs, b.inputs, same_type) && a.attrs == b.attrs;
}

}  // namespace

void find_checkers(const Graph& graph, NodeId first, NodeId end, const std::vector<bool>& skipped,
                   std::vector<NodeId>& checkers) {
  std::unordered_map<uint64_t, std::vector<NodeId>> seen;
  for (NodeId id = first; id < end; ++id) {
    const Node& node = graph.nodes[id];
    checkers[id] = id;
    if (skipped[id]) continue;
    const auto is_fed = [](const NamedAttribute& attribute) { return attribute.value.fed(); };
    if (all_input_types(graph, node, std::mem_fn(&ValueType::static_shape)) &&
        std::ranges::none_of(node.attrs, is_fed)) {
      checkers[id] = kCheckedAtLoad;
    } else if (all_input_types(graph, node, std::mem_fn(&ValueType::ranked))) {
      std::vector<NodeId>& candidates = seen[signature_hash(graph, node)];
      const auto twin = std::ranges::find_if(
          candidates, [&](NodeId other) { return have_one_signature(graph, node, graph.nodes[other]); });
      if (twin != candidates.end()) checkers[id] = *twin;
      if (twin == candidates.end() && candidates.size() < kMostCandidates) candidates.push_back(id);
    }
  }
}

void Sizes::learn(const ValueType& type, const Shape& shape) {
  if (!type.ranked) return;
  contradicted_ = contradicted_ || type.rank() != shape.size();
  for (int axis = 0; axis < shape.size() && !contradicted_; ++axis) {
    const Dim size = type.dims[axis];
    contradicted_ = size.symbolic()
                        ? values_.try_emplace(&size.polynomial(), shape[axis]).first->second != shape[axis]
                        : size != shape[axis];
  }
}

std::optional<int64_t> Sizes::value_of(Dim dim) {
  if (!dim.symbolic()) return dim.known() ? std::optional(dim.value()) : std::nullopt;
  if (const auto found = values_.find(&dim.polynomial()); found != values_.end()) return found->second;
  bool complete = true;
  try {
    const int64_t value = evaluate(dim, [&](Dim symbol) {
      const auto found = values_.find(&symbol.polynomial());
      complete = complete && found != values_.end();
      return complete ? found->second : 1;
    });
    if (complete) return values_[&dim.polynomial()] = value;
  } catch (const Error& error) {
    // An overflow or a division by zero is for the node to report.
    if (error.code() == ErrorCode::kOutOfMemory) throw;
  }
  return std::nullopt;
}

std::optional<Shape> Sizes::shape_of(const ValueType& type) {
  if (contradicted_ || !type.ranked) return std::nullopt;
  Shape shape;
  for (const Dim dim : type.dims) {
    const std::optional<int64_t> size = value_of(dim);
    if (!size) return std::nullopt;
    shape.push_back(*size);
  }
  return shape;
}

Tensor Sizes::elements_of(const ValueType& type) {
  if (contradicted_ || !type.elements || type.dtype != DType::kInt64) return {};
  Tensor elements = Tensor::allocate(type.dtype, to_shape(type.dims));
  auto* next = elements.data<int64_t>();
  for (const Dim dim : *type.elements) {
    const std::optional<int64_t> value = value_of(dim);
    if (!value) return {};
    *next++ = *value;
  }
  return elements;
}

}  // namespace weft
