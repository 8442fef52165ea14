#include "ops/elementwise/cast.h"

#include "ops/core/loops/strided.h"
#include "ops/core/op.h"
#include "ops/elementwise/converter.h"
#include "ops/elementwise/packing.h"

namespace weft {
namespace {

void copy_unless_in_place(KernelContext& c) {
  if (c.input().bytes() != c.output().bytes()) copy_elements(c.input(), c.output(), c.workers());
}

ElementLoop casting_loop(const LoopRequest& request) {
  const auto convert = [](const Run& run, const void* converter) {
    (*static_cast<const Converter*>(converter))(run.data[1], run.steps[1], run.data[0], run.count);
  };
  return ElementLoop(convert).with(Converter(request.dtype(), request.output, narrowing_of(request.attrs)));
}

/// The loop sees one element in each byte, so the kernel unpacks those that are narrower.
class Cast final : public Kernel {
 public:
  explicit Cast(const KernelContext& c)
      : loop_(casting_loop({c.attrs(), c.output().dtype(), {{{c.dtype()}}}})) {}

  void run(KernelContext& c) override {
    if (c.dtype() == c.output().dtype()) return copy_unless_in_place(c);
    const Tensor x = unpacked(c.input(), c);
    fill_packed(c.output(), c, [&](const Tensor& y) { for_each_run(y, {&x, 1}, c.workers(), loop_); });
  }

 private:
  ElementLoop loop_;
};

Dims bitcast_shape(ShapeContext& c) {
  const DType dtype = c.output().dtype;
  require(element_bits(dtype) == element_bits(c.dtype()), "cannot see the ", element_bits(c.dtype()),
          " bits of a ", c.dtype(), " as the ", element_bits(dtype), " of a ", dtype);
  return c.shape();
}

void bitcast(KernelContext& c) {
  copy_unless_in_place(c);
  if (c.output().dtype() != DType::kBool) return;
  for (uint8_t& byte : std::span(c.output().data<uint8_t>(), c.output().size())) byte = byte != 0 ? 1 : 0;
}

}  // namespace

WEFT_DECLARE_OP(cast) {
  op.doc(
        "Converts to `dtype`. Floats round to nearest, or towards zero if they become integers; "
        "integers wrap round. `saturate` turns what is too large for a float8 into its largest number. "
        "`roundMode` is for float8_e8m0fnu.")
      .types(kT, kEveryType)
      .types(kU, kEveryType)
      .input("x", kT)
      .output("y", from_attr("dtype", kU))
      .required_attr("dtype", AttrType::kDType)
      .attr("saturate", true)
      .choice_attr("roundMode", {"up", "down", "nearest"})
      .pointwise(casting_loop)
      .cpu<Cast>();
}

WEFT_DECLARE_OP(bitcast) {
  op.doc("Reads the bits of each element as a `dtype` of the same width. As a bool, all but zero is true.")
      .types(kT, kEveryType)
      .types(kU, kEveryType)
      .input("x", kT)
      .output("y", from_attr("dtype", kU))
      .required_attr("dtype", AttrType::kDType)
      .shape(bitcast_shape)
      .pointwise()
      .strided()
      .in_place()
      .cpu(bitcast);
}

}  // namespace weft
