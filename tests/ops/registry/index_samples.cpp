#include "tests/ops/registry/samples.h"

namespace weft::testing {

WEFT_SAMPLES(index) {
  const Tensor x = s.floats({3, 4, 5});
  const auto indices = [&](const Shape& shape) { return s.tensor(DType::kInt64, shape, -3, 2); };
  s.add("gather", {x, indices({2, 3})}, {{"axis", 1}});
  s.add("gather", {s.floats({3, 301}), s.tensor(DType::kInt32, {170}, 0, 2)});
  s.add("gatherElements", {x, indices({3, 7, 2})}, {{"axis", 1}});
  s.add("gatherNd", {x, indices({7, 2})});
  s.add("gatherNd", {x, indices({3, 2, 1})}, {{"batchDims", 1}});
  for (const char* reduction : {"none", "add", "mul", "min", "max"}) {
    s.add("scatterElements", {x, indices({3, 2, 5}), s.floats({3, 2, 5})},
          {{"axis", 1}, {"reduction", reduction}});
    s.add("scatterNd", {x, indices({7, 2}), s.floats({7, 5})}, {{"reduction", reduction}});
  }
  s.add("pad", {s.floats({9, 61, 63}), s.floats({})}, {{"pads", Ints{0, 1, -2, 0, 2, 3}}});
  for (const char* mode : {"reflect", "symmetric", "edge", "wrap"}) {
    s.add("pad", {x}, {{"pads", Ints{7, 1, -1, 2}}, {"axes", Ints{-1, 0}}, {"mode", mode}});
  }
  s.add("tile", {x}, {{"repeats", Ints{2, 1, 3}}});
  s.add("range", {}, {{"start", 9}, {"stop", -400}, {"step", -2}});
  s.add("range", {}, {{"stop", 200.0}, {"step", 0.3}, {"dtype", DType::kFloat32}});
  s.add("oneHot", {indices({2, 5}), s.floats({2})}, {{"depth", 3}, {"axis", 1}});
  s.add("triangle", {x}, {{"diagonal", 1}});
  s.add("triangle", {x}, {{"upper", false}});
  s.add("topK", {s.floats({37, 301})}, {{"k", 5}}, 2);
  s.add("topK", {x}, {{"k", 3}, {"axis", 1}, {"largest", false}}, 2);
  s.add("nonZero", {s.tensor(DType::kBool, {3, 4, 5}, 0, 1)});
  s.add("compress", {x, s.tensor(DType::kBool, {5}, 0, 1)}, {{"axis", 2}});
  s.add("unique", {indices({3, 7})}, {}, 4);
  s.add("unique", {indices({1, 9})}, {{"axis", 1}, {"sorted", false}}, 2);
  s.add("countNgrams", {s.tensor(DType::kInt64, {3, 41}, 0, 3), s.tensor(DType::kInt64, {5, 2}, 0, 3)},
        {{"maxSkip", 2}});
  s.add("reverseSequence", {x, s.tensor(DType::kInt64, {4}, 0, 3)});
}

}  // namespace weft::testing
