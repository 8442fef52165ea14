#include "tests/ops/registry/samples.h"

namespace weft::testing {

WEFT_SAMPLES(control) {
  s.tested_in("tests/ops/control/control_test.cpp",
              {"if", "loop", "sequenceOf", "sequenceAt", "sequenceInsert", "sequenceErase", "sequenceLength",
               "sequenceSplit", "sequenceConcat", "optionalOf", "optionalHasValue", "optionalValue"});
  s.tested_in("tests/graph/import/samediff/control_flow_test.cpp", {"sequenceGather", "sequenceScatter"});
  s.add("assert", {s.floats({3, 5}), s.tensor(DType::kBool, {2, 3}, 1, 1)});
}

}  // namespace weft::testing
