#include "tests/ops/registry/samples.h"

namespace weft::testing {

WEFT_SAMPLES(vision) {
  const Tensor x = s.floats({2, 3, 37, 41});
  for (const char* mode : {"nearest", "linear", "cubic"}) {
    s.add("resize", {x}, {{"scales", Floats{1, 1, 2, 1.5}}, {"mode", mode}});
    s.add("resize", {x},
          {{"sizes", Ints{11, 19}}, {"axes", Ints{3, 2}}, {"mode", mode}, {"antialias", true}});
    s.add("gridSample", {x, s.floats({2, 19, 23, 2}, -1.3, 1.3)},
          {{"mode", mode}, {"padding", "reflection"}});
  }
  s.add("gridSample", {s.floats({1, 2, 3, 4, 5}), s.floats({1, 3, 2, 3, 3}, -1.3, 1.3)});
  const std::vector<Tensor> regions = {x, s.floats({5, 4}, -3, 45), s.tensor(DType::kInt64, {5}, 0, 1)};
  s.add("roiAlign", regions, {{"size", Ints{3, 2}}});
  s.add("roiAlign", regions, {{"size", Ints{3, 2}}, {"mode", "max"}, {"samples", 2}, {"aligned", false}});
  s.add("roiPool", regions, {{"size", Ints{3, 2}}, {"scale", 0.5}});
  s.add("nonMaxSuppression", {s.floats({2, 31, 4}), s.floats({2, 3, 31})},
        {{"iouThreshold", 0.3}, {"maxPerClass", 7}});
}

}  // namespace weft::testing
