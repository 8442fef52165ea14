// An allocation fails at each point of loading, and of running, every seed: every format, pass and op.
#include "graph/load.h"
#include "graph/passes/weights/compress_weights.h"
#include "tests/fuzz/onnx_seeds.h"
#include "tests/fuzz/seeds.h"
#include "tests/fuzz/stateful_models.h"
#include "tests/fuzz/targets.h"
#include "tests/support/tensors.h"

namespace weft::testing {
namespace {

Graph read_seed(const std::string& seed) {
  return load_graph(Bytes(seed.data(), std::ssize(seed)), "", {.use_packed = true});
}

// Whether `work` failed. Anything but the injected failure, with its code, fails the test.
bool meets_injected_failure(FunctionRef<void()> work) {
  try {
    work();
    return false;
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), ErrorCode::kOutOfMemory) << error.what();
    EXPECT_NE(std::string_view(error.what()).find("injected"), std::string_view::npos) << error.what();
    return error.code() == ErrorCode::kOutOfMemory;
  }
}

std::unique_ptr<Context> context_for(const std::shared_ptr<const Model>& model,
                                     const std::vector<Tensor>& inputs) {
  auto context = std::make_unique<Context>(model);
  for (size_t index = 0; index < inputs.size(); ++index) context->set_input(index, inputs[index]);
  return context;
}

// Fails each allocation of `work` in turn, and returns how many there were.
int64_t fail_each_allocation(FunctionRef<void()> work) {
  const auto allocator = std::make_shared<Allocator>();
  const Allocator::Scope scope(*allocator);
  for (int64_t count = 0;; ++count) {
    allocator->fail_after(count);
    const bool failed = meets_injected_failure(work);
    EXPECT_EQ(allocator->bytes_in_use(), 0);
    if (!failed) return count;
  }
}

TEST(FailedAllocations, EndALoadCleanly) {
  int64_t failures = 0;
  for (const std::string& seed : seeds_for("run"))
    failures += fail_each_allocation([&] { Model::create(read_seed(seed), {.threads = 1}); });
  EXPECT_GT(failures, 1000);
}

TEST(FailedAllocations, EndAConversionCleanly) {
  Workers one_thread;
  for (const std::string& file : streamable_files())
    EXPECT_GT(fail_each_allocation([&] { streamed(read_seed(file), 0); }), 1);
  for (const std::string& file : compressible_files()) {
    for (const DType dtype : {DType::kFloat16, DType::kInt8, DType::kInt4}) {
      const auto compress = [&] {
        Graph graph = read_seed(file);
        compress_weights(graph, dtype, one_thread);
      };
      EXPECT_GT(fail_each_allocation(compress), 1);
    }
  }
}

TEST(FailedAllocations, LeaveNoDamagedEntryInTheCache) {
  const CacheOfOne cache(stateful_models().back());
  EXPECT_GT(fail_each_allocation([&] { cache.load(); }), 1);
  cache.load();
  std::vector<std::string> warnings;
  EXPECT_TRUE(cache.load(&warnings).prepared);
  EXPECT_TRUE(warnings.empty());
}

TEST(FailedAllocations, LeaveStateAsItWasBeforeARestore) {
  int64_t failures = 0;
  for (size_t index = 0; index < stateful_models().size(); ++index) {
    const auto model = Model::create(stateful_models()[index].graph(), {.threads = 1});
    const std::string& saved = seeds_for("state")[index];
    for (int64_t count = 0;; ++count, ++failures) {
      Context context(model);
      const std::string before = context.save_state();
      context.allocator().fail_after(count);
      const bool failed = meets_injected_failure([&] { context.restore_state(saved); });
      context.allocator().fail_after(-1);
      ASSERT_EQ(context.save_state(), failed ? before : saved);
      if (!failed) break;
    }
  }
  EXPECT_GE(failures, 4);
}

TEST(FailedAllocations, EndARunCleanlyAndTheNextOneIsRight) {
  int64_t failures = 0;
  for (const std::string& seed : seeds_for("run")) {
    const auto model = Model::create(read_seed(seed), {.threads = 2});
    Random random(1);
    const std::vector<Tensor> inputs = inputs_for(model->graph(), random);
    const auto reference = context_for(model, inputs);
    if (!refusal_of([&] { reference->run(); }).empty()) continue;
    for (int64_t count = 0;; ++count, ++failures) {
      const auto context = context_for(model, inputs);
      context->allocator().fail_after(count);
      if (!meets_injected_failure([&] { context->run(); })) break;
      context->set_seed(0);
      context->run();
      for (size_t index = 0; index < model->graph().caller_outputs().size(); ++index) {
        ASSERT_TRUE(identical(context->output(index), reference->output(index)));
      }
      context->trim();
      if (model->graph().state_count == 0) {
        ASSERT_EQ(context->allocator().bytes_in_use(), 0);
      }
    }
  }
  EXPECT_GT(failures, 500);
}

}  // namespace
}  // namespace weft::testing
