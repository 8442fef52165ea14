#include "tests/ops/registry/samples.h"

namespace weft::testing {

WEFT_SAMPLES(blas) {
  for (const DType dtype : {DType::kFloat32, DType::kFloat64, DType::kComplex64, DType::kComplex128}) {
    const auto any = [&](const Shape& shape) { return s.tensor(dtype, shape); };
    s.add("gemm", {any({67, 45}), any({45, 531})});
    s.add("gemm", {any({2, 1, 5, 3}), any({3, 7, 5}), any({7})},
          {{"transA", "C"}, {"transB", "T"}, {"alpha", 0.5}, {"beta", -2}});
    s.add("gemm", {any({3, 0}), any({0, 5}), any({3, 5})}, {{"beta", 3}});
    s.add("gemv", {any({33, 19}), any({19})});
    s.add("gemv", {any({5, 7}), any({5}), any({7})}, {{"trans", "C"}, {"alpha", 2}, {"beta", 0.5}});
    s.add("dot", {any({1001}), any({1001})}, {{"conjugate", dtype == DType::kComplex64}});
    s.add("asum", {any({3, 11001})});
    s.add("nrm2", {any({7, 9})});
    s.add("det", {any({3, 5, 5})});
  }
  s.add("gemm", {s.tensor(DType::kFloat16, {3, 5}), s.tensor(DType::kFloat16, {5, 7})}).tolerance = 1e-2;
}

}  // namespace weft::testing
