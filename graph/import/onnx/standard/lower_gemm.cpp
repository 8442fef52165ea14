#include <cmath>

#include "graph/import/onnx/lowering.h"
#include "ops/core/tensor/type_lists.h"

namespace weft::onnx {
namespace {

/// Whole factors keep an integer GEMM exact. Others take it through float64.
Expr integer_gemm(const Lowering& n, double alpha, double beta) {
  const auto factor = [&](int index, std::string_view transposed) {
    return n.get_bool(transposed) ? n.input(index).transpose({1, 0}) : n.input(index);
  };
  const auto is_whole = [](double number) {
    return number == std::trunc(number) && std::abs(number) < 0x1p62;
  };
  const DType exact = is_whole(alpha) && is_whole(beta) ? DType::kInt64 : DType::kFloat64;
  const Expr product = factor(0, "transA").with("matmul", factor(1, "transB")).cast(exact) * alpha;
  return (n.has_input(2) ? product + n.input(2).cast(exact) * beta : product).cast(n.input().dtype());
}

Expr gemm(Lowering& n) {
  for (const int index : {0, 1}) {
    const ValueType& type = n.input(index).type();
    require(!type.ranked || type.rank() == 2, index == 0 ? "A" : "B", " is ", type, "; expected a matrix");
  }
  const double alpha = n.get_float("alpha", 1);
  const double beta = n.get_float("beta", 1);
  if (kIntegerTypes.contains(n.input().dtype())) return integer_gemm(n, alpha, beta);
  return n.add("gemm", n.inputs(),
               {{"alpha", alpha},
                {"beta", beta},
                {"transA", n.get_bool("transA") ? "T" : "N"},
                {"transB", n.get_bool("transB") ? "T" : "N"}});
}

}  // namespace

void register_gemm(LoweringTable& table) {
  table.rename("MatMul", "matmul");
  table.add("Gemm", gemm);
}

}  // namespace weft::onnx
