#include "python/maps.h"

#include "ops/core/copy.h"

namespace weft::python {

MapColumns::MapColumns(const Model& model, std::string_view name) {
  const auto& all = model.graph().annotations.map_keys;
  const auto found = all.find(name);
  if (found == all.end()) return;
  columns_ = nb::dict();
  for (const nb::handle key : to_python(clone(found->second), false).attr("tolist")()) {
    columns_[key] = keys_.size();
    keys_.push_back(nb::borrow(key));
  }
}

nb::object MapColumns::to_matrix(nb::handle maps, DType dtype) const {
  return nb::module_::import_("weft._arrays")
      .attr("matrix_of")(maps, columns_, keys_.size(), to_python(dtype_name(dtype)));
}

nb::list MapColumns::to_maps(const Tensor& matrix) const {
  require(matrix.rank() == 2 && matrix.dim(1) == std::ssize(keys_), "a map has ", keys_.size(),
          " keys, but its values are ", matrix);
  const std::vector<double> values = to_floats(matrix);
  const double* value = values.data();
  nb::list maps;
  for (int64_t row = 0; row < matrix.dim(0); ++row) {
    const nb::dict map;
    for (const nb::object& key : keys_) map[key] = nb::float_(*value++);
    maps.append(map);
  }
  return maps;
}

}  // namespace weft::python
