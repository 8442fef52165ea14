#pragma once

#include <optional>
#include <string_view>

#include "graph/builder.h"

namespace weft {

/// A value of a graph under construction, on which arithmetic adds nodes:
///   (x - mean) * variance.apply("rsqrt")
/// It converts to its ValueId. A default Expr is an absent input.
class Expr {
 public:
  Expr() = default;
  Expr(GraphBuilder& builder, ValueId id) : builder_(&builder), id_(id) {}

  operator ValueId() const { return id_; }
  /// `if (value)` would test the id. Ask present() instead.
  explicit operator bool() const = delete;
  bool present() const { return id_ != kNoValue; }
  /// Marks an attribute as being this value: `{{"shape", sizes.fed()}}`.
  Fed fed() const;

  /// Fails if the value is absent, as does everything below.
  GraphBuilder& builder() const;
  const ValueType& type() const { return builder().type(id_); }
  DType dtype() const { return type().dtype; }
  /// These two throw NotYetKnown unless type().ranked. The importer reports that as unsupported.
  const Dims& shape() const { return type().shape(); }
  int rank() const { return type().rank(); }
  /// The elements, if they are a constant or follow from known shapes. Otherwise undefined.
  Tensor known() const;
  /// The number in a known real tensor of one element.
  std::optional<double> number() const;

  /// The op of this value alone, or of this value and `other`.
  Expr apply(std::string_view op, const Attributes& attrs = {}) const;
  Expr with(std::string_view op, Expr other, const Attributes& attrs = {}) const;
  /// A scalar constant of this value's dtype.
  Expr scalar(double value) const;

  /// Adds nothing if the dtype is already right.
  Expr cast(DType dtype) const;
  /// As float32 if it is a half type, whose squares and sums would overflow.
  Expr widened() const;
  /// As float32 if its elements are narrower than a byte, and so cannot be moved one by one.
  Expr unpacked() const;
  /// Each list is an Ints or a Fed. In a shape, 0 means 0.
  Expr reshape(const Attribute& shape) const;
  Expr broadcast_to(const Attribute& shape) const;
  Expr squeeze(const Attribute& axes) const;
  Expr unsqueeze(const Attribute& axes) const;
  Expr transpose(const Ints& perm) const;
  Expr slice(int64_t axis, const Attribute& start, const Attribute& end) const;
  Expr reversed(int64_t axis) const;

  /// The sizes of the axes [first, last), as an int64 vector. Negative axes count from the end.
  Expr sizes(int64_t first = 0, int64_t last = kMaxRank) const;
  /// The size of one axis, as an int64 vector of one element.
  Expr size(int64_t axis) const { return sizes(axis, axis == -1 ? kMaxRank : axis + 1); }

 private:
  GraphBuilder* builder_ = nullptr;
  ValueId id_ = kNoValue;
};

// A number takes the dtype of the other operand. Write it as a double: an int could be a ValueId.
#define WEFT_EXPR_OPERATOR(function, op)                                     \
  inline Expr function(Expr a, Expr b) { return a.with(op, b); }             \
  inline Expr function(Expr a, double b) { return a.with(op, a.scalar(b)); } \
  inline Expr function(double a, Expr b) { return b.scalar(a).with(op, b); } \
  Expr function(Expr a, int b) = delete;                                     \
  Expr function(int a, Expr b) = delete
WEFT_EXPR_OPERATOR(operator+, "add");
WEFT_EXPR_OPERATOR(operator-, "sub");
WEFT_EXPR_OPERATOR(operator*, "mul");
WEFT_EXPR_OPERATOR(operator/, "div");
#undef WEFT_EXPR_OPERATOR
inline Expr operator-(Expr a) { return a.apply("neg"); }

Expr where(Expr condition, Expr if_true, Expr if_false);
/// Joins tensors along an axis: `concat({x.size(0), n.ints({-1})})` computes a shape.
Expr concat(const std::vector<Expr>& parts, int64_t axis = 0);

}  // namespace weft
