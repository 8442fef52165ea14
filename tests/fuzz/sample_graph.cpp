#include "tests/fuzz/sample_graph.h"

#include "graph/builder.h"

namespace weft::testing {

SampleGraph graph_of(const Sample& sample, size_t fed) {
  SampleGraph result;
  GraphBuilder builder(result.graph);
  std::vector<ValueId> operands;
  for (const Tensor& operand : sample.inputs) {
    const std::string name = str('x', operands.size());
    if (!operand.defined()) {
      operands.push_back(kNoValue);
    } else if (operands.size() < fed) {
      operands.push_back(builder.input(name, ValueType::of(operand)));
      result.inputs.push_back(operand);
    } else {
      operands.push_back(builder.constant(densified(operand), name));
    }
  }
  for (const ValueId output : builder.add_multi(sample.op, operands, sample.attrs, sample.output_count)) {
    builder.output(str('y', result.graph.outputs.size()), output);
  }
  return result;
}

}  // namespace weft::testing
