#include "python/arrays.h"

#include "ops/core/copy.h"
#include "ops/core/strings.h"
#include "ops/core/tensor/type_lists.h"
#include "runtime/capi/dlpack.h"

namespace weft::python {
namespace {

nb::object helper(const char* name) { return nb::module_::import_("weft._arrays").attr(name); }

// NumPy has the others only through the ml_dtypes package, whose arrays travel as unsigned integers.
bool numpy_has(DType dtype) { return kAllTypes.contains(dtype) && dtype != DType::kBFloat16; }

// NumPy's arrays, which are buffers, need nothing.
nb::object made_ready(nb::handle object, intptr_t cuda_stream) {
  return PyObject_CheckBuffer(object.ptr()) != 0 ? nb::borrow(object)
                                                 : helper("made_ready")(object, cuda_stream);
}

capi::Located view_of(const nb::ndarray<nb::ro>& array, DType dtype) {
  return capi::to_located({const_cast<void*>(array.data()), static_cast<weft_dtype>(dtype),
                           static_cast<int32_t>(array.ndim()), array.shape_ptr(), array.stride_ptr(),
                           capi::from_dlpack_device(array.device_type()), array.device_id()});
}

template <class... Annotations>
nb::object share(const Tensor& tensor, DType dtype, int device_type = nb::device::cpu::value,
                 int device = 0) {
  using Owner = std::shared_ptr<const Storage>;
  const nb::capsule owner(new Owner(tensor.owner()),
                          [](void* held) noexcept { delete static_cast<Owner*>(held); });
  const PerAxis<size_t> shape(tensor.shape().begin(), tensor.shape().end());
  const auto [code, bits, lanes] = capi::to_dlpack_dtype(dtype);
  nb::ndarray<Annotations...> array(tensor.bytes(), shape.size(), shape.data(), owner,
                                    tensor.strides().data(), nb::dlpack::dtype{code, bits, lanes},
                                    device_type, device);
  return array.cast();
}

// The elements point into Python's own strings, which the array keeps alive.
BorrowedTensor borrow_strings(nb::handle object) {
  struct Held {
    nb::object items;
    std::vector<String> elements;
  };
  const nb::object flattened = helper("flatten_strings")(object);
  auto held = std::make_unique<Held>(flattened[0]);
  for (const nb::handle item : held->items) held->elements.push_back(nb::borrow<nb::bytes>(item).c_str());
  Shape shape;
  for (const nb::handle size : flattened[1]) shape.push_back(nb::cast<int64_t>(size));
  const Tensor tensor(DType::kString, shape, static_cast<const void*>(held->elements.data()));
  const nb::capsule owner(held.release(), [](void* all) noexcept { delete static_cast<Held*>(all); });
  return {{tensor},
          nb::ndarray<nb::ro>(tensor.bytes(), {static_cast<size_t>(tensor.size())}, owner, {},
                              nb::dtype<uint64_t>())};
}

nb::object strings_to_python(const Tensor& tensor) {
  nb::list items;
  for (const std::string_view text : to_strings(tensor)) items.append(to_python(text));
  nb::list shape;
  for (const int64_t size : tensor.shape()) shape.append(size);
  return helper("string_array")(items, shape);
}

}  // namespace

BorrowedTensor borrow_writable(nb::handle object, intptr_t cuda_stream) {
  nb::ndarray<> array;
  require(nb::try_cast(made_ready(object, cuda_stream), array, false),
          "expected a writable array of numbers");
  const nb::dlpack::dtype dtype = array.dtype();
  const nb::ndarray<nb::ro> held(array);
  return {view_of(held, capi::from_dlpack_dtype({dtype.code, dtype.bits, dtype.lanes})), held};
}

BorrowedTensor borrow(nb::handle object, const ValueType& expected, intptr_t cuda_stream) {
  if (object.is_none() && expected.optional) return {{Tensor::nothing(expected.dtype)}, {}};
  if (expected.kind == ValueKind::kSequence) {
    std::vector<Tensor> items;
    for (const nb::handle item : object) {
      const BorrowedTensor borrowed = borrow(item, ValueType(expected.dtype));
      require(borrowed.view.memory == Memory::kHost,
              "an item is on a GPU; expected a sequence in host memory");
      const Tensor& given = borrowed.view.tensor;
      items.push_back(given.dtype() == DType::kString ? from_strings(given.shape(), to_strings(given))
                                                      : clone(given));
      require(items.back().dtype() == expected.dtype, "an item is ", items.back(), "; expected ",
              expected.dtype);
    }
    return {{Tensor::sequence(expected.dtype, std::move(items))}, {}};
  }
  if (expected.dtype == DType::kString) return borrow_strings(object);
  BorrowedTensor borrowed;
  const nb::object given = made_ready(object, cuda_stream);
  if (nb::try_cast(given, borrowed.array, false)) {
    const nb::dlpack::dtype dtype = borrowed.array.dtype();
    const auto alignment = static_cast<uintptr_t>(std::min(dtype.bits / 8, 8));
    if (alignment == 0 || reinterpret_cast<uintptr_t>(borrowed.array.data()) % alignment == 0) {
      borrowed.view = view_of(borrowed.array, capi::from_dlpack_dtype({dtype.code, dtype.bits, dtype.lanes}));
      return borrowed;
    }
  }
  const nb::object adapted = helper("adapt")(given, to_python(dtype_name(expected.dtype)));
  const DType dtype = parse_dtype(nb::str(adapted[1]).c_str());
  capi::to_dlpack_dtype(dtype);  // Refuses those narrower than a byte, which NumPy does not pack.
  borrowed.array = nb::cast<nb::ndarray<nb::ro>>(adapted[0]);
  borrowed.view = view_of(borrowed.array, dtype);
  return borrowed;
}

nb::object to_python(const Tensor& tensor, bool writable) {
  if (tensor.kind() == ValueKind::kNothing) return nb::none();
  if (tensor.kind() == ValueKind::kSequence) {
    nb::list items;
    // An item may be a weight, so it is copied.
    for (const Tensor& item : tensor.items()) items.append(to_python(clone(item), true));
    return items;
  }
  const DType dtype = tensor.dtype();
  if (dtype == DType::kString) return strings_to_python(tensor);
  const DType carried = numpy_has(dtype) ? dtype : storage_dtype(dtype);
  const Tensor own = owned(tensor);
  const nb::object array = writable ? share<nb::numpy>(own, carried) : share<nb::numpy, nb::ro>(own, carried);
  return carried == dtype ? array : helper("view_as")(array, to_python(dtype_name(dtype)));
}

nb::object to_capsule(const Tensor& tensor, int gpu) {
  return share<>(tensor, tensor.dtype(), nb::device::cuda::value, gpu);
}

nb::str to_python(std::string_view text) {
  return nb::steal<nb::str>(
      PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "surrogateescape"));
}

}  // namespace weft::python
