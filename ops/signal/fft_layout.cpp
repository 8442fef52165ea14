#include "ops/signal/fft_layout.h"

#include <cmath>

namespace weft {
namespace {

// The one-dimensional ops have `axis` and an int `n`; the others have `axes` and a list `n`.
Shape given_lengths(const Attributes& attrs) {
  if (!attrs.has("n")) return {};
  return attrs.has("axis") ? Shape{attrs.get_int("n")} : Shape(attrs.get_ints("n"));
}

Shape transformed_axes(const Attributes& attrs, int rank) {
  if (attrs.has("axis")) return {normalize_axis(attrs.get_int("axis"), rank)};
  Shape axes;
  const int lengths = given_lengths(attrs).size();
  if (attrs.has("axes")) {
    axis_flags(attrs.get_ints("axes"), rank);  // Refuses a repeated axis.
    for (const int64_t axis : attrs.get_ints("axes")) axes.push_back(normalize_axis(axis, rank));
  } else {
    for (int axis = attrs.has("n") && lengths < rank ? rank - lengths : 0; axis < rank; ++axis)
      axes.push_back(axis);
  }
  require(!axes.empty(), "there is no axis to transform");
  require(!attrs.has("n") || lengths == axes.size(), "attribute 'n' has ", lengths, " lengths; expected ",
          axes.size(), ", one for each axis");
  return axes;
}

// Only the last axis of a real transform is halved.
FftKind kind_at(FftKind kind, int position, int count) {
  if (position == count - 1) return kind;
  return is_inverse(kind) ? FftKind::kInverse : FftKind::kForward;
}

Dim transform_length(FftKind kind, const Shape& given, int position, Dim size) {
  if (!given.empty()) return given[position];
  return kind == FftKind::kRealInverse ? (size - 1) * 2 : size;
}

double scale_of(FftKind kind, std::string_view norm, int64_t n) {
  if (norm == "ortho") return 1 / std::sqrt(static_cast<double>(n));
  return is_inverse(kind) == (norm == "backward") ? 1 / static_cast<double>(n) : 1;
}

}  // namespace

Dims fft_shape(FftKind kind, const ShapeContext& c) {
  Dims dims = c.shape();
  const Shape axes = transformed_axes(c.attrs(), dims.size());
  for (int i = 0; i < axes.size(); ++i) {
    const FftKind here = kind_at(kind, i, axes.size());
    const Dim n = transform_length(here, given_lengths(c.attrs()), i, dims[axes[i]]);
    require(!n.known() || n.value() > 0, "the transform along axis ", axes[i], " of ", c.shape(),
            " has the length n = ", n, "; expected at least 1");
    dims[axes[i]] = here == FftKind::kRealForward ? n / 2 + 1 : n;
  }
  return dims;
}

PerAxis<FftPass> fft_passes(FftKind kind, const KernelContext& c) {
  const Shape axes = transformed_axes(c.attrs(), c.input().rank());
  PerAxis<FftPass> passes;
  for (int i = 0; i < axes.size(); ++i) {
    FftPass pass{.kind = kind_at(kind, i, axes.size()), .axis = static_cast<int>(axes[i])};
    pass.n = transform_length(pass.kind, given_lengths(c.attrs()), i, c.input().dim(pass.axis)).value();
    pass.scale = scale_of(kind, c.attrs().get_string("norm"), pass.n);
    // The real pass is the one next to the real data: the first going forward, and the last coming back.
    passes.insert(kind == FftKind::kRealInverse ? i : 0, pass);
  }
  return passes;
}

FftCalls fft_calls(const FftPass& pass, DType dtype, const Shape& shape) {
  const int64_t outer = element_count(shape.slice(0, pass.axis));
  const int64_t inner = element_count(shape.slice(pass.axis + 1, shape.size()));
  const int64_t input_slab = pass.input_length() * inner;
  const int64_t output_slab = pass.output_length() * inner;
  // A layout has one batch axis. It takes the longer of the two, and calls are repeated along the other.
  if (outer >= inner) {
    return {
        {pass.kind, real_dtype(dtype), pass.n, outer, inner, input_slab, inner, output_slab}, inner, 1, 1};
  }
  return {{pass.kind, real_dtype(dtype), pass.n, inner, inner, 1, inner, 1}, outer, input_slab, output_slab};
}

}  // namespace weft
