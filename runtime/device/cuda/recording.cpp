#include "runtime/device/cuda/recording.h"

#include <exception>
#include <utility>

#include "runtime/device/cuda/stream.h"

namespace weft::cuda {
namespace {

using CudaGraph = Owned<cudaGraph_t, cudaGraphDestroy>;

CudaStream& as_cuda(GpuStream* stream) { return static_cast<CudaStream&>(*stream); }

struct GraphNode {
  enum class Kind : uint8_t { kKernel, kCopy, kForeign };

  Kind kind;
  cudaGraphNode_t handle = nullptr;
};

// Takes the work of some streams for as long as it lives.
class StreamsRecorder : public Recorder {
 public:
  explicit StreamsRecorder(std::span<GpuStream* const> streams) : streams_(streams) { hand_to(this); }
  StreamsRecorder(const StreamsRecorder&) = delete;
  StreamsRecorder& operator=(const StreamsRecorder&) = delete;
  ~StreamsRecorder() override { hand_to(nullptr); }

 private:
  void hand_to(Recorder* recorder) const {
    for (GpuStream* stream : streams_) {
      as_cuda(stream).queue().recorder = recorder;
      as_cuda(stream).queue().launch = nullptr;
    }
  }

  std::span<GpuStream* const> streams_;
};

// Notes the node that each launch and copy becomes. A capture has to be ended, however it went, before its
// streams can do anything else.
class Capture final : public StreamsRecorder {
 public:
  explicit Capture(std::span<GpuStream* const> streams)
      : StreamsRecorder(streams), origin_(as_cuda(streams[0]).handle()) {
    // In the global mode, other threads could not allocate meanwhile.
    WEFT_CUDA_CALL(cudaStreamBeginCapture, origin_, cudaStreamCaptureModeThreadLocal);
  }
  ~Capture() override {
    CudaGraph unwanted;
    if (origin_ != nullptr && end(unwanted) != cudaSuccess) cudaGetLastError();
  }

  cudaError_t end(CudaGraph& result) {
    cudaGraph_t graph = nullptr;
    const cudaError_t status = cudaStreamEndCapture(std::exchange(origin_, nullptr), &graph);
    result.reset(graph);
    return status;
  }

  /// Those since the last call.
  std::vector<GraphNode> take_nodes() { return std::exchange(nodes_, {}); }

  void launch(cudaStream_t stream, const cudaKernelNodeParams& kernel) override {
    submit(Queue{.stream = stream}, kernel);
    note_latest(stream, GraphNode::Kind::kKernel);
  }
  void copy(cudaStream_t stream, const ByteCopy& copy) override {
    submit(Queue{.stream = stream}, copy);
    note_latest(stream, GraphNode::Kind::kCopy);
  }
  void expect_foreign_work() override { nodes_.push_back({GraphNode::Kind::kForeign}); }

 private:
  // It is all that the stream's next work will depend on.
  void note_latest(cudaStream_t stream, GraphNode::Kind kind) {
    cudaStreamCaptureStatus status{};
    const cudaGraphNode_t* latest = nullptr;
    size_t count = 0;
    WEFT_CUDA_CALL(cudaStreamGetCaptureInfo, stream, &status, nullptr, nullptr, &latest, nullptr, &count);
    nodes_.push_back(count == 1 ? GraphNode{kind, *latest} : GraphNode{GraphNode::Kind::kForeign});
  }

  cudaStream_t origin_;
  std::vector<GraphNode> nodes_;
};

// Gives a part's launches and copies to the nodes that they became before, in order.
class Update final : public StreamsRecorder {
 public:
  Update(std::span<GpuStream* const> streams, cudaGraphExec_t executable)
      : StreamsRecorder(streams), executable_(executable) {}

  void redo(std::span<const GraphNode> nodes, FunctionRef<void()> submit) {
    left_ = nodes;
    submit();
    require_alike(left_.empty());
  }

  void launch(cudaStream_t /*stream*/, const cudaKernelNodeParams& kernel) override {
    WEFT_CUDA_CALL(cudaGraphExecKernelNodeSetParams, executable_, next(GraphNode::Kind::kKernel), &kernel);
  }
  void copy(cudaStream_t /*stream*/, const ByteCopy& copy) override {
    WEFT_CUDA_CALL(cudaGraphExecMemcpyNodeSetParams1D, executable_, next(GraphNode::Kind::kCopy), copy.to,
                   copy.from, copy.bytes, copy.kind);
  }
  void expect_foreign_work() override {
    fail(ErrorCode::kUnsupported, "a library call cannot change its sizes within a CUDA Graph");
  }

 private:
  static void require_alike(bool alike) {
    require(alike, ErrorCode::kUnsupported, "new sizes call for other kernels");
  }

  cudaGraphNode_t next(GraphNode::Kind kind) {
    require_alike(!left_.empty() && left_.front().kind == kind);
    return std::exchange(left_, left_.subspan(1)).front().handle;
  }

  cudaGraphExec_t executable_;
  std::span<const GraphNode> left_;
};

class GraphRecording final : public Recording {
 public:
  GraphRecording(int device, std::span<GpuStream* const> streams, CudaGraph graph,
                 std::vector<std::vector<GraphNode>> nodes)
      : device_(device),
        streams_(streams.begin(), streams.end()),
        graph_(std::move(graph)),
        nodes_(std::move(nodes)) {
    cudaGraphExec_t executable = nullptr;
    WEFT_CUDA_CALL(cudaGraphInstantiate, &executable, graph_.get(), 0);
    executable_.reset(executable);
  }

  void replay(GpuStream& stream) override {
    const DeviceScope scope(device_);
    WEFT_CUDA_CALL(cudaGraphLaunch, executable_.get(), as_cuda(&stream).handle());
  }

  void update(std::span<const int> parts, FunctionRef<void(int)> submit) override {
    Update update(streams_, executable_.get());
    for (const int part : parts) update.redo(nodes_[part], [&] { submit(part); });
  }

 private:
  int device_;
  std::vector<GpuStream*> streams_;
  CudaGraph graph_;                            // An update names its nodes.
  std::vector<std::vector<GraphNode>> nodes_;  // By part.
  Owned<cudaGraphExec_t, cudaGraphExecDestroy> executable_;
};

}  // namespace

std::unique_ptr<Recording> record_graph(int device, std::span<GpuStream* const> streams, int parts,
                                        FunctionRef<void(int)> submit) {
  const DeviceScope scope(device);
  const auto lock = exclude_captures();
  CudaEvent edge(device);
  std::vector<std::vector<GraphNode>> nodes;
  Capture capture(streams);
  streams[0]->signal(edge);
  for (GpuStream* stream : streams.subspan(1)) stream->wait(edge);
  std::exception_ptr failure;
  try {
    for (int part = 0; part < parts; ++part) {
      submit(part);
      nodes.push_back(capture.take_nodes());
    }
  } catch (const Error&) {
    failure =
        std::current_exception();  // The streams are joined all the same, so that the capture ends cleanly.
  }
  for (GpuStream* stream : streams.subspan(1)) {
    stream->signal(edge);
    streams[0]->wait(edge);
  }
  if (failure) std::rethrow_exception(failure);
  CudaGraph graph;
  check(capture.end(graph), "cudaStreamEndCapture");
  return std::make_unique<GraphRecording>(device, streams, std::move(graph), std::move(nodes));
}

}  // namespace weft::cuda
