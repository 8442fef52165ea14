// The two ways to start a kernel. Its body is a functor or a WEFT_DEVICE lambda that knows nothing of CUDA,
// so a C++ compiler can build every `.cu` file too, and the tests run the same bodies over the same grids on
// the host.
#pragma once

#include <algorithm>
#include <cstdint>

#include "ops/cuda/queue.h"

#ifdef __CUDACC__
#define WEFT_DEVICE __device__
#define WEFT_UNROLLED _Pragma("unroll")
#define WEFT_NOT_UNROLLED _Pragma("unroll 1")
#else
#include <cstring>
#include <functional>
#include <utility>
#define WEFT_DEVICE
#define WEFT_UNROLLED
#define WEFT_NOT_UNROLLED
#endif

namespace weft::cuda {

constexpr int kWarpThreads = 32;
constexpr int kBlockThreads = 256;

/// The threads that share a task. They all run its body alike, and differ only within `each`.
class Block {
 public:
  WEFT_HOST_DEVICE explicit Block(int threads) : threads_(threads) {}

  WEFT_HOST_DEVICE int threads() const { return threads_; }

  /// Each thread calls `step(thread)`, and then waits for the others. A step may write only to shared and to
  /// global memory.
  template <class Step>
  WEFT_HOST_DEVICE void each(const Step& step) const {
#ifdef __CUDA_ARCH__
    step(static_cast<int>(threadIdx.x));
    __syncthreads();
#else
    for (int thread = threads_ - 1; thread >= 0; --thread) step(thread);
#endif
  }

  /// Combines `term(i)` for i in [0, count), starting from `identity`. `shared` has a slot for each thread.
  template <class T, class Term, class Combine>
  WEFT_HOST_DEVICE T fold(T* shared, int64_t count, T identity, const Term& term,
                          const Combine& combine) const {
    each([&](int thread) {
      T total = identity;
      for (int64_t i = thread; i < count; i += threads_) total = combine(total, term(i));
      shared[thread] = total;
    });
    for (int half = threads_ / 2; half > 0; half /= 2) {
      each([&](int thread) {
        if (thread < half) shared[thread] = combine(shared[thread], shared[thread + half]);
      });
    }
    const T total = shared[0];
    each([](int /*thread*/) {});  // All have read it before any writes there again.
    return total;
  }

  template <class T, class Term>
  WEFT_HOST_DEVICE T sum(T* shared, int64_t count, const Term& term) const {
    return fold(shared, count, T{0}, term, [](T a, T b) { return a + b; });
  }

  /// Shares out `step(i)` for i in [0, count), as `fold` does its terms.
  template <class Step>
  WEFT_HOST_DEVICE void share(int64_t count, const Step& step) const {
    each([&](int thread) {
      for (int64_t i = thread; i < count; i += threads_) step(i);
    });
  }

 private:
  int threads_;
};

/// The size of a block that gives each thread a few of `count` items: a power of two.
inline int threads_for(int64_t count) {
  int threads = kWarpThreads;
  while (threads < kBlockThreads && threads * int64_t{4} < count) threads *= 2;
  return threads;
}

/// Lets a kernel's threads report bad data. They must carry on without touching memory that is not theirs.
class Faults {
 public:
  Faults(KernelContext& c, Fault::Explain explain)
      : slot_(queue_of(c).faults), explain_(explain), launch_(queue_of(c).launch), attrs_(&c.attrs()) {}

  WEFT_HOST_DEVICE void report(int64_t entry = 0, int64_t value = 0, int64_t axis = 0,
                               int64_t size = 0) const {
#ifdef __CUDA_ARCH__
    if (atomicExch(slot_.taken, 1U) != 0) return;
#else
    if (any()) return;
    *slot_.taken = 1;
#endif
    *slot_.fault = {explain_, launch_, attrs_, entry, value, axis, size};
  }

