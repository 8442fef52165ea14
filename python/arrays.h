// Between Python's arrays and tensors, without copying elements.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include "ops/core/symbolic/value_type.h"
#include "runtime/capi/boundary.h"

namespace weft::python {

namespace nb = nanobind;

/// cudaStreamLegacy, which is also what DLPack calls it.
constexpr intptr_t kDefaultStream = 1;

inline void* as_pointer(intptr_t number) {
  return reinterpret_cast<void*>(number);  // NOLINT(performance-no-int-to-ptr): Python has it as a number
}

/// A tensor, and the Python array that keeps its elements alive.
struct BorrowedTensor {
  capi::Located view;
  nb::ndarray<nb::ro> array;
};

/// Views a NumPy array or any DLPack tensor. Lists and numbers are converted to the dtype of `expected`. A
/// tensor on a GPU is made ready for `cuda_stream`, as DLPack numbers it.
BorrowedTensor borrow(nb::handle object, const ValueType& expected, intptr_t cuda_stream = kDefaultStream);

/// Views an array that a run is to write.
BorrowedTensor borrow_writable(nb::handle object, intptr_t cuda_stream);

/// A NumPy array that shares ownership of the elements; a list for a sequence, and None for an empty
/// optional.
nb::object to_python(const Tensor& tensor, bool writable);

/// A DLPack capsule that shares a tensor on this GPU.
nb::object to_capsule(const Tensor& tensor, int gpu);

/// Bytes that are not UTF-8 survive as lone surrogates, as in file names.
nb::str to_python(std::string_view text);

}  // namespace weft::python
