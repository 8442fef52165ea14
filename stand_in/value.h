#pragma once

#include <memory>
#include <string>
#include <vector>

#include "stand_in/memory.h"
#include "stand_in/types.h"

namespace weft::ort {

/// OrtValue. Copies share their elements.
struct Value {
  static Value allocate(weft_dtype dtype, std::vector<int64_t> shape,
                        Allocator& allocator = host_allocator());
  /// Of a dense tensor in host memory.
  static Value copy_of(const weft_tensor& tensor);
  /// A sequence of its items, or a map of its keys and its values.
  static Value holding(Kind kind, std::vector<Value> parts);

  size_t byte_size() const;
  /// These two fail unless it is a tensor, and one of strings.
  const Type& tensor_type() const;
  std::vector<std::string>& texts() const;

  Type type;
  void* data = nullptr;
  MemoryInfo memory;
  std::shared_ptr<void> owner;  ///< Of the elements: for strings, a vector of them.
  std::vector<Value> parts;
};

}  // namespace weft::ort
