#include "python/device_array.h"

#include "runtime/capi/dlpack.h"
#include "runtime/execute/gpu_workspace.h"

namespace weft::python {

using namespace nb::literals;

nb::tuple DeviceArray::dlpack_device() const {
  return nb::make_tuple(nb::device::cuda::value, model_->gpu()->ordinal());
}

nb::object DeviceArray::to_dlpack(nb::handle stream, nb::handle /*max_version*/, nb::handle device,
                                  nb::handle copy) const {
  constexpr intptr_t kNoSynchronisation = -1;
  if ((!device.is_none() && !device.equal(dlpack_device())) || copy.is(nb::bool_(true)))
    throw nb::buffer_error("a DeviceArray is only shared where it is; numpy.asarray copies it to the host");
  Gpu& gpu = *model_->gpu();
  const intptr_t consumer = stream.is_none() ? kDefaultStream : nb::cast<intptr_t>(stream);
  if (consumer != kNoSynchronisation && consumer != cuda_stream_) {
    const std::unique_ptr<Event> ready = gpu.make_event();
    gpu.signal_from(as_pointer(cuda_stream_), *ready);
    gpu.wait_in(as_pointer(consumer), *ready);
  }
  return to_capsule(tensor_, gpu.ordinal());
}

nb::object DeviceArray::to_numpy(nb::handle dtype, nb::handle copy) const {
  if (copy.is(nb::bool_(false))) throw nb::value_error("a DeviceArray is on the GPU, so NumPy needs a copy");
  GpuWorkspace gpu(*model_->gpu());
  gpu.follow(as_pointer(cuda_stream_));
  const nb::object array = to_python(gpu.moved(tensor_, Memory::kHost), /*writable=*/true);
  return dtype.is_none() ? array : array.attr("astype")(dtype);
}

void DeviceArray::declare(nb::module_& module) {
  nb::class_<DeviceArray>(
      module, "DeviceArray",
      "An output on the GPU: give it to torch.from_dlpack, or to numpy.asarray. Indexing and "
      "NumPy's methods work on a copy.")
      .def("__dlpack__", &DeviceArray::to_dlpack, nb::kw_only(), "stream"_a = nb::none(),
           "max_version"_a = nb::none(), "dl_device"_a = nb::none(), "copy"_a = nb::none())
      .def("__dlpack_device__", &DeviceArray::dlpack_device)
      .def("__array__", &DeviceArray::to_numpy, "dtype"_a = nb::none(), "copy"_a = nb::none())
      .def("__getitem__",
           [](const DeviceArray& self, nb::handle key) -> nb::object {
             return self.to_numpy(nb::none(), nb::none())[key];
           })
      .def("__getattr__",
           [](const DeviceArray& self, const char* name) {
             if (name[0] == '_' || !nb::hasattr(nb::module_::import_("numpy").attr("ndarray"), name))
               throw nb::attribute_error(name);
             return nb::getattr(self.to_numpy(nb::none(), nb::none()), name);
           })
      .def_prop_ro("_address",
                   [](const DeviceArray& self) { return reinterpret_cast<uintptr_t>(self.tensor_.bytes()); })
      .def_prop_ro("dtype",
                   [](const DeviceArray& self) {
                     return nb::module_::import_("weft._arrays")
                         .attr("dtype_named")(to_python(dtype_name(self.tensor_.dtype())));
                   })
      .def_prop_ro("shape", [](const DeviceArray& self) {
        nb::list sizes;
        for (const int64_t size : self.tensor_.shape()) sizes.append(size);
        return nb::tuple(sizes);
      });
}

}  // namespace weft::python
