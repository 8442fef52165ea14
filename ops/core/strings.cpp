#include "ops/core/strings.h"

#include <algorithm>
#include <string>
#include <unordered_set>

#include "base/error.h"
#include "ops/core/copy.h"
#include "os/fork.h"

namespace weft {

Tensor from_strings(const Shape& shape, std::span<const std::string_view> texts) {
  struct Interned {
    Mutex mutex;
    std::unordered_set<std::string> texts;
  };
  Interned& interned = made_once([] { return Interned(); });
  require(element_count(shape) == std::ssize(texts), texts.size(), " strings do not fill the shape ", shape);
  Tensor tensor = Tensor::allocate(DType::kString, shape);
  const Mutex::Lock lock(interned.mutex);
  std::ranges::transform(texts, tensor.data<String>(), [&](std::string_view text) {
    if (text.find('\0') != std::string_view::npos)
      fail(ErrorCode::kUnsupported, "the string ", quote(text), " holds a null character; expected text");
    return interned.texts.emplace(text).first->c_str();
  });
  return tensor;
}

std::vector<std::string_view> to_strings(const Tensor& tensor) {
  const Tensor dense = densified(tensor);
  std::vector<std::string_view> texts(dense.size());
  std::transform(dense.data<String>(), dense.data<String>() + dense.size(), texts.begin(), text_of);
  return texts;
}

}  // namespace weft
