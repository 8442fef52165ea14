#include "runtime/capi/dlpack.h"

#include <optional>

#include "ops/core/tensor/type_lists.h"

namespace weft::capi {
namespace {

using Managed = DLManagedTensorVersioned;

constexpr int32_t kDLCpu = 1;
constexpr int32_t kDLCuda = 2;
constexpr int32_t kDLPinnedHost = 3;
constexpr int32_t kDLCudaManaged = 13;
constexpr uint64_t kReadOnlyFlag = 1;

// DLPack's DLDataTypeCode. Dtypes narrower than a byte have none here.
std::optional<uint8_t> type_code(DType dtype) {
  using enum DType;
  if (TypeSet{kInt8, kInt16, kInt32, kInt64}.contains(dtype)) return 0;
  if (TypeSet{kUInt8, kUInt16, kUInt32, kUInt64}.contains(dtype)) return 1;
  if (TypeSet{kFloat16, kFloat32, kFloat64}.contains(dtype)) return 2;
  switch (dtype) {
    case kBFloat16: return 4;
    case kComplex64:
    case kComplex128: return 5;
    case kBool: return 6;
    case kFloat8E4M3FN: return 10;
    case kFloat8E4M3FNUZ: return 11;
    case kFloat8E5M2: return 12;
    case kFloat8E5M2FNUZ: return 13;
    case kFloat8E8M0: return 14;
    default: return std::nullopt;
  }
}

struct CallDeleter {
  void operator()(Managed* managed) const {
    if (managed->deleter != nullptr) managed->deleter(managed);
  }
};

struct Imported final : Storage {
  explicit Imported(std::unique_ptr<Managed, CallDeleter> tensor) : managed(std::move(tensor)) {}
  std::unique_ptr<Managed, CallDeleter> managed;
};

struct Exported {
  Tensor tensor;
  Managed managed;
};

}  // namespace

Managed::DataType to_dlpack_dtype(DType dtype) {
  const std::optional<uint8_t> code = type_code(dtype);
  if (!code) fail(ErrorCode::kUnsupported, "DLPack cannot carry ", dtype, " here; cast it to a wider dtype");
  return {*code, static_cast<uint8_t>(element_bits(dtype)), 1};
}

DType from_dlpack_dtype(Managed::DataType dtype) {
  for (int number = 1; number < kDTypeCount; ++number) {
    const auto candidate = static_cast<DType>(number);
    if (type_code(candidate) == dtype.code && element_bits(candidate) == dtype.bits && dtype.lanes == 1) {
      return candidate;
    }
  }
  fail(ErrorCode::kUnsupported, "Weft has no dtype for DLPack's code ", dtype.code, " with ", dtype.bits,
       " bits and ", dtype.lanes, " lanes");
}

int32_t from_dlpack_device(int32_t type) {
  if (type == kDLCuda || type == kDLCudaManaged) return WEFT_DEVICE_CUDA;
  require(type == kDLCpu || type == kDLPinnedHost, ErrorCode::kUnsupported,
          "the tensor is on DLPack's device type ", type, "; expected the CPU or CUDA");
  return WEFT_DEVICE_CPU;
}

Located from_dlpack(Managed* managed) {
  const auto owner =
      std::make_shared<Imported>(std::unique_ptr<Managed, CallDeleter>(non_null(managed, "tensor")));
  require(managed->version.major == 1, ErrorCode::kUnsupported, "the tensor is of DLPack ",
          managed->version.major, ".x; expected 1.x");
  const Managed::Elements& given = managed->tensor;
  return to_located({static_cast<std::byte*>(given.data) + given.byte_offset,
                     static_cast<weft_dtype>(from_dlpack_dtype(given.dtype)), given.rank, given.shape,
                     given.strides, from_dlpack_device(given.device.type), given.device.id},
                    owner);
}

Managed* to_dlpack(const Located& located, bool read_only) {
  const Tensor& tensor = located.tensor;
  auto exported = std::make_unique<Exported>(Exported{tensor, {}});
  const weft_tensor view = from_tensor(exported->tensor, located.memory, located.gpu);
  const Managed::Device device = {view.device_type == WEFT_DEVICE_CUDA ? kDLCuda : kDLCpu, view.device_index};
  exported->managed = {{1, 1},
                       exported.get(),
                       [](Managed* self) { delete static_cast<Exported*>(self->manager); },
                       read_only ? kReadOnlyFlag : 0,
                       {tensor.size() > 0 ? view.data : nullptr, device, view.rank,
                        to_dlpack_dtype(tensor.dtype()), view.shape, view.strides, 0}};
  return &exported.release()->managed;
}

}  // namespace weft::capi
