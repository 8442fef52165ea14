#include "runtime/overlap.h"

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "runtime/plan/extent.h"

namespace weft {
namespace {

int64_t address_of(const Tensor& tensor) { return reinterpret_cast<intptr_t>(tensor.bytes()); }

/// The bytes that it covers if addresses are taken modulo `period`, so that some of its axes vanish.
Extent extent_within(const Tensor& tensor, int64_t period) {
  Strides strides = tensor.strides();
  for (int64_t& stride : strides) stride = stride * element_size(tensor.dtype()) % period == 0 ? 0 : stride;
  return extent_of(tensor.view(tensor.shape(), strides), address_of(tensor));
}

bool are_interleaved(const Tensor& a, const Tensor& b, int64_t period) {
  const Extent first = extent_within(a, period);
  const Extent second = extent_within(b, period);
  const int64_t distance = ((second.begin - first.begin) % period + period) % period;
  return distance >= first.end - first.begin && distance + (second.end - second.begin) <= period;
}

void list_elements(const Tensor& tensor, std::vector<Extent>& elements) {
  const int64_t size = element_size(tensor.dtype());
  for (int64_t index = 0; index < tensor.size(); ++index) {
    int64_t address = address_of(tensor);
    int64_t rest = index;
    for (int axis = tensor.rank() - 1; axis >= 0; rest /= tensor.dim(axis--))
      address += rest % tensor.dim(axis) * tensor.stride(axis) * size;
    elements.push_back({address, address + size});
  }
}

bool any_overlap(std::vector<Extent> elements) {
  std::sort(elements.begin(), elements.end(), [](Extent a, Extent b) { return a.begin < b.begin; });
  const auto meet = [](Extent a, Extent b) { return a.overlaps(b); };
  return std::adjacent_find(elements.begin(), elements.end(), meet) != elements.end();
}

}  // namespace

bool may_overlap(const Tensor& a, const Tensor& b) {
  return a.size() > 0 && b.size() > 0 && extent_of(a, address_of(a)).overlaps(extent_of(b, address_of(b)));
}

bool overlap(const Tensor& a, const Tensor& b) {
  if (!may_overlap(a, b)) return false;
  if ((a.dense() && b.dense()) || element_size(a.dtype()) == 0 || element_size(b.dtype()) == 0) return true;
  for (const int64_t stride : a.strides()) {
    if (stride != 0 && are_interleaved(a, b, std::abs(stride) * element_size(a.dtype()))) return false;
  }
  std::vector<Extent> elements;
  list_elements(a, elements);
  list_elements(b, elements);
  return any_overlap(std::move(elements));
}

bool overlaps_itself(const Tensor& tensor) {
  if (tensor.dense() || tensor.size() == 0) return false;
  // Nearly always, each axis steps over all that the tighter ones reach.
  bool nested = true;
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    const int64_t step = std::abs(tensor.stride(axis));
    int64_t reach = 0;
    for (int other = 0; other < tensor.rank(); ++other) {
      const int64_t stride = std::abs(tensor.stride(other));
      if (other != axis && stride <= step) reach += stride * (tensor.dim(other) - 1);
    }
    nested = nested && (tensor.dim(axis) == 1 || step > reach);
  }
  if (nested) return false;
  const Extent extent = extent_of(tensor, 0);
  if (extent.end - extent.begin < tensor.byte_size()) return true;
  std::vector<Extent> elements;
  list_elements(tensor, elements);
  return any_overlap(std::move(elements));
}

}  // namespace weft
