// Streams, events and graphs. A stream does only as much of its work as the host waits for, so a wait that is
// missing shows as a wrong result.
#include <cstring>
#include <deque>
#include <map>
#include <memory>
#include <set>
#include <utility>

#include "ops/cuda/launch.cuh"
#include "tests/cuda/emulator/emulator.h"

using namespace weft::emulator;

namespace {

struct Timeline {
  std::deque<Work> pending;
  size_t done = 0;
};

// A point in a stream, which may outlast it.
struct Mark {
  void reach() const {
    while (timeline && timeline->done < position) {
      const Work work = std::move(timeline->pending.front());
      timeline->pending.pop_front();
      ++timeline->done;
      work();
    }
  }

  std::shared_ptr<Timeline> timeline;
  size_t position = 0;
};

}  // namespace

struct CUgraphNode_st {
  enum class Kind : uint8_t { kKernel, kCopy, kOther };

  size_t index;
  Work work;
  Kind kind = Kind::kOther;
  cudaMemcpyKind direction = cudaMemcpyDefault;
};

struct CUgraph_st {
  std::deque<CUgraphNode_st> nodes;
  /// For each stream that has joined the capture, how much of the work its first stream has waited for.
  std::map<cudaStream_t, size_t> awaited;
  std::map<cudaStream_t, size_t> submitted;
  cudaStream_t origin;
  bool spoiled = false;
};

struct CUgraphExec_st {
  std::vector<Work> work;
};

struct CUstream_st {
  Mark end() const { return {timeline, timeline->done + timeline->pending.size()}; }

  std::shared_ptr<Timeline> timeline = std::make_shared<Timeline>();
  cudaGraph_t capture = nullptr;
  cudaGraphNode_t latest = nullptr;
};

struct CUevent_st {
  Mark mark;
  cudaStream_t captured_in = nullptr;
  size_t submitted = 0;
};

namespace {

using Kind = CUgraphNode_st::Kind;

std::set<cudaStream_t>& all_streams() {
  static auto* const streams = new std::set<cudaStream_t>;
  return *streams;
}

// Streams that are not blocking, as Weft's are, never wait for the default one, nor it for them.
CUstream_st& resolved(cudaStream_t stream) {
  static CUstream_st* const default_stream = *all_streams().insert(new CUstream_st).first;
  return stream == nullptr || stream == cudaStreamLegacy ? *default_stream : *stream;
}

bool& capturing() {
  thread_local bool value = false;
  return value;
}

cudaError_t wait_for(const Mark& mark) {
  expect_not_capturing();
  if (!mark.timeline || mark.timeline->done >= mark.position) return cudaSuccess;
  expose_device_memory(true);
  mark.reach();
  expose_device_memory(false);
  return cudaSuccess;
}

cudaError_t add_work(cudaStream_t handle, Work work, Kind kind,
                     cudaMemcpyKind direction = cudaMemcpyDefault) {
  const auto held = lock();
  expect(handle != nullptr, "a stream is always named");
  CUstream_st& stream = resolved(handle);
  cudaGraph_t graph = stream.capture;
  expect(capturing() == (graph != nullptr), "a capturing thread uses only streams that have joined");
  if (graph == nullptr) {
    stream.timeline->pending.push_back(std::move(work));
    return cudaSuccess;
  }
  if (graph->spoiled) return cudaErrorStreamCaptureInvalidated;
  graph->nodes.push_back({graph->nodes.size(), std::move(work), kind, direction});
  stream.latest = &graph->nodes.back();
  ++graph->submitted[handle];
  return cudaSuccess;
}

Work kernel_work(const void* function, dim3 grid, dim3 block, void** arguments) {
  expect(grid.x > 0 && block.x <= 1024, "a grid that is not empty, of blocks that fit");
  const auto kernel = reinterpret_cast<weft::cuda::grid::EmulatedKernel>(const_cast<void*>(function));
  return [=, work = kernel(arguments)] {
    for (int64_t index = grid.x - 1; index >= 0; --index) work(index, grid.x, static_cast<int>(block.x));
  };
}

Work copy_work(void* to, const void* from, size_t bytes, cudaMemcpyKind kind, bool in_graph) {
  if (kind != cudaMemcpyHostToDevice) expect_on_device(from, static_cast<int64_t>(bytes));
  if (kind != cudaMemcpyDeviceToHost) expect_on_device(to, static_cast<int64_t>(bytes));
  expect(
      !in_graph || kind == cudaMemcpyDeviceToDevice || is_pinned(kind == cudaMemcpyHostToDevice ? from : to),
      "pinned memory in a captured copy");
  return [=] {
    std::memcpy(to, from, bytes);
    if (kind != cudaMemcpyDeviceToDevice) controls().transferred_bytes += static_cast<int64_t>(bytes);
    if (kind == cudaMemcpyHostToDevice) controls().latest_upload = from;
    if (kind == cudaMemcpyDeviceToHost) controls().latest_download = to;
  };
}

}  // namespace

void weft::emulator::expect_not_capturing() {
  expect(!capturing(), "no allocation, waiting or set-up during a capture");
}

