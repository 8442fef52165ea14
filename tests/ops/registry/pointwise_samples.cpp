#include "tests/ops/registry/samples.h"
#include "tests/support/programs.h"

namespace weft::testing {

WEFT_SAMPLES(pointwise) {
  // With d = x - y: where(d < 0.5, gelu(d), clip(x, high = d)), that comparison, and d.
  const Attribute choice = program(2, {f32({}, {0.5})},
                                   {{"sub", {0, 1}},
                                    {"less", {3, 2}},
                                    {"gelu", {3}, {{"approximate", "tanh"}}},
                                    {"clip", {0, PointwiseProgram::kAbsent, 3}},
                                    {"where", {4, 5, 6}}},
                                   {4, 3});
  for (const Shape& y : {Shape{5, 67, 101}, Shape{67, 1}, Shape{101}, Shape{}})
    s.add("pointwise", {s.floats({5, 67, 101}), s.floats(y)}, {{"program", choice}}, 3);
  s.add("pointwise", {s.floats({9001, 3}), s.floats({3})}, {{"program", choice}}, 3);
  // Outputs of two shapes.
  s.add("pointwise", {s.floats({37}), s.floats({3, 37})},
        {{"program", program(2, {}, {{"exp", {0}}, {"mul", {2, 1}}}, {2})}}, 2);
  s.add("reduceSum", {s.floats({5, 67, 101}), s.floats({67, 1})},
        {{"axes", Ints{1}}, {"prologue", program(2, {}, {{"mul", {0, 1}}})}});
}

}  // namespace weft::testing
