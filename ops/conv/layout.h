// The attribute `layout` of convolutions and pools.
#pragma once

#include <algorithm>
#include <array>
#include <optional>

#include "ops/conv/window.h"
#include "ops/core/loops/strided.h"

namespace weft {

/// Declares it, and how the op's axes flow.
OpBuilder& layout_attr(OpBuilder& op);
Layout layout_of(const Attributes& attrs);
std::string_view layout_name(Layout layout);

inline int channel_axis(Layout layout, int rank) { return layout == kChannelsFirst ? 1 : rank - 1; }

/// The permutation that takes images of this rank from the other layout to `target`.
Shape layout_order(int rank, Layout target);

inline void copy_on_cpu(KernelContext& c, const Tensor& from, const Tensor& to) {
  copy_elements(from, to, c.workers());
}

/// Serves every layout by a kernel, `Inner`, that takes only dense, channels-first images.
template <class Inner, void (*kCopy)(KernelContext&, const Tensor& from, const Tensor& to) = copy_on_cpu>
class InChannelsFirst final : public Kernel {
 public:
  explicit InChannelsFirst(const KernelContext& c) : transposes_(layout_of(c.attrs()) == kChannelsLast) {}

  void run(KernelContext& c) override {
    if (!transposes_ && c.input().dense()) return run_inner(c);
    const auto turned = [&](const Tensor& images) {
      return transposes_ ? images.permuted(layout_order(images.rank(), kChannelsFirst)) : images;
    };
    const auto stand_in = [&](const Tensor& images) {
      return c.scratch_tensor(images.dtype(), turned(images).shape());
    };
    std::array<Tensor, 3> inputs;
    std::array<Tensor, 2> outputs;
    std::ranges::copy(c.inputs(), inputs.begin());
    std::ranges::transform(c.outputs(), outputs.begin(), stand_in);
    inputs[0] = stand_in(c.input());
    kCopy(c, turned(c.input()), inputs[0]);
    KernelContext plain =
        c.with(std::span(inputs).first(c.input_count()), std::span(outputs).first(c.output_count()));
    run_inner(plain);
    for (int i = 0; i < c.output_count(); ++i) kCopy(c, outputs[i], turned(c.output(i)));
  }

 private:
  void run_inner(KernelContext& c) {
    if (!inner_) inner_.emplace(c);
    inner_->run(c);
  }

  bool transposes_;
  std::optional<Inner> inner_;
};

}  // namespace weft
