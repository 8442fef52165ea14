#include "ops/control/subgraph_types.h"

namespace weft {
namespace {

void branch_types(ShapeContext& c) {
  check_single(c.input(0), DType::kBool, "the condition");
  for (const int branch : {0, 1}) {
    check_arguments(c, 1, c.subgraph(branch), 0);
    require(std::ssize(c.subgraph(branch).outputs) == c.output_count(), "a branch has ",
            c.subgraph(branch).outputs.size(), " outputs; expected ", c.output_count());
  }
  for (int i = 0; i < c.output_count(); ++i) {
    c.output(i) = either(c.subgraph(0).outputs[i], c.subgraph(1).outputs[i], str("output ", i));
  }
}

void run_branch(KernelContext& c) {
  std::vector<Tensor> results(c.output_count());
  c.state().call_subgraph(single<bool>(c.input(0), "the condition") ? 0 : 1, c.inputs().subspan(1), results);
  for (int i = 0; i < c.output_count(); ++i) c.set_output(i, results[i]);
}

}  // namespace

WEFT_DECLARE_OP(if) {
  op.doc("Calls its first subgraph on the arguments if the condition holds, and its second otherwise.")
      .input("condition", DType::kBool)
      .variadic_input("arguments", kAnyValue, 0)
      .variadic_output("results", kAnyValue)
      .subgraphs(2)
      .shape(branch_types)
      .dynamic()
      .strided()
      .cpu(run_branch);
}

}  // namespace weft
