// A deadline can stop a kernel only at a checkpoint, so each kind of long loop must have them. The calls here
// are single tasks, or single lines, that would otherwise run to their end.
#include "ops/core/loops/checkpoint.h"
#include "tests/ops/registry/samples.h"
#include "tests/support/tensors.h"

namespace weft::testing {
namespace {

constexpr int64_t kLong = 1 << 21;
constexpr int kFewestCheckpoints = 8;

Samples long_calls() {
  Samples s;
  const Tensor line = s.floats({kLong});
  const Tensor doubles = s.tensor(DType::kFloat64, {kLong});
  const Tensor places = s.tensor(DType::kInt64, {kLong}, 0, 1000);
  const auto part = [](const Tensor& x, const Shape& shape) { return x.view(shape, dense_strides(shape)); };
  const Tensor image = part(line, {1, 1, 512, 512});

  s.add("matmul", {part(line, {512, 1024}), part(line, {1024, 512})});
  s.add("matmul", {part(line, {1, kLong}), part(line, {kLong, 1})});
  s.add("matmul", {part(doubles, {256, 8192}), part(doubles, {8192, 256})});
  s.add("matmul", {part(places, {1, 2048}), part(places, {2048, 1024})});
  s.add("det", {part(line, {256, 256})});
  s.add("conv", {part(line, {1, 16, 32768}), part(line, {16, 1, 63})}, {{"groups", 16}});
  s.add("conv", {part(doubles, {1, 1, 256, 256}), part(doubles, {1, 1, 7, 7})});
  s.add("convTranspose", {image, part(line, {1, 1, 3, 3})});
  for (const char* pool : {"maxPool", "averagePool"}) s.add(pool, {image}, {{"kernel", Ints{3, 3}}});
  s.add("averagePool", {part(line, {1, 64, 64, 512})},
        {{"kernel", Ints{64, 63}}, {"layout", "channelsLast"}});
  s.add("lrn", {part(line, {1, 1, kLong})}, {{"size", 1}});
  for (const Tensor& x : {line, doubles}) {
    for (const char* op : {"softmax", "layerNorm", "cumSum", "argMax", "unique"}) s.add(op, {x});
    s.add("lstm", {part(x, {2048, 1, 8}), part(x, {1, 256, 8}), part(x, {1, 256, 64})});
  }
  s.add("softmax", {part(line, {kLong / 2, 2})}, {{"axis", 0}});
  s.add("attention", {part(line, {1, 48, 32}), part(line, {1, 32768, 32}), part(line, {1, 32768, 32})});
  const Tensor tokens = part(line, {1, 1024, 1, 64});
  s.add("linearAttention", {tokens, tokens, tokens}, {}, 2);
  s.add("topK", {line}, {{"k", 5}}, 2);
  s.add("nonZero", {s.tensor(DType::kBool, {kLong}, 0, 1)});
  s.add("scatterElements", {part(line, {1001}), places, line}, {{"reduction", "add"}});
  s.add("range", {}, {{"stop", kLong}});
  s.add("pad", {part(line, {4})}, {{"pads", Ints{0, kLong}}});
  s.add("tile", {part(line, {kLong / 2, 2})}, {{"repeats", Ints{1, 2}}});
  s.add("nonMaxSuppression", {part(line, {1, 4096, 4}), part(line, {1, 1, 4096})}, {{"iouThreshold", 0.99}});
  s.add("sumCooDuplicates", {part(places, {kLong, 1}), line}, {}, 2);
  s.add("lfilter", {line, part(line, {3}), part(line, {1})});
  s.add("resamplePoly", {line}, {{"down", 3}});
  s.add("fft", {part(line, {262147})});  // A prime.
  return s;
}

TEST(LongKernels, StopAtACheckpoint) {
  const Samples samples = long_calls();
  for (const Sample& sample : samples.calls()) {
    int checkpoints = 0;
    const auto count_and_stop = [&] { require(++checkpoints < kFewestCheckpoints, "stopped in time"); };
    const CheckpointScope scope(count_and_stop);
    EXPECT_ERROR(evaluate_all(sample.op, sample.inputs, sample.attrs, sample.output_count), "stopped in time")
        << describe(sample) << " met " << checkpoints;
  }
}

}  // namespace
}  // namespace weft::testing
