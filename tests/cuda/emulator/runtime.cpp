// The CUDA runtime, with one GPU. Its memory starts as NaNs, ends at a guard page, and crashes the host.
#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <numeric>
#include <utility>

#include "ops/cuda/launch.cuh"
#include "ops/cuda/radix_sort.h"
#include "tests/cuda/emulator/emulator.h"

using Work = std::function<void()>;

struct CUgraph_st {
  std::vector<Work> work;
  /// For each stream that has joined the capture, how much of the work its first stream has waited for.
  std::map<cudaStream_t, size_t> awaited;
  std::map<cudaStream_t, size_t> submitted;
  cudaStream_t origin;
};

struct CUgraphExec_st {
  std::vector<Work> work;
};

struct CUstream_st {
  cudaGraph_t capture = nullptr;
};

struct CUevent_st {
  cudaStream_t captured_in = nullptr;
  size_t submitted = 0;
};

namespace weft::emulator {
namespace {

constexpr int64_t kDeviceBytes = int64_t{8} << 30;

struct Mapping {
  std::byte* pages;
  size_t length;  // Without the guard page.
  int64_t bytes;
};

struct Machine {
  std::recursive_mutex mutex;
  std::map<const std::byte*, Mapping, std::greater<>> device;
  std::map<const std::byte*, int64_t, std::greater<>> pinned;
  std::vector<Work> pending;
};

// Never destroyed, since tensors may be freed late in the exit of a process.
Machine& machine() {
  static auto* const instance = new Machine;
  return *instance;
}

auto lock() { return std::unique_lock(machine().mutex); }

bool& capturing() {
  thread_local bool value = false;
  return value;
}

void protect_all(int access) {
  for (const auto& [data, mapping] : machine().device) mprotect(mapping.pages, mapping.length, access);
}

cudaError_t drain() {
  expect_not_capturing();
  const auto held = lock();
  if (machine().pending.empty()) return cudaSuccess;
  protect_all(PROT_READ | PROT_WRITE);
  for (const Work& work : std::exchange(machine().pending, {})) work();
  protect_all(PROT_NONE);
  return cudaSuccess;
}

bool is_pinned(const void* data) {
  const auto held = lock();
  const auto found = machine().pinned.lower_bound(static_cast<const std::byte*>(data));
  return found != machine().pinned.end() && data < found->first + found->second;
}

cudaGraph_t capture_of(cudaStream_t stream) {
  expect(stream != nullptr, "a stream is always named");
  return stream == cudaStreamLegacy ? nullptr : stream->capture;
}

}  // namespace

void expect(bool holds, const char* rule) {
  if (holds) return;
  std::fprintf(stderr, "the CUDA emulator expected: %s\n", rule);
  std::abort();
}

void expect_not_capturing() { expect(!capturing(), "no allocation, waiting or set-up during a capture"); }

void enqueue(cudaStream_t stream, Work work) {
  const auto held = lock();
  cudaGraph_t graph = capture_of(stream);
  expect(capturing() == (graph != nullptr), "a capturing thread uses only streams that have joined");
  (graph != nullptr ? graph->work : machine().pending).push_back(std::move(work));
  if (graph != nullptr) ++graph->submitted[stream];
}

void expect_on_device(const void* data, int64_t bytes, int64_t alignment) {
  const auto held = lock();
  const auto* first = static_cast<const std::byte*>(data);
  const auto found = machine().device.lower_bound(first);
  expect(found != machine().device.end() && first + bytes <= found->first + found->second.bytes,
         "memory on the device");
  expect(reinterpret_cast<intptr_t>(data) % alignment == 0, "an aligned address");
}

}  // namespace weft::emulator

using namespace weft::emulator;

void weft::cuda::grid::emulate(cudaStream_t stream, int64_t blocks,
                               const std::function<void(int64_t)>& kernel) {
  expect(blocks > 0, "a grid that is not empty");
  enqueue(stream, [=] {
    for (int64_t block = blocks - 1; block >= 0; --block) kernel(block);
  });
}

// In place of CUB.
void weft::cuda::radix_sort(KernelContext& c, SortBuffers& buffers, int count, int bits) {
  expect(bits > 0 && bits <= 64, "some of a key's bits");
  enqueue(queue_of(c).stream, [=] {
    std::vector<int> order(count);
    std::iota(order.begin(), order.end(), 0);
    const auto key = [&](int entry) { return buffers.keys[entry] << static_cast<unsigned>(64 - bits); };
    std::stable_sort(order.begin(), order.end(), [&](int a, int b) { return key(a) < key(b); });
    for (int i = 0; i < count; ++i) {
      buffers.spare_keys[i] = buffers.keys[order[i]];
      buffers.spare_positions[i] = buffers.positions[order[i]];
    }
  });
  buffers = {buffers.spare_keys, buffers.spare_positions, buffers.keys, buffers.positions};
}

