// Passes believe what an op declares of its algebra. These tests hold each declaration to its kernel.
#include <algorithm>

#include "ops/core/registry.h"
#include "ops/core/tensor/type_lists.h"
#include "ops/core/validate.h"
#include "tests/ops/registry/samples.h"
#include "tests/support/tensors.h"

namespace weft::testing {
namespace {

bool can_be_viewed(const Tensor& x) {
  return !x.defined() || (x.kind() == ValueKind::kTensor && element_bits(x.dtype()) >= 8);
}

/// Calls `check(sample, op, first output)` on the samples whose ops pass `chosen`, and returns how many did.
int for_samples_of(bool (*chosen)(const OpDef&),
                   FunctionRef<void(const Sample&, const OpDef&, const Tensor&)> check) {
  int count = 0;
  for (Sample sample : all_samples().calls()) {
    const OpDef& op = get_op(sample.op);
    if (!chosen(op) || !std::ranges::all_of(sample.inputs, can_be_viewed) || sample.attrs.has(kPrologue))
      continue;
    SCOPED_TRACE(describe(sample));
    sample.attrs = complete_attributes(op, sample.attrs);
    const Tensor y = evaluate_all(sample.op, sample.inputs, sample.attrs, sample.output_count)[0];
    if (!can_be_viewed(y) || y.size() == 0) continue;
    check(sample, op, y);
    ++count;
  }
  return count;
}

Tensor first_output(const Sample& sample, const std::vector<Tensor>& inputs, const Attributes& attrs) {
  return evaluate_all(sample.op, inputs, attrs, sample.output_count)[0];
}

AxisFlow flow_of(const Sample& sample, const OpDef& op, const Tensor& y, int input, int axis) {
  std::vector<ValueType> types;
  std::vector<const ValueType*> present;
  types.reserve(sample.inputs.size());
  for (const Tensor& x : sample.inputs)
    present.push_back(x.defined() ? &types.emplace_back(ValueType::of(x)) : nullptr);
  ValueType output = ValueType::of(y);
  return follow_axis(ShapeContext(op, sample.attrs, present, {&output, 1}), input, axis);
}

Tensor from_position(const Tensor& x, int axis, int64_t first) {
  Shape shape = x.shape();
  shape[axis] -= first;
  return x.view(shape, x.strides(), first * x.stride(axis));
}

bool declares_axes(const OpDef& op) {
  return op.pointwise || op.axis_flow != nullptr || !op.named_axes.attribute.empty();
}

bool has_blocks(const Sample& sample) {
  return sample.attrs.has("blockSize") && sample.attrs.get_int("blockSize") > 0;
}

TEST(EveryOp, ThatIsCommutativeGivesTheSameEitherWayRound) {
  const int count = for_samples_of(
      [](const OpDef& op) { return op.commutative; },
      [](const Sample& sample, const OpDef&, const Tensor& y) {
        EXPECT_TRUE(close(first_output(sample, {sample.inputs[1], sample.inputs[0]}, sample.attrs), y, 0));
      });
  EXPECT_GT(count, 50);
}

TEST(EveryOp, GivesLessOfAnElementwiseAxisForLess) {
  int axes = 0;
  for_samples_of(declares_axes, [&](const Sample& sample, const OpDef& op, const Tensor& y) {
    for (int output_axis = 0; output_axis < y.rank() && !has_blocks(sample); ++output_axis) {
      std::vector<Tensor> inputs = sample.inputs;
      bool cut = false;
      for (int input = 0; input < std::ssize(inputs); ++input) {
        for (int axis = 0; axis < inputs[input].rank(); ++axis) {
          const AxisFlow flow = flow_of(sample, op, y, input, axis);
          if (flow.output_axis != output_axis || !flow.elementwise || inputs[input].dim(axis) < 2) continue;
          inputs[input] = from_position(inputs[input], axis, 1);
          cut = true;
        }
      }
      if (!cut) continue;
      EXPECT_TRUE(close(first_output(sample, inputs, sample.attrs), from_position(y, output_axis, 1),
                        sample.tolerance))
          << "along axis " << output_axis;
      ++axes;
    }
  });
  EXPECT_GT(axes, 500);
}

TEST(EveryOp, SlidesTheWindowThatItDeclares) {
  int windows = 0;
  for_samples_of(declares_axes, [&](const Sample& sample, const OpDef& op, const Tensor& y) {
    for (int axis = 0; axis < sample.inputs[0].rank(); ++axis) {
      const std::optional<SlidingWindow> window = flow_of(sample, op, y, 0, axis).window;
      if (!window || (sample.attrs.has("ceilMode") && sample.attrs.get_bool("ceilMode"))) continue;
      const int64_t padded = window->pad_before + sample.inputs[0].dim(axis) + window->pad_after;
      EXPECT_EQ(y.dim(axis), (padded - (window->size - 1) * window->dilation - 1) / window->stride + 1);
      // One stride less of the input is one output less, wherever the window is clear of the padding.
      const int64_t clear = ceil_div(window->pad_before, window->stride);
      if (y.dim(axis) < clear + 2) continue;
      std::vector<Tensor> later = sample.inputs;
      later[0] = from_position(later[0], axis, window->stride);
      EXPECT_TRUE(close(from_position(first_output(sample, later, sample.attrs), axis, clear),
                        from_position(y, axis, clear + 1)));
      ++windows;
    }
  });
  EXPECT_GT(windows, 20);
}

TEST(EveryOp, ThatNamesItsAxesFollowsThemWhenTheyMove) {
  const auto names_axes = [](const OpDef& op) { return !op.named_axes.attribute.empty(); };
  const int count = for_samples_of(names_axes, [](const Sample& sample, const OpDef& op, const Tensor& y) {
    if (has_blocks(sample) || sample.inputs[0].rank() < 2) return;
    const auto reversed = [](const Tensor& x) { return evaluate("transpose", {x}); };
    std::vector<Tensor> inputs = sample.inputs;
    for (Tensor& x : std::span(inputs).first(op.joins ? inputs.size() : 1)) x = reversed(x);
    const int rank = inputs[0].rank();
    const Attributes attrs =
        with_axes_moved(op, sample.attrs, rank, [&](int axis) { return rank - 1 - axis; });
    EXPECT_TRUE(close(first_output(sample, inputs, attrs), reversed(y), sample.tolerance));
  });
  EXPECT_GT(count, 50);
}

TEST(EveryOp, WritesTheStridesThatItAcceptsAndNotTheGaps) {
  int accepted = 0;
  const auto writes_strided = [](const OpDef& op) { return op.writes_strided != nullptr; };
  for_samples_of(writes_strided, [&](const Sample& sample, const OpDef& op, const Tensor& y) {
    const auto is_half = [](const Tensor& x) { return kHalfTypes.contains(x.dtype()); };
    if (y.rank() == 0 || (op.widens_halves && std::ranges::any_of(sample.inputs, is_half))) return;
    Shape wider = y.shape();
    wider.back() += 3;
    const Tensor whole = Tensor::zeros(y.dtype(), wider);
    std::vector<Tensor> outputs = evaluate_all(sample.op, sample.inputs, sample.attrs, sample.output_count);
    outputs[0] = whole.view(y.shape(), whole.strides(), 3);
    if (!op.writes_strided({sample.attrs, sample.inputs, outputs[0]})) return;
    HostServices services(several_threads());
    NodeState state;
    KernelContext c(op, sample.attrs, sample.inputs, outputs, services, state);
    std::unique_ptr<Kernel> instance;
    op.cpu.run(c, instance);
    EXPECT_TRUE(identical(whole, evaluate("pad", {y}, {{"pads", Ints{3, 0}}, {"axes", Ints{-1}}})));
    ++accepted;
  });
  EXPECT_GT(accepted, 300);
}

}  // namespace
}  // namespace weft::testing
