#include <algorithm>

#include "ops/core/loops/strided.h"
#include "ops/core/op.h"
#include "ops/index/blocks.h"
#include "ops/index/indices.h"

namespace weft {
namespace {

enum CacheInput : uint8_t { kPast, kUpdate, kStarts };
constexpr int kTokenAxis = 2;

Dims cache_shape(ShapeContext& c) {
  Dims dims = c.shape_of_rank(kUpdate, 4);
  dims[kTokenAxis] = c.shape_of_rank(kPast, 4)[kTokenAxis];
  dims = unify(c.shape_of_rank(kPast, 4), dims, "the shape of the past");
  unify(c.shape_of_rank(kStarts, 1), {dims[0]}, "the shape of the starts");
  dims[kTokenAxis] = larger_dim(dims[kTokenAxis], symbolic_int(c, "length"));
  return dims;
}

/// So many tokens of every head of one row.
Tensor tokens_of(const Tensor& x, int64_t row, int64_t first, int64_t count) {
  return x.view({x.dim(1), count, x.dim(3)}, x.strides().slice(1, 4),
                row * x.stride(0) + first * x.stride(kTokenAxis));
}

void update_cache(KernelContext& c) {
  const Tensor& past = c.input(kPast);
  const Tensor& y = c.output();
  const int64_t added = c.input(kUpdate).dim(kTokenAxis);
  const int64_t length = c.attrs().get_int("length");
  const int64_t latest = std::min(past.dim(kTokenAxis), std::max<int64_t>(length, 0) - added);
  const Tensor& starts = c.input(kStarts);
  const auto start_of = [&](int64_t row) { return starts.data<int64_t>()[row * starts.stride(0)]; };
  for (int64_t row = 0; row < y.dim(0); ++row) {
    require(start_of(row) >= 0 && start_of(row) <= latest, "row ", row, " adds ", added, " tokens after ",
            start_of(row), ", but the past holds ", past.dim(kTokenAxis), " and the total length is ",
            length);
  }
  const bool in_place = y.bytes() == past.bytes();
  for (int64_t row = 0; row < y.dim(0); ++row) {
    const int64_t start = start_of(row);
    if (start > 0 && !in_place)
      copy_elements(tokens_of(past, row, 0, start), tokens_of(y, row, 0, start), c.workers());
    if (added > 0)
      copy_elements(tokens_of(c.input(kUpdate), row, 0, added), tokens_of(y, row, start, added), c.workers());
    const int64_t end = in_place ? length : y.dim(kTokenAxis);
    const Tensor rest = tokens_of(y, row, start + added, end - start - added);
    const int64_t bytes = element_size(y.dtype());
    for (int64_t head = 0; head < rest.dim(0); ++head)
      fill_elements(rest.bytes() + head * rest.stride(0) * bytes, rest.dim(1) * rest.dim(2), nullptr, bytes);
  }
}

}  // namespace

WEFT_DECLARE_OP(updateCache) {
  op.doc(
        "A KV cache [batch, heads, tokens, size] after one step. Row b has the first starts[b] tokens of "
        "`past`, then those of `update`, which must end within `length`, and then zeros up to `length`. It "
        "holds as many tokens as `past`, or `length` if that is more.")
      .types(kT, kMovableTypes)
      .input("past", kT)
      .input("update", kT)
      .input("starts", DType::kInt64)
      .output("present", kT)
      .required_attr("length", AttrType::kInt)
      .grows({[](const Attributes&) -> int64_t { return kTokenAxis; }, /*overwrites=*/true})
      .shape(cache_shape)
      .cpu(update_cache);
}

}  // namespace weft
