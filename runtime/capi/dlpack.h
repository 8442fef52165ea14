// DLPack's versioned ABI, declared from its specification: Debian's header is 0.6, which has no such tensors.
#pragma once

#include <cstdint>

#include "runtime/capi/boundary.h"

struct DLManagedTensorVersioned {
  struct Version {
    uint32_t major;
    uint32_t minor;
  };
  struct Device {
    int32_t type;
    int32_t id;
  };
  struct DataType {
    uint8_t code;
    uint8_t bits;
    uint16_t lanes;
  };
  struct Elements {
    void* data;
    Device device;
    int32_t rank;
    DataType dtype;
    const int64_t* shape;
    const int64_t* strides;  ///< In elements; null for row-major order.
    uint64_t byte_offset;
  };

  Version version;
  void* manager;
  void (*deleter)(DLManagedTensorVersioned*);
  uint64_t flags;
  Elements tensor;
};

namespace weft::capi {

/// DLPack's code and width for a dtype, and back. Those narrower than a byte are refused.
DLManagedTensorVersioned::DataType to_dlpack_dtype(DType dtype);
DType from_dlpack_dtype(DLManagedTensorVersioned::DataType dtype);
/// A WEFT_DEVICE_* for a DLDeviceType. Managed memory counts as the GPU's.
int32_t from_dlpack_device(int32_t type);

/// Takes over `managed`: its deleter is called when the last copy of the result goes, or on failure.
Located from_dlpack(DLManagedTensorVersioned* managed);
/// Shares ownership of the elements.
DLManagedTensorVersioned* to_dlpack(const Located& located, bool read_only);

}  // namespace weft::capi
