#include "tests/ops/registry/samples.h"

namespace weft::testing {

WEFT_SAMPLES(recurrent) {
  constexpr int64_t kHidden = 7;
  const auto inputs = [&](int64_t directions, int64_t gates) {
    return std::vector<Tensor>{s.floats({5, 3, 2}),
                               s.floats({directions, gates * kHidden, 2}),
                               s.floats({directions, gates * kHidden, kHidden}),
                               s.floats({directions, 2 * gates * kHidden}),
                               s.tensor(DType::kInt32, {3}, 0, 5),
                               s.floats({directions, 3, kHidden})};
  };
  s.add("rnn", inputs(1, 1), {{"direction", "reverse"}}, 2);
  s.add("gru", inputs(1, 3));
  s.add("gru", inputs(2, 3), {{"direction", "bidirectional"}, {"linearBeforeReset", true}}, 2);
  s.add("lstm", inputs(2, 4), {{"direction", "bidirectional"}}, 3);
  s.tested_in("tests/graph/passes/recurrent_test.cpp", {"packedRecurrent"});
}

}  // namespace weft::testing
