#include "ops/core/tensor/tensor.h"

#include <cstring>

#include "base/error.h"
#include "ops/core/tensor/allocator.h"

namespace weft {
namespace {

struct SequenceStorage final : Storage {
  std::vector<Tensor> items;
};

std::byte* as_bytes(const void* data) { return static_cast<std::byte*>(const_cast<void*>(data)); }

}  // namespace

Tensor::Tensor(DType dtype, const Shape& shape, const void* data, std::shared_ptr<const Storage> owner)
    : data_(as_bytes(data)),
      size_(element_count(shape)),
      dtype_(dtype),
      shape_(shape),
      strides_(dense_strides(shape)),
      owner_(std::move(owner)) {}

Tensor::Tensor(DType dtype, const Shape& shape, const Strides& strides, const void* data,
               std::shared_ptr<const Storage> owner)
    : data_(as_bytes(data)),
      size_(element_count(shape)),
      dtype_(dtype),
      dense_(is_dense(shape, strides)),
      shape_(shape),
      strides_(dense_ ? dense_strides(shape) : strides),
      owner_(std::move(owner)) {
  require(dense_ || element_size(dtype) > 0, "a tensor of ", dtype, " must be dense, not strided");
}

Tensor Tensor::allocate(DType dtype, const Shape& shape, Allocator* allocator) {
  Tensor tensor(dtype, shape, nullptr);
  auto buffer = (allocator != nullptr ? *allocator : Allocator::current()).allocate(tensor.byte_size());
  tensor.data_ = buffer->data();
  tensor.owner_ = std::move(buffer);
  return tensor;
}

Tensor Tensor::zeros(DType dtype, const Shape& shape) {
  Tensor tensor = allocate(dtype, shape);
  std::memset(tensor.data_, 0, tensor.byte_size());
  return tensor;
}

Tensor Tensor::copy_of(DType dtype, const Shape& shape, const void* data) {
  Tensor tensor = allocate(dtype, shape);
  if (tensor.size_ > 0) std::memcpy(tensor.data_, data, tensor.byte_size());
  return tensor;
}

Tensor Tensor::sequence(DType dtype, std::vector<Tensor> items) {
  auto storage = std::make_shared<SequenceStorage>();
  storage->items = std::move(items);
  Tensor tensor = nothing(dtype);
  tensor.kind_ = ValueKind::kSequence;
  tensor.owner_ = std::move(storage);
  return tensor;
}

Tensor Tensor::nothing(DType dtype) {
  Tensor tensor;
  tensor.dtype_ = dtype;
  tensor.kind_ = ValueKind::kNothing;
  return tensor;
}

std::span<const Tensor> Tensor::items() const {
  require(kind_ == ValueKind::kSequence, "expected a sequence, got ", *this);
  return static_cast<const SequenceStorage&>(*owner_).items;
}

std::optional<int64_t> Tensor::row_stride() const {
  if (dense_) return rank() > 0 ? dim(-1) : 1;
  if (dim(-1) > 1 && stride(-1) != 1) return std::nullopt;
  int64_t distance = dim(-1);
  int64_t rows = 1;
  for (int axis = rank() - 2; axis >= 0; --axis) {
    if (shape_[axis] == 1) continue;
    if (rows == 1) distance = strides_[axis];
    if (strides_[axis] != distance * rows) return std::nullopt;
    rows *= shape_[axis];
  }
  return distance;
}

Tensor Tensor::view(const Shape& shape, const Strides& strides, int64_t offset) const {
  return {dtype_, shape, strides, offset == 0 ? data_ : data_ + offset * element_size(dtype_), owner_};
}

Tensor Tensor::reshaped(const Shape& shape) const {
  require(dense_ && element_count(shape) == size_, ErrorCode::kInternal, "cannot view ", *this, " as ",
          shape);
  return {dtype_, shape, data_, owner_};
}

Tensor Tensor::permuted(const Shape& order) const {
  Shape shape;
  Strides strides;
  for (const int64_t axis : order) {
    shape.push_back(shape_[axis]);
    strides.push_back(strides_[axis]);
  }
  return view(shape, strides);
}

Tensor Tensor::broadcast_to(const Shape& shape) const {
  return view(shape, broadcast_strides(shape_, strides_, shape));
}

void Tensor::release_pages() const {
  if (owner_ && dense_) owner_->release_pages(data_, byte_size());
}

void append_text(std::string& text, const Tensor& tensor) {
  switch (tensor.kind()) {
    case ValueKind::kTensor:
      text += tensor.defined() ? str(tensor.dtype(), tensor.shape()) : "no tensor";
      break;
    case ValueKind::kSequence:
      text += str("a sequence of ", tensor.items().size(), ' ', tensor.dtype());
      break;
    case ValueKind::kNothing: text += "an empty optional"; break;
  }
}

}  // namespace weft
