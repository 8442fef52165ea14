// Making, reading and editing sequences. They share their tensors, which never change.
#include "ops/control/sequence.h"

#include <algorithm>

#include "ops/core/copy.h"

namespace weft {
namespace {

// A position in [-size, size + slack), as an index.
int64_t index_at(const KernelContext& c, int64_t slack = 0) {
  const int64_t size = std::ssize(c.input().items());
  const int64_t position = c.attrs().has("position") ? c.attrs().get_int("position") : size;
  require(position >= -size && position < size + slack, "position ", position, " is outside a sequence of ",
          size, " tensors");
  return position < 0 ? position + size : position;
}

std::vector<Tensor> items_of(const Tensor& sequence) {
  return {sequence.items().begin(), sequence.items().end()};
}

void type_of_new_sequence(ShapeContext& c) {
  require(c.input_count() > 0 || c.attrs().has("dtype"), "an empty sequence needs the attribute 'dtype'");
  const DType dtype = c.attrs().has("dtype") ? c.attrs().get_dtype("dtype") : c.dtype();
  if (c.input_count() > 0) require(c.dtype() == dtype, "the items are ", c.dtype(), "; expected ", dtype);
  c.output() = ValueType::sequence(dtype);
}

void make_sequence(KernelContext& c) {
  std::vector<Tensor> items(c.input_count());
  std::transform(c.inputs().begin(), c.inputs().end(), items.begin(), owned);
  c.set_output(0, Tensor::sequence(c.output().dtype(), std::move(items)));
}

void type_after_insert(ShapeContext& c) {
  require(c.dtype(1) == item_dtype(c), "cannot insert ", c.input(1), " into a ", c.input(0));
  c.output() = c.input(0);
}

void insert_item(KernelContext& c) {
  std::vector<Tensor> items = items_of(c.input());
  items.insert(items.begin() + index_at(c, 1), owned(c.input(1)));
  c.set_output(0, Tensor::sequence(c.dtype(), std::move(items)));
}

void erase_item(KernelContext& c) {
  std::vector<Tensor> items = items_of(c.input());
  items.erase(items.begin() + index_at(c));
  c.set_output(0, Tensor::sequence(c.dtype(), std::move(items)));
}

void type_of_length(ShapeContext& c) {
  item_dtype(c);
  c.set_shape(0, {});
}

}  // namespace

DType item_dtype(const ShapeContext& c) {
  const ValueType& type = c.input(0);
  require(type.kind == ValueKind::kSequence && !type.optional, "the input is ", type,
          "; expected a sequence");
  return type.dtype;
}

WEFT_DECLARE_OP(sequenceOf) {
  op.doc("A sequence of its inputs, whose shapes may differ. An empty one needs a `dtype`.")
      .types(kT, kEveryType | kStringType)
      .variadic_input("items", kT, 0)
      .output("sequence", kAnyValue)
      .optional_attr("dtype", AttrType::kDType)
      .shape(type_of_new_sequence)
      .dynamic()
      .cpu(make_sequence);
}

WEFT_DECLARE_OP(sequenceAt) {
  op.doc("The tensor at `position` in a sequence. Negative positions count from the end.")
      .input("sequence", kAnyValue)
      .output("item", kAnyValue)
      .required_attr("position", AttrType::kInt)
      .shape([](ShapeContext& c) { c.output() = ValueType(item_dtype(c)); })
      .dynamic()
      .cpu([](KernelContext& c) { c.set_output(0, c.input().items()[index_at(c)]); });
}

WEFT_DECLARE_OP(sequenceInsert) {
  op.doc("A sequence with one more tensor, before `position`; by default, at the end.")
      .types(kT, kEveryType | kStringType)
      .input("sequence", kAnyValue)
      .input("item", kT)
      .output("longer", kAnyValue)
      .optional_attr("position", AttrType::kInt)
      .shape(type_after_insert)
      .dynamic()
      .cpu(insert_item);
}

WEFT_DECLARE_OP(sequenceErase) {
  op.doc("A sequence without the tensor at `position`.")
      .input("sequence", kAnyValue)
      .output("shorter", kAnyValue)
      .attr("position", -1)
      .shape([](ShapeContext& c) { c.output() = ValueType::sequence(item_dtype(c)); })
      .dynamic()
      .cpu(erase_item);
}

WEFT_DECLARE_OP(sequenceLength) {
  op.doc("The number of tensors in a sequence.")
      .input("sequence", kAnyValue)
      .output("length", DType::kInt64)
      .shape(type_of_length)
      .dynamic()
      .cpu([](KernelContext& c) { c.set_output(0, Tensor::scalar<int64_t>(std::ssize(c.input().items()))); });
}

}  // namespace weft
