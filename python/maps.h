#pragma once

#include "python/arrays.h"
#include "runtime/model.h"

namespace weft::python {

/// An input or output that is a list of dictionaries to Python, and a matrix to the model.
class MapColumns {
 public:
  /// For a value that stands for no maps, the result is false.
  MapColumns(const Model& model, std::string_view name);

  explicit operator bool() const { return columns_.is_valid(); }
  /// From a dictionary or a list of them. An array stays as it is.
  nb::object to_matrix(nb::handle maps, DType dtype) const;
  nb::list to_maps(const Tensor& matrix) const;

 private:
  nb::object columns_;  // A dictionary, by key.
  std::vector<nb::object> keys_;
};

}  // namespace weft::python