cudaError_t cudaGetLastError() { return cudaSuccess; }
const char* cudaGetErrorString(cudaError_t /*error*/) { return "an emulated error"; }
cudaError_t cudaInitDevice(int /*device*/, unsigned /*device_flags*/, unsigned /*flags*/) {
  return cudaSuccess;
}
cudaError_t cudaSetDevice(int device) { return device == 0 ? cudaSuccess : cudaErrorInvalidDevice; }

cudaError_t cudaGetDevice(int* device) {
  *device = 0;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  *count = 1;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int /*device*/) {
  *properties = {.name = "Emulator (not a GPU)", .totalGlobalMem = kDeviceBytes, .major = 99};
  return cudaSuccess;
}

cudaError_t cudaMalloc(void** data, size_t size) {
  expect_not_capturing();
  const auto bytes = static_cast<int64_t>(size);
  if (bytes > kDeviceBytes) return cudaErrorMemoryAllocation;
  const int64_t page = sysconf(_SC_PAGESIZE);
  const size_t length = weft::round_up(bytes, page);
  auto* pages = static_cast<std::byte*>(
      mmap(nullptr, length + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  if (pages == MAP_FAILED) return cudaErrorMemoryAllocation;
  std::memset(pages, 0xff, length);
  mprotect(pages, length + page, PROT_NONE);
  std::byte* first = pages + length - weft::round_up(bytes, 256);
  const auto held = lock();
  machine().device[first] = {pages, length, bytes};
  *data = first;
  return cudaSuccess;
}

cudaError_t cudaFree(void* data) {
  const auto held = lock();
  drain();
  const Mapping mapping = machine().device.extract(static_cast<std::byte*>(data)).mapped();
  munmap(mapping.pages, mapping.length + sysconf(_SC_PAGESIZE));
  return cudaSuccess;
}

cudaError_t cudaHostAlloc(void** data, size_t bytes, unsigned /*flags*/) {
  expect_not_capturing();
  *data = std::memset(operator new(bytes, std::align_val_t{256}), 0xff, bytes);
  const auto held = lock();
  machine().pinned[static_cast<std::byte*>(*data)] = static_cast<int64_t>(bytes);
  return cudaSuccess;
}

cudaError_t cudaFreeHost(void* data) {
  const auto held = lock();
  drain();
  machine().pinned.erase(static_cast<std::byte*>(data));
  operator delete(data, std::align_val_t{256});
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  if (kind != cudaMemcpyHostToDevice) expect_on_device(from, static_cast<int64_t>(bytes));
  if (kind != cudaMemcpyDeviceToHost) expect_on_device(to, static_cast<int64_t>(bytes));
  expect(!capturing() || kind == cudaMemcpyDeviceToDevice ||
             is_pinned(kind == cudaMemcpyHostToDevice ? from : to),
         "pinned memory in a captured copy");
  enqueue(stream, [=] { std::memcpy(to, from, bytes); });
  return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void* data, int value, size_t bytes, cudaStream_t stream) {
  expect_on_device(data, static_cast<int64_t>(bytes));
  enqueue(stream, [=] { std::memset(data, value, bytes); });
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned /*flags*/) {
  *stream = new CUstream_st;
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  delete stream;
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t /*stream*/) { return drain(); }

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  *event = new CUevent_st;
  return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  cudaGraph_t graph = capture_of(stream);
  *event = graph != nullptr ? CUevent_st{stream, graph->submitted[stream]} : CUevent_st{};
  return cudaSuccess;
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  expect(event->captured_in == nullptr, "the host waits for no captured event");
  return drain();
}

// Work is done in the order of submission, so a wait matters only to a capture.
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  expect(capturing() == (event->captured_in != nullptr), "no wait crosses the edge of a capture");
  if (!capturing()) return cudaSuccess;
  cudaGraph_t graph = stream->capture = event->captured_in->capture;
  expect(graph != nullptr, "an event of this capture");
  graph->submitted.try_emplace(stream);
  if (stream == graph->origin) graph->awaited[event->captured_in] = event->submitted;
  return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode /*mode*/) {
  expect_not_capturing();
  capturing() = true;
  stream->capture = new CUgraph_st{.submitted = {{stream, 0}}, .origin = stream};
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  *graph = stream->capture;
  expect(*graph != nullptr && (*graph)->origin == stream, "a capture ends where it began");
  for (const auto& [joined, count] : (*graph)->submitted) {
    expect(joined == stream || (*graph)->awaited[joined] == count, "every forked stream is joined again");
    joined->capture = nullptr;
  }
  capturing() = false;
  return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete graph;
  return cudaSuccess;
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph,
                                 unsigned long long /*flags*/) {
  *executable = new CUgraphExec_st{graph->work};
  return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  delete executable;
  return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  for (const Work& work : executable->work) enqueue(stream, work);
  return cudaSuccess;
}
