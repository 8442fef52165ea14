#include <cmath>

#include "ops/core/copy.h"
#include "tests/ops/registry/samples.h"

namespace weft::testing {

WEFT_SAMPLES(ml) {
  const auto table = [](const Shape& shape, const Floats& values) {
    return from_floats(DType::kInt32, shape, values);
  };
  for (const char* aggregate : {"sum", "min", "max"}) {
    s.add("treeEnsemble",
          {s.floats({603, 3}), table({5, 2}, {2, 1, 0, 3, 0, 2, 0, 3, 0, 4}),
           from_floats(DType::kFloat32, {5}, {0.1, -0.2, NAN, NAN, NAN}), table({5}, {0, 0, 0, 1, 2}),
           s.floats({3, 2}), table({3, 2}, {0, 0, 1, 1, 4, 1})},
          {{"columns", 3}, {"aggregate", aggregate}});
  }
  s.add("findKeys", {s.tensor(DType::kInt64, {3, 2011}, 0, 9), Tensor::vector(Ints{1, 4, 5})});
  s.add("pairwiseCoupling", {s.tensor(DType::kFloat32, {131, 6}, 0.1, 0.9)}, {{"classes", 4}});
  s.tested_in("tests/python/test_classical.py", {"equalStrings"});
}

}  // namespace weft::testing
