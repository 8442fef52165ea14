#include "ops/blas/packed_gemm.h"
#include "tests/ops/registry/samples.h"
#include "tests/support/programs.h"

namespace weft::testing {

WEFT_SAMPLES(nn) {
  s.add("matmul", {s.floats({2, 1, 7, 5}), s.floats({3, 5, 19})});
  s.add("matmul", {s.floats({5}), s.floats({2, 5, 3})});
  s.add("matmul", {s.floats({4, 5}), s.floats({5})});
  for (const char* op : {"softmax", "logSoftmax"}) {
    s.add(op, {s.floats({3, 37})});
    s.add(op, {s.floats({2, 5, 11})}, {{"axis", 1}});
  }
  s.add("layerNorm", {s.floats({2, 3, 37}), s.floats({37}), s.floats({37})});
  s.add("layerNorm", {s.floats({2, 3, 4, 5}), s.floats({3, 1, 1}), s.floats({3, 1, 1})}, {{"axis", 2}});
  s.add("rmsNorm", {s.floats({2, 3, 7}), s.floats({7})}, {{"axis", 1}});
  s.add("attention",
        {s.floats({2, 4, 9, 6}), s.floats({2, 2, 13, 6}), s.floats({2, 2, 13, 5}), s.floats({2, 1, 1, 13})});
  s.add("attention", {s.floats({3, 2, 8}), s.floats({3, 11, 8}), s.floats({3, 11, 8})},
        {{"causal", true}, {"past", 9}});
  s.add("linearAttention",
        {s.floats({2, 3, 4, 5}), s.floats({2, 3, 2, 5}), s.floats({2, 3, 2, 6}), s.floats({2, 2, 5, 6}),
         s.floats({2, 3, 2, 1}), s.floats({2, 3, 2})},
        {}, 2);
  s.add("updateCache", {s.floats({2, 3, 5, 4}), s.floats({2, 3, 2, 4}), i64({2}, {5, 1})}, {{"length", 7}});
  const simd::WeightLayout layout{.rows = 5};
  const Tensor panels = s.floats({simd::packed_size(5, 19)});
  s.add("linear",
        {s.floats({2, 7, 5}), Tensor::copy_of(DType::kUInt8, {layout.bytes(19)}, panels.bytes()),
         s.floats({19}), s.floats({2, 7, 19}), s.floats({7, 1})},
        {{"format", to_attribute(layout)},
         {"columns", 19},
         {"epilogue", program(2, {}, {{"silu", {0}}, {"mul", {2, 1}}})}});
}

}  // namespace weft::testing
