#pragma once

#include <memory>

#include "runtime/device/stream.h"
#include "runtime/execute/observer.h"
#include "runtime/plan/plan.h"

namespace weft {

/// One step of a bound plan, with its kernel and that kernel's state. Only a Launch step has a kernel.
class Call final : public Launch {
 public:
  Call(const Graph& graph, Plan& plan, const Step& step, const KernelDef* kernel, NodeState* state)
      : graph_(graph),
        step_(step),
        inputs_(plan.inputs_of(step)),
        outputs_(plan.outputs_of(step)),
        kernel_(kernel),
        state_(state) {}

  const Step& step() const { return step_; }
  std::span<const Tensor> inputs() const { return inputs_; }
  std::span<const Tensor> outputs() const { return outputs_; }

  void run(Stream& stream) override {
    with_node_context([&] { return describe(); },
                      [&] {
                        KernelContext c(*step_.op, *step_.attrs, inputs_, outputs_, stream, *state_);
                        kernel_->run(c, instance_);
                      });
  }

  void drop_kernel_state() { instance_.reset(); }

  std::string describe() const override { return describe_call(graph_.nodes[step_.node], inputs_); }

  NodeRun describe_run(std::string_view device) const {
    return {graph_,      graph_.nodes[step_.node], *step_.op, inputs_, outputs_, step_.flops, device,
            step_.stream};
  }

 private:
  const Graph& graph_;
  const Step& step_;
  std::span<const Tensor> inputs_;
  std::span<Tensor> outputs_;
  const KernelDef* kernel_;
  NodeState* state_;
  std::unique_ptr<Kernel> instance_;
};

}  // namespace weft
