#pragma once

#include <memory>

#include "python/arrays.h"
#include "runtime/model.h"

namespace weft::python {

/// An output that is still on the GPU. DLPack hands it on, and NumPy can ask for a copy.
class DeviceArray {
 public:
  /// `cuda_stream` has been made to wait for its elements.
  DeviceArray(Tensor tensor, std::shared_ptr<const Model> model, intptr_t cuda_stream)
      : tensor_(std::move(tensor)), model_(std::move(model)), cuda_stream_(cuda_stream) {}

  static void declare(nb::module_& module);

 private:
  nb::object to_dlpack(nb::handle stream, nb::handle max_version, nb::handle device, nb::handle copy) const;
  nb::tuple dlpack_device() const;
  nb::object to_numpy(nb::handle dtype, nb::handle copy) const;

  Tensor tensor_;
  std::shared_ptr<const Model> model_;
  intptr_t cuda_stream_;
};

}  // namespace weft::python