cudaError_t weft::emulator::enqueue(cudaStream_t stream, Work work) {
  return add_work(stream, std::move(work), Kind::kOther);
}

cudaError_t cudaLaunchKernel(const void* function, dim3 grid, dim3 block, void** arguments, size_t /*shared*/,
                             cudaStream_t stream) {
  if (!capturing()) ++controls().direct_launches;
  return add_work(stream, kernel_work(function, grid, block, arguments), Kind::kKernel);
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  return add_work(stream, copy_work(to, from, bytes, kind, capturing()), Kind::kCopy, kind);
}

cudaError_t cudaMemsetAsync(void* data, int value, size_t bytes, cudaStream_t stream) {
  expect_on_device(data, static_cast<int64_t>(bytes));
  return enqueue(stream, [=] { std::memset(data, value, bytes); });
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  expect(flags == cudaStreamNonBlocking, "streams that are not blocking");
  const auto held = lock();
  *stream = *all_streams().insert(new CUstream_st).first;
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  const auto held = lock();
  wait_for(stream->end());
  all_streams().erase(stream);
  delete stream;
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  const auto held = lock();
  return wait_for(resolved(stream).end());
}

// It spoils the captures of all threads, in every mode.
cudaError_t cudaDeviceSynchronize() {
  const auto held = lock();
  cudaError_t status = cudaSuccess;
  for (cudaStream_t stream : all_streams()) {
    wait_for(stream->end());
    if (stream->capture == nullptr) continue;
    if (!std::exchange(stream->capture->spoiled, true)) ++controls().spoiled_captures;
    status = cudaErrorStreamCaptureUnsupported;
  }
  return status;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  *event = new CUevent_st;
  return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  const auto held = lock();
  cudaGraph_t graph = resolved(stream).capture;
  *event = graph != nullptr ? CUevent_st{{}, stream, graph->submitted[stream]}
                            : CUevent_st{resolved(stream).end()};
  return cudaSuccess;
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  const auto held = lock();
  expect(event->captured_in == nullptr, "the host waits for no captured event");
  return wait_for(event->mark);
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  const auto held = lock();
  expect(capturing() == (event->captured_in != nullptr), "no wait crosses the edge of a capture");
  if (!capturing()) return enqueue(&resolved(stream), [mark = event->mark] { mark.reach(); });
  cudaGraph_t graph = stream->capture = event->captured_in->capture;
  expect(graph != nullptr, "an event of this capture");
  graph->submitted.try_emplace(stream);
  if (stream == graph->origin) graph->awaited[event->captured_in] = event->submitted;
  return graph->spoiled ? cudaErrorStreamCaptureInvalidated : cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode /*mode*/) {
  expect_not_capturing();
  capturing() = true;
  {
    const auto held = lock();
    stream->capture = new CUgraph_st{.submitted = {{stream, 0}}, .origin = stream};
  }
  if (controls().during_capture) controls().during_capture();
  return cudaSuccess;
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  const auto held = lock();
  *status = resolved(stream).capture != nullptr ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone;
  return cudaSuccess;
}

cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, cudaStreamCaptureStatus* status,
                                     unsigned long long* /*id*/, cudaGraph_t* /*graph*/,
                                     const cudaGraphNode_t** dependencies,
                                     const cudaGraphEdgeData** /*edges*/, size_t* count) {
  *dependencies = &stream->latest;
  *count = 1;
  return cudaStreamIsCapturing(stream, status);
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* result) {
  const auto held = lock();
  std::unique_ptr<CUgraph_st> graph(stream->capture);
  expect(graph != nullptr && graph->origin == stream, "a capture ends where it began");
  for (const auto& [joined, count] : graph->submitted) {
    expect(graph->spoiled || joined == stream || graph->awaited[joined] == count,
           "every forked stream is joined again");
    joined->capture = nullptr;
  }
  capturing() = false;
  *result = graph->spoiled ? nullptr : graph.release();
  return *result != nullptr ? cudaSuccess : cudaErrorStreamCaptureInvalidated;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete graph;
  return cudaSuccess;
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph,
                                 unsigned long long /*flags*/) {
  *executable = new CUgraphExec_st;
  for (const CUgraphNode_st& node : graph->nodes) (*executable)->work.push_back(node.work);
  return cudaSuccess;
}

cudaError_t cudaGraphExecKernelNodeSetParams(cudaGraphExec_t executable, cudaGraphNode_t node,
                                             const cudaKernelNodeParams* kernel) {
  if (node->kind != Kind::kKernel) return cudaErrorInvalidValue;
  executable->work[node->index] =
      kernel_work(kernel->func, kernel->gridDim, kernel->blockDim, kernel->kernelParams);
  return cudaSuccess;
}

cudaError_t cudaGraphExecMemcpyNodeSetParams1D(cudaGraphExec_t executable, cudaGraphNode_t node, void* to,
                                               const void* from, size_t bytes, cudaMemcpyKind kind) {
  if (node->kind != Kind::kCopy || node->direction != kind || bytes == 0) return cudaErrorInvalidValue;
  executable->work[node->index] = copy_work(to, from, bytes, kind, /*in_graph=*/true);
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
