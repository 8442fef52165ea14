#include "tests/ops/registry/samples.h"

namespace weft::testing {

WEFT_SAMPLES(random) {
  const auto add = [&](std::string_view op, DType dtype, Attributes attrs) {
    s.add(op, {}, attrs.set("shape", Ints{3, 6001}).set("dtype", dtype).set("seed", 5)).tolerance = 0;
  };
  for (const DType dtype : {DType::kFloat16, DType::kFloat32, DType::kFloat64}) {
    add("randomUniform", dtype, {{"low", -0.3}, {"high", 1.7}});
    add("randomNormal", dtype, {{"mean", 0.1}, {"stddev", 1.3}});
  }
  add("randomUniform", DType::kInt64, {{"low", -5}, {"high", 1000}});
  add("randomBernoulli", DType::kBool, {{"p", 0.3}});
  add("randomBits", DType::kUInt8, {});
  add("randomBits", DType::kUInt64, {});
  s.add("randomCategorical", {s.floats({3, 7})}, {{"samples", 5}, {"seed", 5}});
}

}  // namespace weft::testing
