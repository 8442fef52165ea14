// Each value that follows from one tensor of bytes, element by element, is computed for all 256 of them.
#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "graph/passes/quantized/passes.h"
#include "graph/rewriter.h"
#include "ops/core/evaluate.h"
#include "ops/core/registry.h"
#include "ops/quant/per_tensor.h"

namespace weft {
namespace {

constexpr int64_t kCodes = 256;

Tensor every_code(DType dtype) {
  Tensor codes = Tensor::allocate(dtype, {kCodes});
  std::iota(codes.data<uint8_t>(), codes.data<uint8_t>() + kCodes, 0);
  return codes;
}

class Tabulator {
 public:
  void visit(Rewriter& r, const Node& node) {
    if (node.op->element_loop == nullptr || !node.on_cpu()) return;
    if (node.op == &dequantize_ && !is_alive(r, node.input(0)))
      functions_[node.input(0)] = {node.input(0), every_code(r.dtype(node.input(0)))};
    const std::optional<Function> function = function_of(r, node);
    if (!function) return;
    ValueId result = node.output();
    if (node.op == &quantize_) r.replace(node.output(), result = looked_up(r, *function));
    functions_[result] = *function;
  }

 private:
  struct Function {
    ValueId codes;
    Tensor table;
  };

  bool is_alive(const Rewriter& r, ValueId value) const {
    const auto found = functions_.find(value);
    return found != functions_.end() && r.use_count(found->second.codes) > 0;
  }

  std::optional<Function> function_of(const Rewriter& r, const Node& node) const {
    const auto first = std::ranges::find_if(node.inputs, [&](ValueId input) { return is_alive(r, input); });
    if (first == node.inputs.end()) return std::nullopt;
    const ValueId codes = functions_.at(*first).codes;
    std::vector<Tensor> inputs;
    for (const ValueId input : node.inputs) {
      const Tensor* constant = r.constant_of(input);
      if (input == kNoValue) {
        inputs.emplace_back();
      } else if (constant != nullptr && constant->size() == 1 &&
                 (constant->rank() == 0 || constant->rank() <= r.rank(codes))) {
        inputs.push_back(constant->reshaped({}));
      } else if (is_alive(r, input) && functions_.at(input).codes == codes) {
        inputs.push_back(functions_.at(input).table);
      } else {
        return std::nullopt;
      }
    }
    try {
      return Function{codes, evaluate(node.op->name, inputs, node.attrs)};
    } catch (const Error& error) {
      // Some code divides an integer by zero, say. Whether it occurs is for a run to find.
      if (error.code() == ErrorCode::kOutOfMemory) throw;
      return std::nullopt;
    }
  }

  static ValueId looked_up(Rewriter& r, const Function& function) {
    const Ints table(function.table.data<uint8_t>(), function.table.data<uint8_t>() + kCodes);
    Ints identity(kCodes);
    std::iota(identity.begin(), identity.end(), 0);
    if (table == identity && function.table.dtype() == r.dtype(function.codes)) return function.codes;
    return r.add("lookUp", {function.codes}, {{"table", table}, {"dtype", function.table.dtype()}});
  }

  const OpDef& quantize_ = get_op("quantizePerTensor");
  const OpDef& dequantize_ = get_op("dequantizePerTensor");
  std::unordered_map<ValueId, Function> functions_;
};

}  // namespace

void tabulate_bytes(Graph& graph, const PassOptions& /*options*/) {
  Tabulator tabulator;
  rewrite(graph, [&](Rewriter& r, const Node& node) { tabulator.visit(r, node); });
}

}  // namespace weft
