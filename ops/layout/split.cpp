#include <algorithm>

#include "ops/core/op.h"

namespace weft {
namespace {

std::vector<Dim> part_sizes(const ShapeContext& c, Dim total) {
  const int parts = c.output_count();
  if (!c.attrs().has("sizes")) {
    std::vector<Dim> sizes(parts, Dim::unknown());
    if (!total.known()) return sizes;
    const int64_t each = ceil_div(total.value(), parts);
    for (int part = 0; part < parts; ++part)
      sizes[part] = std::clamp<int64_t>(total.value() - part * each, 0, each);
    return sizes;
  }
  std::vector<Dim> sizes = c.symbolic_ints("sizes");
  require(static_cast<int>(sizes.size()) == parts, "'sizes' has ", sizes.size(), " entries for ", parts,
          " outputs");
  Dim sum = 0;
  for (const Dim size : sizes) sum = sum + size;
  unify(sum, total, "the sum of 'sizes'");
  return sizes;
}

void split_shapes(ShapeContext& c) {
  const int axis = c.axis();
  Dims dims = c.shape();
  const std::vector<Dim> sizes = part_sizes(c, dims[axis]);
  for (int part = 0; part < c.output_count(); ++part) {
    dims[axis] = sizes[part];
    c.set_shape(part, dims);
  }
}

std::optional<View> part_view(const ViewRequest& request) {
  const int axis = normalize_axis(request.attrs.get_int("axis"), request.input_shape.size());
  int64_t first = 0;
  if (request.attrs.has("sizes")) {
    for (const int64_t size : request.attrs.get_ints("sizes").first(request.output_index)) first += size;
  } else {
    first = request.output_index * ceil_div(request.input_shape[axis], request.output_count);
  }
  return View{request.input_strides, first * request.input_strides[axis]};
}

}  // namespace

WEFT_DECLARE_OP(split) {
  op.doc(
        "Cuts its input along `axis` into parts of the given `sizes`. By default the parts are equal, "
        "except that the last may be smaller.")
      .types(kT, kMovableTypes | kStringType)
      .input("x", kT)
      .variadic_output("parts", kT)
      .attr("axis", 0)
      .optional_attr("sizes", AttrType::kInts)
      .shape(split_shapes)
      .along({"axis"})
      .view(part_view);
}

}  // namespace weft
