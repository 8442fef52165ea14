#include "graph/import/samediff/array.h"

#include <algorithm>
#include <array>

#include "base/checked.h"
#include "graph/io/bytes.h"
#include "ops/core/copy.h"

namespace weft::samediff {
namespace {

constexpr int64_t kUtf8 = 50;
constexpr uint64_t kSparseOrCompressed = 2U | 4U;
constexpr uint64_t kEmpty = 8;

struct Layout {
  Shape shape;
  Strides strides;
  uint64_t flags;
};

Layout read_layout(const Ints& info) {
  require(!info.empty() && info[0] >= 0 && std::ssize(info) == checked_add(checked_mul(info[0], 2), 4),
          "its shape description has ", info.size(), " numbers; expected twice its rank, plus 4");
  const auto sizes = info.begin() + 1;
  const auto strides = sizes + info[0];
  return {Shape(sizes, strides), Strides(strides, strides + info[0]),
          static_cast<uint64_t>(strides[info[0]])};
}

// Arrays are dense in some order of their axes: only then is each stored element read exactly once.
void check_strides(const Layout& layout) {
  PerAxis<std::pair<int64_t, int64_t>> axes;
  for (int axis = 0; axis < layout.shape.size(); ++axis) {
    if (layout.shape[axis] > 1) axes.push_back({layout.strides[axis], layout.shape[axis]});
  }
  for (int64_t step = 1; !axes.empty();) {
    const auto* next = std::min_element(axes.begin(), axes.end());
    require(next->first == step, "its strides ", layout.strides, " do not fit its shape ", layout.shape);
    step *= next->second;
    axes.erase(static_cast<int>(next - axes.begin()));
  }
}

void swap_bytes(const Tensor& tensor) {
  const int64_t width = element_size(tensor.dtype());
  for (int64_t i = 0; i < tensor.size(); ++i)
    std::reverse(tensor.bytes() + i * width, tensor.bytes() + (i + 1) * width);
}

}  // namespace

DType find_dtype(int64_t type) {
  using enum DType;
  constexpr auto kDTypes =
      std::to_array({kUndefined, kBool, kUndefined, kFloat16, kUndefined, kFloat32, kFloat64, kInt8, kInt16,
                     kInt32, kInt64, kUInt8, kUInt16, kUInt32, kUInt64, kUndefined, kUndefined, kBFloat16});
  return type >= 0 && type < std::ssize(kDTypes) ? kDTypes[type] : kUndefined;
}

DType dtype_of(int64_t type) {
  const DType dtype = find_dtype(type);
  require(dtype != DType::kUndefined, ErrorCode::kUnsupported, "its data type is number ", type,
          type >= kUtf8 ? " (text)" : "", "; expected bool, an integer or a float");
  return dtype;
}

Tensor decode_array(const Array& array, int64_t type_if_empty) {
  const Layout layout = read_layout(array.shape_info);
  require((layout.flags & kSparseOrCompressed) == 0, ErrorCode::kUnsupported,
          "it is sparse or compressed; expected a dense array");
  const int64_t count = element_count(layout.shape);
  if ((layout.flags & kEmpty) != 0 || count == 0) {
    require(layout.shape.empty() || count == 0, "it is marked as empty, but has the shape ", layout.shape);
    return Tensor::allocate(dtype_of(type_if_empty), layout.shape.empty() ? Shape{0} : layout.shape);
  }
  const DType dtype = dtype_of(array.type);
  require(std::ssize(array.bytes) == byte_size(dtype, count), "it has ", array.bytes.size(), " bytes, but ",
          dtype, layout.shape, " takes ", byte_size(dtype, count));
  check_strides(layout);
  const Tensor stored = Bytes(array.bytes.data(), std::ssize(array.bytes)).tensor(dtype, {count});
  if (array.big_endian) swap_bytes(stored);
  return is_dense(layout.shape, layout.strides) ? stored.reshaped(layout.shape)
                                                : clone(stored.view(layout.shape, layout.strides));
}

std::string_view decode_string(const Array& array) {
  // The text follows two offsets. An older layout puts the number of strings before those.
  constexpr size_t kWord = sizeof(int64_t);
  const size_t header = (array.bytes.find_first_not_of('\0') < kWord ? 3 : 2) * kWord;
  if (array.type != kUtf8 || array.bytes.size() < header) return {};
  const std::string_view text = array.bytes.substr(header);
  return text.substr(0, text.find('\0'));
}

}  // namespace weft::samediff
