// GPU memory and streams through the C API.
#include "runtime/capi/dlpack.h"
#include "runtime/execute/gpu_workspace.h"
#include "tests/cuda/device.h"

namespace weft::testing {
namespace {

constexpr std::string_view kLookUp = R"({
  "inputs": [{"name": "x", "dtype": "float32", "shape": ["n", 2]}, {"name": "at", "dtype": "int64", "shape": [2]}],
  "nodes": [{"op": "gather", "inputs": ["x", "at"], "outputs": ["y"]}], "outputs": ["y"]})";

class Api : public OnGpu {
 protected:
  void SetUp() override {
    OnGpu::SetUp();
    if (IsSkipped()) return;
    const weft_load_options options{.struct_size = sizeof options, .device = "cuda"};
    weft_model* model = nullptr;
    ASSERT_EQ(weft_model_load_memory(kLookUp.data(), kLookUp.size(), &options, &model), WEFT_OK);
    ASSERT_EQ(weft_context_create(model, &context_), WEFT_OK);
    weft_model_free(model);
  }
  void TearDown() override { weft_context_free(context_); }

  weft_status bind(const char* name, const Tensor& on_host, int32_t gpu = 0) {
    bound_.push_back(to_device(on_host));
    const weft_tensor view = capi::from_tensor(bound_.back(), Memory::kDevice, gpu);
    return (name == std::string_view("y") ? weft_context_bind_output : weft_context_bind_input)(context_,
                                                                                                name, &view);
  }
  Tensor fetched(const Tensor& on_device) const {
    return GpuWorkspace(*gpu_).moved(on_device, Memory::kHost);
  }

  weft_context* context_ = nullptr;
  std::vector<Tensor> bound_;
  const Tensor table_ = f32({3, 2}, {1, 2, 3, 4, 5, 6});
  const Tensor last_and_first_ = f32({2, 2}, {5, 6, 1, 2});
};

TEST_F(Api, ARunInTheCallersStreamWritesToBoundDeviceMemory) {
  void* const legacy_stream = reinterpret_cast<void*>(1);  // cudaStreamLegacy
  ASSERT_EQ(bind("x", table_), WEFT_OK);
  ASSERT_EQ(bind("at", i64({2}, {2, 0})), WEFT_OK);
  ASSERT_EQ(bind("y", Tensor::zeros(DType::kFloat32, {2, 2})), WEFT_OK);
  ASSERT_EQ(weft_context_run_async(context_, legacy_stream), WEFT_OK) << weft_last_error();
  EXPECT_EQ(weft_context_run(context_), WEFT_ERROR_ARGUMENT);
  ASSERT_EQ(weft_context_wait(context_), WEFT_OK) << weft_last_error();
  EXPECT_TRUE(identical(fetched(bound_[2]), last_and_first_));

  ASSERT_EQ(bind("at", i64({2}, {2, 7})), WEFT_OK);
  ASSERT_EQ(weft_context_run_async(context_, legacy_stream), WEFT_OK);
  EXPECT_EQ(weft_context_wait(context_), WEFT_ERROR_ARGUMENT);
  EXPECT_NE(std::string_view(weft_last_error()).find("is 7"), std::string_view::npos) << weft_last_error();
}

TEST_F(Api, DlpackCarriesDeviceMemoryBothWays) {
  ASSERT_EQ(
      weft_context_bind_dlpack(context_, "x", capi::to_dlpack({to_device(table_), Memory::kDevice}, true)),
      WEFT_OK);
  ASSERT_EQ(bind("at", i64({2}, {2, 0})), WEFT_OK);
  ASSERT_EQ(weft_context_place_output(context_, "y", WEFT_DEVICE_CUDA), WEFT_OK);
  ASSERT_EQ(weft_context_run(context_), WEFT_OK) << weft_last_error();
  DLManagedTensorVersioned* exported = nullptr;
  ASSERT_EQ(weft_context_output_dlpack(context_, "y", &exported), WEFT_OK);
  EXPECT_EQ(exported->tensor.device.type, 2);  // kDLCUDA
  EXPECT_TRUE(identical(fetched(capi::from_dlpack(exported).tensor), last_and_first_));
}

TEST_F(Api, MemoryOfAnotherGpuIsRefused) {
  EXPECT_EQ(bind("x", table_, 3), WEFT_ERROR_ARGUMENT);
  EXPECT_STREQ(weft_last_error(), "input 'x': it is on cuda:3, but the model runs on cuda:0");
}

}  // namespace
}  // namespace weft::testing
