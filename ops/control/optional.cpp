// An optional that has a value is, at run time, that value itself.
#include "ops/core/op.h"

namespace weft {
namespace {

void type_of_optional(ShapeContext& c) {
  require(c.has_input(0) || c.attrs().has("dtype"), "an empty optional needs the attribute 'dtype'");
  ValueType& type = c.output();
  if (c.has_input(0)) {
    type = c.input(0);
  } else {
    type.dtype = c.attrs().get_dtype("dtype");
    type.kind = c.attrs().get_bool("sequence") ? ValueKind::kSequence : ValueKind::kTensor;
  }
  type.optional = true;
}

void type_of_value(ShapeContext& c) {
  c.output() = c.input(0);
  c.output().optional = false;
}

bool has_value(const KernelContext& c) { return c.input().kind() != ValueKind::kNothing; }

void take_value(KernelContext& c) {
  require(has_value(c), "the optional is empty; expected a value");
  c.set_output(0, c.input());
}

}  // namespace

WEFT_DECLARE_OP(optionalOf) {
  op.doc("An optional that holds its input. Without one it is empty: a tensor, or a `sequence`, of `dtype`.")
      .optional_input("value", kAnyValue)
      .output("optional", kAnyValue)
      .optional_attr("dtype", AttrType::kDType)
      .attr("sequence", false)
      .shape(type_of_optional)
      .dynamic()
      .cpu([](KernelContext& c) {
        c.set_output(0, c.has_input(0) ? c.input() : Tensor::nothing(c.output().dtype()));
      });
}

WEFT_DECLARE_OP(optionalHasValue) {
  op.doc("Whether an optional holds a value. A tensor or a sequence does.")
      .input("optional", kAnyValue)
      .output("hasValue", DType::kBool)
      .shape([](ShapeContext&) { return Dims{}; })
      .dynamic()
      .cpu([](KernelContext& c) { c.set_output(0, Tensor::scalar(has_value(c))); });
}

WEFT_DECLARE_OP(optionalValue) {
  op.doc("The value in an optional. Fails if there is none.")
      .input("optional", kAnyValue)
      .output("value", kAnyValue)
      .shape(type_of_value)
      .dynamic()
      .cpu(take_value);
}

}  // namespace weft
