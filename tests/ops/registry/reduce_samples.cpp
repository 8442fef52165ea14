#include "tests/ops/registry/samples.h"

namespace weft::testing {

WEFT_SAMPLES(reduce) {
  const Tensor large = s.floats({3, 301, 77}, 0.99, 1.01);
  for (const char* op :
       {"reduceSum", "reduceMean", "reduceProd", "reduceMin", "reduceMax", "reduceLogSumExp"}) {
    s.add(op, {large});
    s.add(op, {large}, {{"axes", Ints{-1}}, {"keepDims", true}});
    s.add(op, {large}, {{"axes", Ints{0, 1}}});
    s.add(op, {s.floats({3, 0, 2})}, {{"axes", Ints{1}}});
    s.add(op, {s.tensor(DType::kFloat64, {5, 4, 3})}, {{"axes", Ints{0, 2}}});
    s.add(op, {s.tensor(DType::kFloat16, {5, 9})}, {{"axes", Ints{1}}}).tolerance = 1e-2;
  }
  s.add("reduceSum", {s.tensor(DType::kComplex64, {5, 9})}, {{"axes", Ints{0}}});
  s.add("reduceMean", {s.tensor(DType::kInt32, {5, 9}, -99, 99)}, {{"axes", Ints{1}}});
  s.add("reduceMax", {s.tensor(DType::kBool, {9, 2})}, {{"axes", Ints{1}}});

  const Tensor ties = s.tensor(DType::kInt32, {5, 9, 3}, 0, 3);
  for (const char* op : {"argMax", "argMin"}) {
    s.add(op, {large}, {{"axis", -1}});
    s.add(op, {ties}, {{"axis", 1}, {"keepDims", true}, {"last", true}});
  }
  for (const char* op : {"cumSum", "cumProd"}) {
    s.add(op, {large}, {{"axis", 1}});
    s.add(op, {ties}, {{"axis", -1}, {"exclusive", true}, {"reverse", true}});
  }
}

}  // namespace weft::testing
