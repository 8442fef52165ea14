// pad; tile, which is padding that wraps round; and triangle.
#include "ops/cuda/kernel_table.h"
#include "ops/cuda/launch.cuh"
#include "ops/index/pad_mode.h"

namespace weft::cuda {
namespace {

struct PaddedAxis {
  int64_t size;    // In the output.
  int64_t stride;  // In the input.
  int64_t kept;
  int64_t cropped = 0;
  int64_t before = 0;
};

template <class T>
struct Pad {
  WEFT_HOST_DEVICE void operator()(int64_t item) const {
    int64_t source = 0;
    int64_t rest = item;
    for (int index = axes.size() - 1; index >= 0; rest /= axes[index--].size) {
      const PaddedAxis& axis = axes[index];
      int64_t position = rest % axis.size - axis.before;
      if (position < 0 || position >= axis.kept) {
        if (mode == PadMode::kConstant) {
          y[item] = value != nullptr ? *value : T{};
          return;
        }
        position = source_position(mode, position, axis.kept);
      }
      source += (axis.cropped + position) * axis.stride;
    }
    y[item] = x[source];
  }

  PerAxis<PaddedAxis> axes;
  PadMode mode;
  const T* x;
  const T* value;
  T* y;
};

PerAxis<PaddedAxis> axes_of(const KernelContext& c) {
  PerAxis<PaddedAxis> axes;
  for (int axis = 0; axis < c.input().rank(); ++axis)
    axes.push_back({c.output().dim(axis), c.input().stride(axis), c.input().dim(axis)});
  return axes;
}

template <class T>
void pad_as(KernelContext& c, const PerAxis<PaddedAxis>& axes, PadMode mode) {
  launch(queue_of(c), c.output().size(),
         Pad<T>{axes, mode, c.input().data<T>(), c.optional_data<T>(1), c.output().data<T>()});
}

void pad(KernelContext& c) {
  PerAxis<PaddedAxis> axes = axes_of(c);
  const auto pads = c.attrs().get_ints("pads");
  for (size_t i = 0, count = pads.size() / 2; i < count; ++i) {
    PaddedAxis& axis = axes[c.attrs().has("axes") ? normalize_axis(c.attrs().get_ints("axes")[i], axes.size())
                                                  : static_cast<int>(i)];
    axis.kept = std::max<int64_t>(
        checked_add(axis.kept + std::min<int64_t>(pads[i], 0), std::min<int64_t>(pads[count + i], 0)), 0);
    axis.cropped = axis.kept > 0 && pads[i] < 0 ? -pads[i] : 0;
    axis.before = std::clamp<int64_t>(pads[i], 0, axis.size);
  }
  const PadMode mode = parse_pad_mode(c.attrs().get_string("mode"));
  BUILD_SINGLE_SELECTOR(storage_dtype(c.dtype()), pad_as, (c, axes, mode), WEFT_STORAGE_TYPES);
}

void tile(KernelContext& c) {
  BUILD_SINGLE_SELECTOR(storage_dtype(c.dtype()), pad_as, (c, axes_of(c), PadMode::kWrap),
                        WEFT_STORAGE_TYPES);
}

template <class T>
struct Triangle {
  WEFT_HOST_DEVICE void operator()(int64_t item) const {
    const int64_t above = item % columns - item / columns % rows;
    y[item] = (upper ? above >= diagonal : above <= diagonal) ? x[item] : T{};
  }

  const T* x;
  T* y;
  int64_t rows;
  int64_t columns;
  int64_t diagonal;
  bool upper;
};

template <class T>
void triangle(KernelContext& c) {
  const Tensor& x = c.input();
  launch(queue_of(c), x.size(),
         Triangle<T>{x.data<T>(), c.output().data<T>(), x.dim(-2), x.dim(-1), c.attrs().get_int("diagonal"),
                     c.attrs().get_bool("upper")});
}

BUILD_SINGLE_TEMPLATE(template void pad_as, (KernelContext&, const PerAxis<PaddedAxis>&, PadMode),
                      WEFT_STORAGE_TYPES);
BUILD_SINGLE_TEMPLATE(template void triangle, (KernelContext&), WEFT_STORAGE_TYPES);

}  // namespace

WEFT_CUDA_KERNELS(pad) {
  table.add("pad", pad, kMovableTypes);
  table.add("tile", tile, kMovableTypes);
  table.add("triangle", [](KernelContext& c) {
    BUILD_SINGLE_SELECTOR(storage_dtype(c.dtype()), triangle, (c), WEFT_STORAGE_TYPES);
  });
}

}  // namespace weft::cuda
