#include "graph/passes/transformer/passes.h"
#include "graph/passes/weights/weights.h"
#include "graph/pattern.h"

namespace weft {

void keep_gpu_weights_narrow(Graph& graph, const PassOptions& /*options*/) {
  using namespace pattern;
  const Pattern matrix = of_type({DType::kFloat32}, any());
  const Pattern gemm = op("gemm", any(), matrix);
  const auto narrow = [&](Rewriter& r, const Match& m) {
    const Node& node = m.node();
    const std::optional<Weights> weights = node.on_cpu() ? std::nullopt : Weights::find(r, m[matrix]);
    if (!weights || !weights->is_compressed() || weights->shape.size() != 2 ||
        element_count(weights->shape) != weights->elements.size() ||
        weights->elements.dtype() == DType::kInt32)
      return kNoValue;
    const bool is_gemm = m.has(gemm);
    const auto is_one = [&](std::string_view name) {
      return node.attrs.at(name).as_complex() == Complex128(1);
    };
    if (is_gemm && (node.attrs.get_string("transA") != "N" || !is_one("alpha") || !is_one("beta")))
      return kNoValue;
    const bool transposed = (weights->order[0] == 1) != (is_gemm && node.attrs.get_string("transB") != "N");
    const ValueId scale = weights->has_codes() ? r.cast(r.constant(weights->scale), DType::kFloat32)
                                               : r.scalar(DType::kFloat32, 1);
    const ValueId zero_point =
        weights->zero_point.defined() ? r.constant(weights->zero_point) : r.scalar(DType::kFloat32, 0);
    const ValueId y =
        r.add("narrowMatmul", {r.constant(weights->elements), scale, zero_point, node.input(0)},
              {{"axis", weights->axis}, {"blockSize", weights->block}, {"transposed", transposed}});
    return node.input(2) != kNoValue ? r.add("add", {y, node.input(2)}) : y;
  };
  rewrite(graph, {{gemm | op("matmul", any(), matrix), narrow}});
}

}  // namespace weft
