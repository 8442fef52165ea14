#include "tests/ops/registry/samples.h"

namespace weft::testing {

WEFT_SAMPLES(control) {
  s.tested_in("tests/ops/control/control_test.cpp",
              {"if", "loop", "sequenceOf", "sequenceAt", "sequenceInsert", "sequenceErase", "sequenceLength",
               "sequenceSplit", "sequenceConcat", "optionalOf", "optionalHasValue", "optionalValue"});
}

}  // namespace weft::testing
