#include "runtime/capi/boundary.h"

#include <cstdlib>
#include <new>

#include "base/checked.h"
#include "runtime/device/gpu.h"

namespace weft::capi {
namespace {

static_assert(WEFT_ERROR_ARGUMENT == static_cast<int>(ErrorCode::kInvalidArgument) &&
              WEFT_ERROR_INTERNAL == static_cast<int>(ErrorCode::kInternal));
static_assert(WEFT_FLOAT32 == static_cast<int>(DType::kFloat32) && WEFT_STRING == kDTypeCount - 1);
static_assert(WEFT_MAX_RANK == kMaxRank);

struct LastError {
  std::string text;
  const char* message = "";
};

LastError& last_error() {
  thread_local LastError error;
  return error;
}

weft_status report(weft_status status, const char* message) noexcept {
  LastError& error = last_error();
  try {
    error.message = error.text.assign(message).c_str();
  } catch (const std::bad_alloc&) {
    error.message = "out of memory";
  }
  return status;
}

bool is_dtype(weft_dtype dtype) { return dtype > 0 && dtype < kDTypeCount; }

Tensor to_tensor(const weft_tensor& tensor, std::shared_ptr<const Storage> owner) {
  const DType dtype = to_dtype(tensor.dtype);
  const Shape shape = to_shape(tensor.rank, tensor.shape);
  if (byte_size(dtype, element_count(shape)) == 0) return {dtype, shape, tensor.data, std::move(owner)};
  require(tensor.data != nullptr, "the data is null, but the shape ", shape, " is not empty");
  const int64_t alignment = std::max<int64_t>(element_size(real_dtype(dtype)), 1);
  require(reinterpret_cast<uintptr_t>(tensor.data) % alignment == 0, "the data is misaligned; ", dtype,
          " needs an address that is a multiple of ", alignment);
  if (tensor.strides == nullptr) return {dtype, shape, tensor.data, std::move(owner)};
  const Strides strides = to_shape(tensor.rank, tensor.strides);
  int64_t reach = 0;  // Only to refuse strides whose offsets would overflow.
  for (int axis = 0; axis < shape.size(); ++axis) {
    const int64_t span = checked_mul(checked_mul(strides[axis], shape[axis] - 1), element_bits(dtype));
    reach = checked_add(reach, span < 0 ? checked_sub(0, span) : span);
  }
  return {dtype, shape, strides, tensor.data, std::move(owner)};
}

}  // namespace

weft_status report_current_exception() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return report(static_cast<weft_status>(error.code()), error.what());
  } catch (const std::bad_alloc&) {
    return report(WEFT_ERROR_MEMORY, "out of memory");
  } catch (const std::exception& error) {
    return report(WEFT_ERROR_INTERNAL, error.what());
  } catch (...) {
    return report(WEFT_ERROR_INTERNAL, "an exception of unknown type");
  }
}

DType to_dtype(weft_dtype dtype) {
  require(is_dtype(dtype), "the dtype is ", dtype, "; expected a constant such as WEFT_FLOAT32");
  return static_cast<DType>(dtype);
}

Shape to_shape(int32_t rank, const int64_t* sizes) {
  require(rank >= 0 && rank <= kMaxRank, "the rank is ", rank, "; expected 0 to ", kMaxRank);
  require(rank == 0 || sizes != nullptr, "the shape is null; expected ", rank, " sizes");
  return {sizes, sizes + rank};
}

Memory to_memory(int32_t device_type) {
  require(device_type == WEFT_DEVICE_CPU || device_type == WEFT_DEVICE_CUDA, "the device type is ",
          device_type, "; expected WEFT_DEVICE_CPU or WEFT_DEVICE_CUDA");
  return device_type == WEFT_DEVICE_CUDA ? Memory::kDevice : Memory::kHost;
}

Located to_located(const weft_tensor& tensor, std::shared_ptr<const Storage> owner) {
  return {to_tensor(tensor, std::move(owner)), to_memory(tensor.device_type), tensor.device_index};
}

void check_reachable(const Located& located, const Model& model) {
  if (located.memory == Memory::kHost) return;
  require(model.gpu() != nullptr, "it is on cuda:", located.gpu, ", but the model runs on the CPU alone");
  require(located.gpu == model.gpu()->ordinal(), "it is on cuda:", located.gpu, ", but the model runs on ",
          model.gpu()->name());
}

weft_tensor from_tensor(const Tensor& tensor, Memory memory, int32_t gpu) {
  require(tensor.kind() == ValueKind::kTensor, ErrorCode::kUnsupported, "the value is ", tensor,
          "; expected a tensor");
  return {tensor.bytes(),
          static_cast<weft_dtype>(tensor.dtype()),
          tensor.rank(),
          tensor.shape().data(),
          tensor.strides().data(),
          memory == Memory::kDevice ? WEFT_DEVICE_CUDA : WEFT_DEVICE_CPU,
          memory == Memory::kDevice ? gpu : 0};
}

}  // namespace weft::capi

using weft::DType;

int32_t weft_version() { return WEFT_VERSION; }

const char* weft_last_error() { return weft::capi::last_error().message; }

const char* weft_dtype_name(weft_dtype dtype) {
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the names are literals
  return weft::capi::is_dtype(dtype) ? weft::dtype_name(static_cast<DType>(dtype)).data() : nullptr;
}

int32_t weft_dtype_bits(weft_dtype dtype) {
  return weft::capi::is_dtype(dtype) ? weft::element_bits(static_cast<DType>(dtype)) : 0;
}
