#ifndef WEFT_SANITIZED

#include <gtest/gtest.h>

#include "ops/core/registry.h"
#include "runtime/context.h"
#include "tests/fuzz/sample_graph.h"
#include "tests/support/system_use.h"

namespace weft::testing {
namespace {

TEST(EveryOp, NeitherAllocatesNorLocksOncePreparedOrSaysSo) {
  int quiet = 0;
  for (const Sample& sample : all_samples().calls()) {
    if (get_op(sample.op).internal) continue;
    for (const size_t input_count : {size_t{1}, sample.inputs.size()}) {
      const auto [graph, inputs] = graph_of(sample, input_count);
      Context context(Model::create(graph, {.threads = 1}));
      for (size_t i = 0; i < inputs.size(); ++i) context.set_input(i, inputs[i]);
      context.prepare();
      if (!context.take_warnings().empty()) continue;
      ++quiet;
      const SystemUse use = system_use_in([&] { context.run(); });
      EXPECT_EQ(use.total(), 0) << describe(sample) << ": " << use.locks << " locks";
    }
  }
  EXPECT_GT(quiet, std::ssize(all_samples().calls()));
}

}  // namespace
}  // namespace weft::testing

#endif