  /// Whether an earlier kernel of the stream has reported one.
  WEFT_HOST_DEVICE bool any() const { return *slot_.taken != 0; }

 private:
  FaultSlot slot_;
  Fault::Explain explain_;
  const void* launch_;
  const Attributes* attrs_;
};

namespace grid {

template <class Body>
WEFT_DEVICE void run_items(const Body& body, int64_t count, int64_t block, int64_t blocks, int thread) {
  WEFT_NOT_UNROLLED
  for (int64_t item = block * kBlockThreads + thread; item < count; item += blocks * kBlockThreads)
    body(item);
}

template <class Body>
WEFT_DEVICE void run_tasks(const Body& body, int64_t count, int64_t block, int64_t blocks, int threads,
                           typename Body::Shared& shared) {
  WEFT_NOT_UNROLLED
  for (int64_t task = block; task < count; task += blocks) body(Block(threads), shared, task);
}

#ifdef __CUDACC__

// Blocks are cheap, and many short ones keep memory busier than a few that loop.
constexpr int64_t kMostBlocks = 1 << 22;

template <class Body>
__global__ void __launch_bounds__(kBlockThreads)
    item_kernel(const __grid_constant__ Body body, int64_t count) {
  run_items(body, count, blockIdx.x, gridDim.x, static_cast<int>(threadIdx.x));
}

template <class Body>
__global__ void __launch_bounds__(kBlockThreads)
    task_kernel(const __grid_constant__ Body body, int64_t count) {
  __shared__ typename Body::Shared shared;
  run_tasks(body, count, blockIdx.x, gridDim.x, static_cast<int>(blockDim.x), shared);
}

#else

// So few that small tensors make the grid stride.
constexpr int64_t kMostBlocks = 3;

/// What the tests' emulator takes for a kernel: it copies the arguments, and returns the work of a block.
using BlockWork = std::function<void(int64_t block, int64_t blocks, int threads)>;
using EmulatedKernel = BlockWork (*)(void** arguments);

template <class Body>
BlockWork item_kernel(void** arguments) {
  return [body = *static_cast<const Body*>(arguments[0]), count = *static_cast<int64_t*>(arguments[1])](
             int64_t block, int64_t blocks, int threads) {
    for (int thread = threads - 1; thread >= 0; --thread) run_items(body, count, block, blocks, thread);
  };
}

template <class Body>
BlockWork task_kernel(void** arguments) {
  return [body = *static_cast<const Body*>(arguments[0]), count = *static_cast<int64_t*>(arguments[1])](
             int64_t block, int64_t blocks, int threads) {
    typename Body::Shared shared;
    std::memset(static_cast<void*>(&shared), 0xff, sizeof shared);
    run_tasks(body, count, block, blocks, threads, shared);
  };
}

#endif

template <class Function, class Body>
void start(Function* kernel, const Queue& queue, int64_t blocks, int threads, Body body, int64_t count) {
  void* arguments[] = {&body, &count};
  if (count == 0) return;
  submit(queue, cudaKernelNodeParams{.func = reinterpret_cast<void*>(kernel),
                                     .gridDim = dim3(static_cast<unsigned>(std::min(blocks, kMostBlocks))),
                                     .blockDim = dim3(threads),
                                     .kernelParams = arguments});
}

}  // namespace grid

/// Queues `body(item)` for each item in [0, count).
template <class Body>
void launch(const Queue& queue, int64_t count, const Body& body) {
  grid::start(grid::item_kernel<Body>, queue, ceil_div(count, kBlockThreads), kBlockThreads, body, count);
}

/// Queues `body(block, shared, task)` for each task in [0, count). `shared` is an uninitialised Body::Shared,
/// and `threads` a power of two up to kBlockThreads.
template <class Body>
void launch_blocks(const Queue& queue, int64_t count, int threads, const Body& body) {
  grid::start(grid::task_kernel<Body>, queue, count, threads, body, count);
}

}  // namespace weft::cuda
