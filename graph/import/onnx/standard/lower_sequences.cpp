// Sequences and optionals. Exporters use sequences for plain lists, such as the results of a split. Where the
// items are known here, the sequence is bypassed: the items keep their shapes, and their plan is not cut.
#include "base/checked.h"
#include "graph/import/onnx/file/proto.h"
#include "graph/import/onnx/file/types.h"
#include "graph/import/onnx/lowering.h"
#include "ops/core/copy.h"
#include "ops/core/registry.h"

namespace weft::onnx {
namespace {

constexpr int64_t kMostKnownItems = 256;

using Items = std::vector<ValueId>;

std::optional<Items> known_items(const Lowering& n) {
  const Node* maker = n.builder().producer(n.input());
  if (maker == nullptr || maker->op != &get_op("sequenceOf") || std::ssize(maker->inputs) > kMostKnownItems)
    return std::nullopt;
  return maker->inputs;
}

Attributes position_from(const Lowering& n, int input) {
  Attributes attrs;
  n.feed(attrs, "position", input);
  return attrs;
}

Expr sequence_empty(Lowering& n) {
  return n.add("sequenceOf", {}, {{"dtype", n.get_dtype("dtype", DType::kFloat32)}});
}

Expr sequence_at(Lowering& n) {
  const std::optional<Items> items = known_items(n);
  const std::optional<double> position = n.input(1).number();
  if (items && position) {
    const auto size = static_cast<double>(items->size());
    const double index = *position < 0 ? *position + size : *position;
    if (index >= 0 && index < size) return n.expr((*items)[static_cast<size_t>(index)]);
  }
  return n.input().apply("sequenceAt", position_from(n, 1));
}

Expr sequence_insert(Lowering& n) {
  if (std::optional<Items> items = known_items(n); items && !n.has_input(2)) {
    items->push_back(n.input(1));
    return n.add("sequenceOf", *items, {{"dtype", n.input().dtype()}});
  }
  return n.input().with("sequenceInsert", n.input(1), position_from(n, 2));
}

Expr sequence_length(Lowering& n) {
  const std::optional<Items> items = known_items(n);
  return items ? n.constant(Tensor::scalar<int64_t>(std::ssize(*items))) : n.input().apply("sequenceLength");
}

Expr concat_from_sequence(Lowering& n) {
  const int64_t axis = n.get_int("axis");
  const bool new_axis = n.get_bool("new_axis");
  const std::optional<Items> items = known_items(n);
  if (!items || items->empty())
    return n.input().apply("sequenceConcat", {{"axis", axis}, {"newAxis", new_axis}});
  std::vector<Expr> parts;
  for (const ValueId item : *items) parts.push_back(new_axis ? n.expr(item).unsqueeze(axis) : n.expr(item));
  return concat(parts, axis);
}

// The sizes of the parts, if they are few and known. Otherwise, or if they are wrong, none.
Ints known_part_sizes(const Lowering& n, int64_t axis) {
  const Tensor split = n.has_input(1) ? n.input(1).known() : Tensor::scalar<int64_t>(1);
  if (!split.defined() || split.size() > kMostKnownItems) return {};
  if (split.rank() > 0) return to_ints(split);
  const Tensor length = n.input().size(axis).known();
  const int64_t total = length.size() == 1 ? to_ints(length)[0] : 0;
  const int64_t each = to_ints(split)[0];
  if (each <= 0 || ceil_div(total, each) > kMostKnownItems) return {};
  Ints sizes(total / each, each);
  if (total % each != 0) sizes.push_back(total % each);
  return sizes;
}

Expr split_to_sequence(Lowering& n) {
  const int64_t axis = n.get_int("axis", 0);
  // By the specification a `split` overrides keepdims, but PyTorch writes unbind as a scalar 1 without them.
  const bool single_slices = !n.has_input(1) || (n.input(1).number() == 1.0 && n.input(1).rank() == 0);
  const bool keep_axis = !single_slices || n.get_bool("keepdims", true);
  Attributes attrs{{"axis", axis}};
  if (const Ints sizes = known_part_sizes(n, axis); !sizes.empty()) {
    Items parts = n.builder().add_multi("split", {n.input()}, attrs.set("sizes", sizes),
                                        static_cast<int>(sizes.size()));
    for (ValueId& part : parts) part = keep_axis ? part : ValueId{n.expr(part).squeeze(axis)};
    return n.add("sequenceOf", parts);
  }
  if (n.has_input(1)) n.feed(attrs, n.input(1).rank() == 0 ? "size" : "sizes", 1);
  return n.input().apply("sequenceSplit", attrs.set("keepDims", keep_axis));
}

Expr optional_of(Lowering& n) {
  if (n.has_input(0)) return n.input().apply("optionalOf");
  const ValueType type = parse_type(n.attribute("type").bytes).type;
  return n.add("optionalOf", {}, {{"dtype", type.dtype}, {"sequence", type.kind == ValueKind::kSequence}});
}

Expr optional_has_element(Lowering& n) {
  if (n.has_input(0) && n.input().type().optional) return n.input().apply("optionalHasValue");
  return n.constant(Tensor::scalar(n.has_input(0)));
}

Expr optional_get_element(Lowering& n) {
  return n.input().type().optional ? n.input().apply("optionalValue") : n.input();
}

}  // namespace

void register_sequences(LoweringTable& table) {
  table.rename("SequenceConstruct", "sequenceOf");
  table.add("SequenceEmpty", sequence_empty);
  table.add("SequenceAt", sequence_at);
  table.add("SequenceInsert", sequence_insert);
  table.add("SequenceErase",
            [](Lowering& n) { return n.input().apply("sequenceErase", position_from(n, 1)); });
  table.add("SequenceLength", sequence_length);
  table.add("ConcatFromSequence", concat_from_sequence);
  table.add("SplitToSequence", split_to_sequence);
  table.add("Optional", optional_of);
  table.add("OptionalHasElement", optional_has_element);
  table.add("OptionalGetElement", optional_get_element);
}

}  // namespace weft::onnx
