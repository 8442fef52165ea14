#include "graph/format/stored_graph.h"

namespace weft {

Shape stored_shape(const Dims& dims) {
  Shape sizes;
  for (const Dim dim : dims) sizes.push_back(dim.known() ? dim.value() : kFreeSize);
  return sizes;
}

Dims dims_of_stored(const Shape& sizes) {
  Dims dims;
  for (const int64_t size : sizes) {
    require(size >= kFreeSize, "the shape ", sizes, " has a negative size");
    dims.push_back(size == kFreeSize ? Dim::unknown() : Dim(size));
  }
  return dims;
}

DType dtype_of_stored(int64_t number) {
  require(number > 0 && number < kDTypeCount, ErrorCode::kUnsupported, "unknown dtype number ", number);
  return static_cast<DType>(number);
}

void check_device_name(std::string_view device) {
  constexpr std::string_view kPrefix = "cuda:";
  constexpr size_t kMostDigits = 4;
  const bool numbered = device.starts_with(kPrefix) && device.size() > kPrefix.size() &&
                        device.size() <= kPrefix.size() + kMostDigits &&
                        device.find_first_not_of("0123456789", kPrefix.size()) == std::string_view::npos;
  if (device.empty() || device == "cpu" || device == "cuda" || numbered) return;
  fail("the device is ", quote(device), "; expected 'cpu', 'cuda' or 'cuda:N'");
}

void check_attribute_count(const OpDef& op, size_t count) {
  constexpr size_t kSpare = 64;
  require(count <= op.attrs.size() + kSpare, "it has ", count, " attributes; ", op.name, " takes ",
          op.attrs.size());
}

void check_storable(const Node& node) {
  if (node.op->internal) {
    fail(describe(node), " is private to the optimiser; save the graph as it was loaded");
  }
}

}  // namespace weft
