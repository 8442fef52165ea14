#include "runtime/device/cuda/recording.h"

#include "runtime/device/cuda/stream.h"

namespace weft::cuda {
namespace {

using CudaGraph = Owned<cudaGraph_t, cudaGraphDestroy>;

CudaStream& as_cuda(GpuStream* stream) { return static_cast<CudaStream&>(*stream); }

// A capture has to be ended, however it went, before its streams can do anything else.
class Capture {
 public:
  explicit Capture(std::span<GpuStream* const> streams) : streams_(streams) {
    // In the global mode, other threads could not allocate meanwhile.
    WEFT_CUDA_CALL(cudaStreamBeginCapture, origin(), cudaStreamCaptureModeThreadLocal);
    mark(true);
  }
  Capture(const Capture&) = delete;
  Capture& operator=(const Capture&) = delete;
  ~Capture() {
    if (as_cuda(streams_[0]).queue().recording) end();
  }

  /// Null if the capture was spoiled.
  CudaGraph end() {
    mark(false);
    cudaGraph_t graph = nullptr;
    if (cudaStreamEndCapture(origin(), &graph) == cudaSuccess) return CudaGraph(graph);
    cudaGetLastError();
    return nullptr;
  }

 private:
  cudaStream_t origin() const { return as_cuda(streams_[0]).handle(); }
  void mark(bool recording) const {
    for (GpuStream* stream : streams_) {
      as_cuda(stream).queue().recording = recording;
      as_cuda(stream).queue().launch = nullptr;
    }
  }

  std::span<GpuStream* const> streams_;
};

class GraphRecording final : public Recording {
 public:
  GraphRecording(int device, const CudaGraph& graph) : device_(device) {
    cudaGraphExec_t executable = nullptr;
    WEFT_CUDA_CALL(cudaGraphInstantiate, &executable, graph.get(), 0);
    executable_.reset(executable);
  }

  void replay(GpuStream& stream) override {
    const DeviceScope scope(device_);
    WEFT_CUDA_CALL(cudaGraphLaunch, executable_.get(), as_cuda(&stream).handle());
  }

 private:
  int device_;
  Owned<cudaGraphExec_t, cudaGraphExecDestroy> executable_;
};

}  // namespace

// Whatever goes wrong, the caller submits the same work directly, and meets any true failure there.
std::unique_ptr<Recording> record_graph(int device, std::span<GpuStream* const> streams,
                                        FunctionRef<void()> submit) try {
  const DeviceScope scope(device);
  CudaEvent edge(device);
  Capture capture(streams);
  streams[0]->signal(edge);
  for (GpuStream* stream : streams.subspan(1)) stream->wait(edge);
  bool complete = true;
  try {
    submit();
  } catch (const Error&) {
    complete = false;  // The streams are joined all the same, so that the capture ends cleanly.
  }
  for (GpuStream* stream : streams.subspan(1)) {
    stream->signal(edge);
    streams[0]->wait(edge);
  }
  const CudaGraph graph = capture.end();
  return complete && graph ? std::make_unique<GraphRecording>(device, graph) : nullptr;
} catch (const Error&) {
  return nullptr;
}

}  // namespace weft::cuda
