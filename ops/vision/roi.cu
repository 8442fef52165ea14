#include "ops/cuda/indices.cuh"
#include "ops/cuda/kernel_table.h"
#include "ops/cuda/launch.cuh"
#include "ops/vision/roi.h"

namespace weft::cuda {
namespace {

enum Problem : uint8_t { kNoSuchImage, kFarCorner, kTooManySamples };

std::string bad_region(const Fault& fault) {
  if (fault.axis == kNoSuchImage)
    return str("images[", fault.entry, "] is ", fault.value, ", but the batch has ", fault.size);
  if (fault.axis == kFarCorner)
    return str("boxes[", fault.entry, ", ", fault.value, "] scales to no position in an image");
  return str("box ", fault.entry, " needs too many samples along one side; the limit is ", roi::kMostSamples);
}

template <class T>
void pool_regions(KernelContext& c) {
  const roi::Boxes<T> boxes(c);
  const Indices images(c.input(2));
  const Faults faults(c, bad_region);
  const bool aligns = c.attrs().has("mode");
  const bool maximum = aligns && c.attrs().get_string("mode") == "max";
  const Shape from = c.input().shape();
  const Shape to = c.output().shape();
  const T* x = c.input().data<T>();
  T* y = c.output().data<T>();
  launch(queue_of(c), c.output().size(), [=] WEFT_DEVICE(int64_t item) {
    const int64_t column = item % to[3];
    const int64_t row = item / to[3] % to[2];
    const int64_t channel = item / to[3] / to[2] % to[1];
    const int64_t box = item / to[3] / to[2] / to[1];
    if (images[box] < 0 || images[box] >= from[0])
      return faults.report(box, images[box], kNoSuchImage, from[0]);
    for (int i = 0; i < 4; ++i) {
      if (!boxes.is_position(box, i)) return faults.report(box, i, kFarCorner);
    }
    const T* plane = x + (images[box] * from[1] + channel) * from[2] * from[3];
    if (!aligns) {
      y[item] = boxes.whole_pixels(box, row, column).largest(plane);
      return;
    }
    const roi::Side<T> down = boxes.side(box, 0);
    const roi::Side<T> across = boxes.side(box, 1);
    if (!down.fits() || !across.fits()) return faults.report(box, 0, kTooManySamples);
    roi::Bin<T> bin(maximum);
    for (int64_t i = 0; i < down.per_bin; ++i) {
      for (int64_t j = 0; j < across.per_bin; ++j)
        bin.add(plane, from[3], down.sample(row, i), across.sample(column, j));
    }
    y[item] = bin.result(down.per_bin * across.per_bin);
  });
}

}  // namespace

WEFT_CUDA_KERNELS(roi) {
  for (const char* op : {"roiAlign", "roiPool"}) table.add(op, WEFT_CUDA_REAL(pool_regions));
}

}  // namespace weft::cuda
