#include "ops/core/tensor/type_lists.h"
#include "ops/cuda/copy.h"
#include "ops/cuda/map.cuh"

namespace weft::cuda {
namespace {

// Below this a kernel starts sooner than a copy engine, in a CUDA Graph above all.
constexpr int64_t kFewestBytesForMemcpy = 1 << 20;
// With a shorter side, most of a tile would be empty.
constexpr int64_t kShortestTiledSide = 12;

struct Same {
  template <class T>
  WEFT_HOST_DEVICE T operator()(T x) const {
    return x;
  }
};

// Goes through shared memory a tile at a time, so that a warp reads neighbours and also writes neighbours.
template <class T>
struct Transpose {
  static constexpr int kSide = sizeof(T) <= 4 ? 64 : 32;
  static constexpr int kLinesAtOnce = kBlockThreads / kSide;
  static constexpr int kPerThread = kSide / kLinesAtOnce;

  struct Shared {
    T tile[kSide][kSide + 1];  // The odd length spreads a column over all banks.
  };

  WEFT_HOST_DEVICE void operator()(const Block& block, Shared& shared, int64_t task) const {
    const int64_t write_start = task % write_tiles * kSide;
    const int64_t read_start = task / write_tiles % read_tiles * kSide;
    const PerOperand at = outer.locate(task / write_tiles / read_tiles);
    const auto offset = [&](int operand, int along_write, int along_read) {
      return at[operand] + (write_start + along_write) * written.strides[operand] +
             (read_start + along_read) * read.strides[operand];
    };
    const int writes = static_cast<int>(std::min<int64_t>(written.size - write_start, int64_t{kSide}));
    const int reads = static_cast<int>(std::min<int64_t>(read.size - read_start, int64_t{kSide}));
    block.each([&](int thread) {
      const int lane = thread % kSide;
      const int line = thread / kSide;
      const T* source = from + offset(1, line, lane);
      T held[kPerThread] = {};  // All loads are under way before the first is needed.
      WEFT_UNROLLED
      for (int i = 0; i < kPerThread; ++i) {
        if (lane < reads && line + i * kLinesAtOnce < writes)
          held[i] = source[i * kLinesAtOnce * written.strides[1]];
      }
      WEFT_UNROLLED
      for (int i = 0; i < kPerThread; ++i) shared.tile[line + i * kLinesAtOnce][lane] = held[i];
    });
    block.each([&](int thread) {
      const int lane = thread % kSide;
      const int line = thread / kSide;
      T* target = to + offset(0, lane, line);
      WEFT_UNROLLED
      for (int i = 0; i < kPerThread; ++i) {
        if (lane < writes && line + i * kLinesAtOnce < reads)
          target[i * kLinesAtOnce * read.strides[0]] = shared.tile[lane][line + i * kLinesAtOnce];
      }
    });
  }

  StridedLayout outer;
  StridedAxis written;  // The axis along which the output's elements are closest.
  StridedAxis read;     // The same for the input.
  int64_t write_tiles;
  int64_t read_tiles;
  const T* from;
  T* to;
};

// The axis along which the input is contiguous, if that is worth tiling against the last one; else -1.
int axis_to_tile(const StridedLayout& layout) {
  const StridedAxis& last = layout.axes[layout.rank - 1];
  if (std::abs(last.strides[1]) <= 1 || last.size < kShortestTiledSide) return -1;
  for (int axis = 0; axis + 1 < layout.rank; ++axis) {
    if (std::abs(layout.axes[axis].strides[1]) == 1 && layout.axes[axis].size >= kShortestTiledSide)
      return axis;
  }
  return -1;
}

template <class T>
void copy_as(const Queue& queue, StridedLayout layout, const Tensor& from, const Tensor& to) {
  const int axis = axis_to_tile(layout);
  if (axis < 0) return map<T, T>(queue, Same(), to, from);
  const StridedAxis written = layout.extract(layout.rank - 1);
  const StridedAxis read = layout.extract(axis);
  const int64_t write_tiles = ceil_div(written.size, Transpose<T>::kSide);
  const int64_t read_tiles = ceil_div(read.size, Transpose<T>::kSide);
  launch_blocks(queue, layout.size() * write_tiles * read_tiles, kBlockThreads,
                Transpose<T>{layout, written, read, write_tiles, read_tiles, from.data<T>(), to.data<T>()});
}

BUILD_SINGLE_TEMPLATE(template void copy_as, (const Queue&, StridedLayout, const Tensor&, const Tensor&),
                      WEFT_STORAGE_TYPES);

}  // namespace

void copy(const Queue& queue, const Tensor& from, const Tensor& to) {
  if (to.size() == 0) return;
  const StridedLayout layout = simplify_layout(std::array{&to, &from});
  const bool one_run = layout.rank == 1 && layout.axes[0].strides[0] == 1 && layout.axes[0].strides[1] == 1 &&
                       layout.starts[0] == 0;
  if (kSubByteTypes.contains(to.dtype()) || (one_run && to.byte_size() >= kFewestBytesForMemcpy)) {
    return submit(queue,
                  {to.bytes(), from.bytes(), static_cast<size_t>(to.byte_size()), cudaMemcpyDeviceToDevice});
  }
  BUILD_SINGLE_SELECTOR(storage_dtype(to.dtype()), copy_as, (queue, layout, from, to), WEFT_STORAGE_TYPES);
}

}  // namespace weft::cuda
