#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ops/core/tensor/dtype.h"
#include "ops/core/tensor/shape.h"
#include "ops/core/tensor/storage.h"

namespace weft {

class Allocator;

/// What flows along an edge of a graph. Nearly everything is a plain tensor.
enum class ValueKind : uint8_t {
  kTensor,
  kSequence,  ///< A list of tensors of one dtype.
  kNothing,   ///< An optional with no value. One that has a value is just that value.
};

/// A handle on strided elements, which it may or may not keep alive. Copying it copies no elements and never
/// allocates; as with std::span, a const handle can still be written through. A default Tensor is an absent
/// input.
class Tensor {
 public:
  Tensor() = default;
  /// A dense view of `data`.
  Tensor(DType dtype, const Shape& shape, const void* data, std::shared_ptr<const Storage> owner = nullptr);
  /// A strided view; `data` points at the element whose indices are all zero.
  Tensor(DType dtype, const Shape& shape, const Strides& strides, const void* data,
         std::shared_ptr<const Storage> owner = nullptr);

  /// Dense and uninitialised, from `allocator` or else from Allocator::current().
  static Tensor allocate(DType dtype, const Shape& shape, Allocator* allocator = nullptr);
  static Tensor zeros(DType dtype, const Shape& shape);
  /// A dense copy of `data`, which need not be aligned.
  static Tensor copy_of(DType dtype, const Shape& shape, const void* data);
  template <class T>
  static Tensor scalar(T value) {
    return copy_of(kDTypeOf<T>, {}, &value);
  }
  template <class T>
  static Tensor vector(const std::vector<T>& values) {
    return copy_of(kDTypeOf<T>, {static_cast<int64_t>(values.size())}, values.data());
  }
  /// The items should own their elements (see `owned` in ops/core/copy.h).
  static Tensor sequence(DType dtype, std::vector<Tensor> items);
  static Tensor nothing(DType dtype);

  bool defined() const { return dtype_ != DType::kUndefined; }
  ValueKind kind() const { return kind_; }
  DType dtype() const { return dtype_; }
  int rank() const { return shape_.size(); }
  const Shape& shape() const { return shape_; }
  const Strides& strides() const { return strides_; }
  /// The size and stride of an axis in [-rank, rank).
  int64_t dim(int axis) const { return shape_[axis < 0 ? axis + rank() : axis]; }
  int64_t stride(int axis) const { return strides_[axis < 0 ? axis + rank() : axis]; }
  /// The number of elements.
  int64_t size() const { return size_; }
  /// The bytes that a dense tensor of this shape takes.
  int64_t byte_size() const { return weft::byte_size(dtype_, size_); }
  bool dense() const { return dense_; }
  /// The distance between its rows, if the last axis is contiguous and the others make one axis of rows.
  std::optional<int64_t> row_stride() const;

  template <class T>
  T* data() const {
    return reinterpret_cast<T*>(data_);
  }
  std::byte* bytes() const { return data_; }
  const std::shared_ptr<const Storage>& owner() const { return owner_; }
  /// The tensors of a sequence.
  std::span<const Tensor> items() const;

  /// The same memory seen another way. `offset` counts elements. Nothing is checked.
  Tensor view(const Shape& shape, const Strides& strides, int64_t offset = 0) const;
  /// A dense tensor under another shape of as many elements.
  Tensor reshaped(const Shape& shape) const;
  /// Axis i of the result is axis order[i] of this tensor.
  Tensor permuted(const Shape& order) const;
  Tensor broadcast_to(const Shape& shape) const;

  /// Points the same layout at other memory.
  void rebind(void* data) { data_ = static_cast<std::byte*>(data); }
  void set_owner(std::shared_ptr<const Storage> owner) { owner_ = std::move(owner); }
  /// Call after packing a weight: if it lies in a mapped file, its pages leave memory.
  void release_pages() const;

 private:
  std::byte* data_ = nullptr;
  int64_t size_ = 0;
  DType dtype_ = DType::kUndefined;
  ValueKind kind_ = ValueKind::kTensor;
  bool dense_ = true;
  Shape shape_;
  Strides strides_;
  std::shared_ptr<const Storage> owner_;
};

/// As "float32[2, 3]".
void append_text(std::string& text, const Tensor& tensor);

}  // namespace weft
