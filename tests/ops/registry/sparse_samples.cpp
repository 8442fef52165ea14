#include "tests/ops/registry/samples.h"

namespace weft::testing {

WEFT_SAMPLES(sparse) {
  for (const DType index : {DType::kInt32, DType::kInt64}) {
    const Tensor indices = s.tensor(index, {31, 2}, 0, 4);
    const Tensor values = s.floats({31});
    const Tensor offsets = from_floats(index, {6}, {0, 7, 7, 8, 30, 31});
    const Tensor columns = s.tensor(index, {31}, 0, 6);
    const Attributes shape{{"shape", Ints{5, 7}}};
    s.add("sortCooIndices", {indices, values}, {}, 2);
    s.add("sortCooIndices", {s.tensor(index, {101, 5}, 0, 1e9), s.tensor(DType::kComplex128, {101})}, {}, 2);
    s.add("sumCooDuplicates", {indices, values}, {}, 2);
    s.add("cooToCsr", {indices, values}, shape, 3);
    s.add("cooToDense", {indices, values}, shape);
    s.add("csrToCoo", {offsets, columns});
    s.add("csrToDense", {offsets, columns, values}, shape);
    s.add("denseToCoo", {s.tensor(DType::kInt8, {3, 5, 2})}, {{"dtype", index}}, 2);
    s.add("denseToCsr", {s.tensor(DType::kInt8, {5, 7})}, {{"dtype", index}}, 3);
    s.add("csrMatmul", {offsets, columns, values, s.floats({7})});
    s.add("csrMatmul", {offsets, columns, values, s.floats({7, 21})});
  }
  s.add("sortCooIndices", {s.tensor(DType::kInt64, {33001, 3}, 0, 49), s.floats({33001})}, {}, 2);
}

}  // namespace weft::testing
