#include "tools/cli/reports/elements.h"

#include <algorithm>
#include <cmath>

#include "ops/core/copy.h"
#include "ops/core/evaluate.h"
#include "ops/core/strings.h"
#include "ops/core/tensor/type_lists.h"
#include "tools/cli/console.h"

namespace weft::cli {
namespace {

constexpr int64_t kChunkElements = 4096;
constexpr int64_t kPreviewHead = 6;
constexpr int64_t kPreviewTail = 2;
constexpr int kPreviewDigits = 6;

template <class T>
void widen(const Tensor& tensor, int64_t first, std::vector<Complex128>& numbers) {
  const T* element = tensor.data<T>() + first;
  for (Complex128& number : numbers) {
    if constexpr (kIsComplex<T>) {
      number = {element->re, element->im};
    } else {
      number = static_cast<double>(*element);
    }
    ++element;
  }
}

template <class T>
std::string number_text(const Tensor& tensor, int64_t position, int digits) {
  const T element = tensor.data<T>()[position];
  const auto real_text = [&](double real) { return std::isnan(real) ? "nan" : rounded(real, digits); };
  if constexpr (kIsComplex<T>) {
    return str(real_text(element.re), std::signbit(element.im) ? '-' : '+', real_text(std::abs(element.im)),
               'j');
  } else if constexpr (std::is_same_v<T, bool>) {
    return element ? "true" : "false";
  } else if constexpr (std::is_integral_v<T>) {
    return str(element);
  } else {
    return real_text(element);
  }
}

std::string preview_of(int64_t count, FunctionRef<std::string(int64_t)> text_at) {
  std::vector<std::string> parts;
  for (int64_t position = 0; position < count; ++position) {
    if (position == kPreviewHead && count > kPreviewHead + kPreviewTail + 2) {
      parts.emplace_back("...");
      position = count - kPreviewTail;
    }
    parts.push_back(text_at(position));
  }
  return str('[', joined(parts), ']');
}

}  // namespace

bool is_inexact(DType dtype) {
  return (kFloatTypes | kComplexTypes | kFloat8Types | TypeSet{DType::kFloat4E2M1}).contains(dtype);
}

Tensor readable(const Tensor& tensor) {
  return (kAllTypes | kStringType).contains(tensor.dtype())
             ? densified(tensor)
             : evaluate("cast", {tensor}, {{"dtype", DType::kFloat32}});
}

std::vector<Complex128> elements_from(const Tensor& tensor, int64_t first) {
  std::vector<Complex128> numbers(std::min(kChunkElements, tensor.size() - first));
  BUILD_SINGLE_SELECTOR(tensor.dtype(), widen, (tensor, first, numbers), WEFT_ALL_TYPES);
  return numbers;
}

std::string element_text(const Tensor& tensor, int64_t position, int digits) {
  if (tensor.dtype() == DType::kString) return quote(text_of(tensor.data<String>()[position]));
  BUILD_SINGLE_SELECTOR(tensor.dtype(), return number_text, (tensor, position, digits), WEFT_ALL_TYPES);
}

std::string index_text(const Shape& shape, int64_t position) {
  Shape index = shape;
  for (int axis = shape.size(); axis-- > 0; position /= shape[axis]) index[axis] = position % shape[axis];
  return str(index);
}

std::string preview(const Tensor& value) {
  if (value.kind() == ValueKind::kNothing) return "";
  if (value.kind() == ValueKind::kSequence) {
    return preview_of(std::ssize(value.items()), [&](int64_t item) { return str(value.items()[item]); });
  }
  const Tensor tensor = readable(value);
  const auto text_at = [&](int64_t position) { return element_text(tensor, position, kPreviewDigits); };
  return tensor.rank() == 0 ? text_at(0) : preview_of(tensor.size(), text_at);
}

}  // namespace weft::cli
