#include "ops/quant/granularity.h"

#include <algorithm>
#include <array>

#include "ops/elementwise/converter.h"
#include "ops/elementwise/packing.h"
#include "ops/reduce/reduction_layout.h"

namespace weft {
namespace {

enum QuantizationInput : uint8_t { kElements, kScale, kZeroPoint };

/// Makes sure that a scale or zero point has one element, or else one for each slice or block.
void check_parameter(const ShapeContext& c, int index) {
  const Dims& given = c.shape(index);
  const int64_t block = c.attrs().get_int("blockSize");
  require(block >= 0, "attribute 'blockSize' is ", block, "; expected 0 or more");
  if (!differs(product(given), 1)) return;
  const int axis = c.axis();
  Dims expected = block == 0 ? Dims{c.shape()[axis]} : c.shape();
  if (block > 0)
    expected[axis] = expected[axis].known() ? ceil_div(expected[axis].value(), block) : Dim::unknown();
  unify(given, expected, str("the shape of input '", c.op().input_port(index).name, "'"));
}

Tensor as_floats(KernelContext& c, int index) {
  static constexpr float kZero = 0;
  if (!c.has_input(index)) return {DType::kFloat32, {}, &kZero};
  const Tensor& given = c.input(index);
  if (given.dtype() == DType::kFloat32) return given;
  Tensor floats = c.scratch_tensor(DType::kFloat32, given.shape());
  Converter(given.dtype(), DType::kFloat32)(unpacked(given, c).bytes(), 1, floats.bytes(), given.size());
  return floats;
}

/// The blocks from `first` on, `count` of them and `length` long, seen as [outer, block, within, inner].
struct Blocks {
  AxisSplit split;
  int64_t size;
  int64_t first;
  int64_t count;
  int64_t length;

  Shape shape() const { return {split.outer, count, length, split.inner}; }

  Tensor of_elements(const Tensor& x) const {
    return x.view(shape(), {split.length * split.inner, size * split.inner, split.inner, 1},
                  first * size * split.inner);
  }

  Tensor of_parameter(const Tensor& parameter) const {
    if (parameter.size() == 1) return parameter.view({}, {});
    if (parameter.rank() == 1) return parameter.view(shape(), {0, 1, 0, 0}, first);
    return parameter.view(shape(), {ceil_div(split.length, size) * split.inner, split.inner, 0, 1},
                          first * split.inner);
  }
};

}  // namespace

OpBuilder& granularity_attrs(OpBuilder& op, std::string_view doc) {
  return op
      .doc(str(
          doc,
          " The scale and the zero point have one element, or one for each position along `axis`; or, with a "
          "`blockSize`, the shape of x but one element for each block along that axis."))
      .attr("axis", 1)
      .along({"axis"})
      .attr("blockSize", 0);
}

Dims quantized_shape(ShapeContext& c) {
  for (const int index : {kScale, kZeroPoint}) {
    if (c.has_input(index) && c.input(index).ranked) check_parameter(c, index);
  }
  return c.shape();
}

void for_each_scaled_run(KernelContext& c, FunctionRef<void(const Run&)> loop) {
  const Tensor x = unpacked(c.input(kElements), c);
  const Tensor scale = as_floats(c, kScale);
  const Tensor zero_point = as_floats(c, kZeroPoint);
  const bool per_tensor = scale.size() == 1 && zero_point.size() == 1;
  const AxisSplit split = per_tensor ? AxisSplit({x.size()}, 0) : AxisSplit(x.shape(), c.axis());
  const int64_t size = std::clamp<int64_t>(c.attrs().get_int("blockSize"), 1, split.length);
  fill_packed(c.output(), c, [&](const Tensor& y) {
    const PerOperand bytes{element_size(y.dtype()), element_size(x.dtype()), sizeof(float), sizeof(float)};
    const auto in_pieces = [&](const Run& run) {
      for (int64_t first = 0; first < run.count; first += kLongestScaledRun) {
        Run piece = run;
        piece.count = std::min(kLongestScaledRun, run.count - first);
        for (int k = 0; k < kMaxOperands; ++k) piece.data[k] += first * run.steps[k] * bytes[k];
        loop(piece);
      }
    };
    const int64_t whole = split.length / size;
    for (const Blocks& blocks :
         {Blocks{split, size, 0, whole, size}, Blocks{split, size, whole, 1, split.length % size}}) {
      if (blocks.length == 0) continue;
      for_each_run(
          blocks.of_elements(y),
          std::array{blocks.of_elements(x), blocks.of_parameter(scale), blocks.of_parameter(zero_point)},
          c.workers(), in_pieces);
    }
  });
}

}  // namespace weft
