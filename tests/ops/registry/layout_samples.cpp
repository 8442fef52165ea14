#include "tests/ops/registry/samples.h"

namespace weft::testing {

WEFT_SAMPLES(layout) {
  const Tensor x = s.floats({3, 4, 5});
  s.add("identity", {x});
  s.add("reshape", {x}, {{"shape", Ints{12, -1}}});
  s.add("reshape", {x}, {{"shape", Ints{0, 2, 10}}, {"zeroCopies", true}});
  s.add("transpose", {x});
  s.add("transpose", {x}, {{"perm", Ints{1, 2, 0}}});
  s.add("squeeze", {s.floats({1, 3, 1, 5})});
  s.add("squeeze", {s.floats({1, 3, 1, 5})}, {{"axes", Ints{-2}}});
  s.add("unsqueeze", {x}, {{"axes", Ints{0, -1}}});
  s.add("collapse", {x}, {{"axis", 2}});
  s.add("slice", {x},
        {{"starts", Ints{1, -1}}, {"ends", Ints{3, 0}}, {"axes", Ints{0, 2}}, {"steps", Ints{1, -2}}});
  s.add("split", {x}, {{"axis", 2}}, 3);
  s.add("split", {x}, {{"axis", 1}, {"sizes", Ints{1, 3}}}, 2);
  s.add("broadcastTo", {s.floats({3, 1})}, {{"shape", Ints{2, 1, 4}}});
  s.add("shapeOf", {x}, {{"start", 1}});
  s.add("sizeOf", {x});

  for (const DType dtype :
       {DType::kBool, DType::kFloat16, DType::kFloat32, DType::kInt64, DType::kComplex128}) {
    s.add("copy", {s.tensor(dtype, {3, 19, 21})});
    s.add("flatten", {s.tensor(dtype, {3, 19, 21}), s.tensor(dtype, {}), s.tensor(dtype, {0, 2})},
          {{"order", "f"}});
    s.add("concat", {s.tensor(dtype, {3, 2, 21}), s.tensor(dtype, {3, 5, 21})}, {{"axis", 1}});
  }
  s.add("flatten", {x, s.floats({301, 203})});
  s.add("concat", {s.floats({301, 203}), s.floats({301, 0}), s.floats({301, 1})}, {{"axis", -1}});
}

}  // namespace weft::testing
