// The entry point of libweft_cuda.so.
#include "ops/cuda/kernel_table.h"
#include "runtime/device/cuda/memory.h"
#include "runtime/device/cuda/recording.h"
#include "runtime/device/cuda/stream.h"

namespace weft::cuda {
namespace {

const auto& kernels() {
  static const KernelTable table = [] {
    KernelTable all;
    add_all_kernels(all);
    return all;
  }();
  return table.entries();
}

std::vector<std::string_view> op_names() {
  std::vector<std::string_view> names;
  for (const auto& [name, entry] : kernels()) names.push_back(name);
  return names;
}

const KernelTable::Entry& entry_of(const OpDef& op) {
  const auto found = kernels().find(op.name);
  require(found != kernels().end(), ErrorCode::kInternal, op.name, " has no CUDA kernel");
  return found->second;
}

std::string refusal_of(const Graph& graph, const Node& node) {
  const auto found = kernels().find(node.op->name);
  if (found == kernels().end()) return "it has no CUDA kernel";
  if (node.attrs.has(kEpilogue) || node.attrs.has(kPrologue)) return "it is fused for the CPU";
  for (const std::vector<ValueId>* values : {&node.inputs, &node.outputs}) {
    for (const ValueId value : *values) {
      if (value != kNoValue && !found->second.types.contains(graph.values[value].type.dtype))
        return str("it has no CUDA kernel for ", graph.values[value].type.dtype);
    }
  }
  return "";
}

class CudaGpu final : public Gpu {
 public:
  CudaGpu(int device, int architecture, const GpuOptions& options)
      : device_(device), architecture_(architecture), name_(str("cuda:", device)), options_(options) {}

  std::string_view name() const override { return name_; }
  int ordinal() const override { return device_; }
  std::string refusal(const Graph& graph, const Node& node) const override {
    if (std::string reason = refusal_of(graph, node); !reason.empty()) return reason;
    const Library* library = entry_of(*node.op).library;
    if (library == nullptr || architecture_ >= library->oldest_for_bfloat16 ||
        graph.values[node.output()].type.dtype != DType::kBFloat16)
      return "";
    return str(library->file, " needs sm_", library->oldest_for_bfloat16, " for bfloat16, and the GPU is sm_",
               architecture_);
  }
  const KernelDef& kernel(const OpDef& op) const override { return entry_of(op).kernel; }
  void load_libraries(const OpDef& op) override {
    if (const Library* library = entry_of(op).library) load(*library);
  }

  std::shared_ptr<MemorySource> device_memory() override {
    return std::make_shared<CudaMemory>(device_, Memory::kDevice);
  }
  std::shared_ptr<MemorySource> pinned_memory() override {
    return std::make_shared<CudaMemory>(device_, Memory::kHost);
  }
  bool is_pinned(const void* address) const override {
    const DeviceScope scope(device_);
    cudaPointerAttributes attributes{};
    WEFT_CUDA_CALL(cudaPointerGetAttributes, &attributes, address);
    return attributes.type == cudaMemoryTypeHost;
  }
  std::unique_ptr<GpuStream> make_stream(std::shared_ptr<Allocator> allocator) override {
    return std::make_unique<CudaStream>(device_, options_, std::move(allocator));
  }
  std::unique_ptr<Event> make_event() override { return std::make_unique<CudaEvent>(device_); }
  std::unique_ptr<Recording> record(std::span<GpuStream* const> streams, int parts,
                                    FunctionRef<void(int)> submit) override {
    return record_graph(device_, streams, parts, submit);
  }

  void signal_from(void* foreign_stream, Event& event) override {
    const DeviceScope scope(device_);
    auto* stream = static_cast<cudaStream_t>(foreign_stream);
    cudaStreamCaptureStatus capture{};
    WEFT_CUDA_CALL(cudaStreamIsCapturing, stream, &capture);
    require(capture == cudaStreamCaptureStatusNone, ErrorCode::kUnsupported,
            "the CUDA stream is being captured; expected one that is not, since Weft captures its own work");
    static_cast<CudaEvent&>(event).signal_from(stream);
  }
  void wait_in(void* foreign_stream, Event& event) override {
    static_cast<CudaEvent&>(event).wait_in(static_cast<cudaStream_t>(foreign_stream));
  }

 private:
  int device_;
  int architecture_;
  std::string name_;
  GpuOptions options_;
};

int count_gpus() {
  int count = 0;
  WEFT_CUDA_CALL(cudaGetDeviceCount, &count);
  return count;
}

GpuInfo describe_gpu(int device) {
  cudaDeviceProp properties{};
  WEFT_CUDA_CALL(cudaGetDeviceProperties, &properties, device);
  GpuInfo info{properties.name, properties.major, properties.minor,
               static_cast<int64_t>(properties.totalGlobalMem), ""};
  const int architecture = 10 * info.major + info.minor;
  if (architecture < WEFT_OLDEST_ARCHITECTURE) {
    info.unusable =
        str("it is sm_", architecture, ", and the CUDA module was built for sm_", WEFT_OLDEST_ARCHITECTURE,
            " and later; build it with -DCMAKE_CUDA_ARCHITECTURES=", architecture);
  }
  return info;
}

std::vector<GpuInfo> list_gpus() {
  std::vector<GpuInfo> gpus(count_gpus());
  for (int device = 0; device < std::ssize(gpus); ++device) gpus[device] = describe_gpu(device);
  return gpus;
}

std::shared_ptr<Gpu> open_gpu(int device, const GpuOptions& options) {
  const int count = count_gpus();
  require(device < count, ErrorCode::kDevice, "there is no GPU ", device, "; this machine has ", count);
  const GpuInfo info = describe_gpu(device);
  require(info.unusable.empty(), ErrorCode::kDevice, info.product, ": ", info.unusable);
  // A GPU that another process holds for itself fails here, while `auto` can still choose the CPU.
  WEFT_CUDA_CALL(cudaInitDevice, device, 0, 0);
  return std::make_shared<CudaGpu>(device, 10 * info.major + info.minor, options);
}

}  // namespace
}  // namespace weft::cuda

const weft::CudaModule* weft_cuda_module_for(const char* digest) {
  using namespace weft::cuda;
  static constexpr weft::CudaModule kModule{
      .op_names = op_names, .refusal = refusal_of, .list_gpus = list_gpus, .open_gpu = open_gpu};
  return std::string_view(digest) == weft::module_interface_digest() ? &kModule : nullptr;
}
