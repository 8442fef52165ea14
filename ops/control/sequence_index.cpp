// Reading and writing a sequence at positions that are data, as in a tensor array.
#include "ops/control/sequence.h"

namespace weft {
namespace {

// Far above real use. It keeps one wild position from filling the memory with gaps.
constexpr int64_t kLongestSequence = int64_t{1} << 20;

std::span<const int64_t> positions_of(const KernelContext& c) {
  return {c.input(1).data<int64_t>(), static_cast<size_t>(c.input(1).size())};
}

// Every other item owns its elements, even if there are none.
Tensor gap(DType dtype) { return {dtype, {0}, nullptr}; }
bool is_gap(const Tensor& item) { return item.owner() == nullptr && item.size() == 0; }

void gather_items(KernelContext& c) {
  const std::span<const Tensor> items = c.input().items();
  std::vector<Tensor> chosen;
  for (const int64_t position : positions_of(c)) {
    require(position >= 0 && position < std::ssize(items), "position ", position,
            " is outside a sequence of ", items.size(), " tensors");
    require(!is_gap(items[position]), "position ", position, " was never written");
    chosen.push_back(items[position]);
  }
  c.set_output(0, Tensor::sequence(c.dtype(), std::move(chosen)));
}

void type_after_scatter(ShapeContext& c) {
  const ValueType& updates = c.input(2);
  require(updates.kind == ValueKind::kSequence && !updates.optional && updates.dtype == item_dtype(c),
          "the updates are ", updates, "; expected a ", c.input(0));
  c.output() = c.input(0);
}

void scatter_items(KernelContext& c) {
  const std::span<const Tensor> updates = c.input(2).items();
  const std::span<const int64_t> positions = positions_of(c);
  require(positions.size() == updates.size(), "there are ", positions.size(), " positions for ",
          updates.size(), " tensors");
  std::vector<Tensor> items(c.input().items().begin(), c.input().items().end());
  for (size_t i = 0; i < positions.size(); ++i) {
    const int64_t position = positions[i];
    require(position >= 0 && position < kLongestSequence, "positions[", i, "] is ", position,
            "; expected 0 to ", kLongestSequence - 1);
    if (position >= std::ssize(items)) items.resize(position + 1, gap(c.dtype()));
    items[position] = updates[i];
  }
  c.set_output(0, Tensor::sequence(c.dtype(), std::move(items)));
}

}  // namespace

WEFT_DECLARE_OP(sequenceGather) {
  op.doc("The sequence of the tensors at `positions` in another.")
      .input("sequence", kAnyValue)
      .input("positions", DType::kInt64)
      .output("chosen", kAnyValue)
      .shape([](ShapeContext& c) { c.output() = ValueType::sequence(item_dtype(c)); })
      .dynamic()
      .cpu(gather_items);
}

WEFT_DECLARE_OP(sequenceScatter) {
  op.doc(
        "A sequence with the tensors of the sequence `updates` at `positions`. It grows as needed; the gaps "
        "that this leaves are empty vectors, which sequenceGather refuses to read.")
      .input("sequence", kAnyValue)
      .input("positions", DType::kInt64)
      .input("updates", kAnyValue)
      .output("updated", kAnyValue)
      .shape(type_after_scatter)
      .dynamic()
      .cpu(scatter_items);
}

}  // namespace weft
