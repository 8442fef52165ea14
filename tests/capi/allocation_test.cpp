// Counts at malloc itself, by standing in front of the C library's. The sanitizers do the same, so they go
// without.
#ifndef WEFT_SANITIZED

#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>

#include "tests/capi/models.h"

namespace {
std::atomic<int64_t> allocations = 0;
}

extern "C" {
void* __libc_malloc(size_t);
void* __libc_calloc(size_t, size_t);
void* __libc_realloc(void*, size_t);
void* __libc_memalign(size_t, size_t);

WEFT_API void* malloc(size_t size) noexcept { return ++allocations, __libc_malloc(size); }
WEFT_API void* calloc(size_t count, size_t size) noexcept {
  return ++allocations, __libc_calloc(count, size);
}
WEFT_API void* realloc(void* old, size_t size) noexcept { return ++allocations, __libc_realloc(old, size); }
WEFT_API void* aligned_alloc(size_t alignment, size_t size) noexcept {
  return ++allocations, __libc_memalign(alignment, size);
}
WEFT_API void* mmap(void* at, size_t size, int protection, int flags, int file, off_t offset) noexcept {
  return ++allocations, reinterpret_cast<void*>(syscall(SYS_mmap, at, size, protection, flags, file, offset));
}
}

namespace capi_test {
namespace {

template <class Work>
int64_t allocations_in(const Work& work) {
  const int64_t before = allocations;
  work();
  return allocations - before;
}

TEST(Allocation, AWarmRunAllocatesNothing) {
  for (const int threads : {1, 2}) {
    weft::Context context{weft::Model(network_graph(), with_threads(threads))};
    std::vector<float> x = ramp(3 * 8 * 32 * 32);
    const auto run_three_batch_sizes = [&] {
      for (int64_t batch = 1; batch <= 3; ++batch) {
        const int64_t shape[] = {batch, 8, 32, 32};
        context.bind_input("x", {x.data(), WEFT_FLOAT32, 4, shape});
        context.run();
        context.output("y");
      }
    };
    EXPECT_GT(allocations_in(run_three_batch_sizes), 0) << "the counter is not connected";
    EXPECT_EQ(allocations_in(run_three_batch_sizes), 0);
  }
}

TEST(Allocation, NorDoesAnAttentionBlockWithState) {
  weft::Graph graph;
  graph.add_input("ids", WEFT_INT64, {1, 2, -1});
  graph.add_input("memory", WEFT_FLOAT32, {1, 2, 9, 64});
  graph.add_constant("table", ramp(10 * 64, 0.01F).data(), {10, 64});
  graph.add_node("gather", {"table", "ids"}, {"words"});
  graph.add_node("layerNorm", {"words"}, {"normal"});
  graph.add_node("attention", {"normal", "memory", "memory"}, {"mixed"});
  graph.add_node("gelu", {"mixed"}, {"active"});
  graph.add_node("add", {"active", "words"}, {"next"});
  graph.add_node("rfft", {"next"}, {"spectrum"});
  graph.add_node("abs", {"spectrum"}, {"magnitude"});
  graph.add_node("reduceMean", {"magnitude"}, {"level"});
  graph.add_output("next");
  graph.add_output("level");
  weft::Context context{weft::Model(graph)};
  const std::vector<int64_t> ids(18, 3);
  context.bind_input("ids", ids.data(), {1, 2, 9});
  context.link_state("next", "memory");
  for (int run = 0; run < 3; ++run) context.run();  // State takes turns between two buffers.
  EXPECT_EQ(allocations_in([&] { context.run(), context.run(); }), 0);
}

}  // namespace
}  // namespace capi_test

#endif
