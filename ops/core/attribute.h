#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "ops/core/tensor/dtype.h"
#include "ops/core/tensor/shape.h"

namespace weft {

class PointwiseProgram;
class Tensor;

using Ints = std::vector<int64_t>;
using Floats = std::vector<double>;

enum class AttrType : uint8_t {
  kBool,
  kInt,
  kFloat,
  kString,
  kInts,
  kFloats,
  kDType,
  kNumber,  ///< Declarations only: an int, a float, or a complex [real, imaginary], each kept as it is given.
  kFed,     ///< Values only: see Fed.
  kProgram,  ///< A PointwiseProgram. Only passes make one.
};

/// "int", "list of floats", ...
std::string_view attr_type_name(AttrType type);

/// Marks an attribute whose content is a value of the graph, such as a computed shape. Any numeric attribute
/// may be fed. It becomes a plain one as soon as the value is known, at the latest when a run is planned, so
/// kernels never see it. Reading it earlier throws NotYetKnown.
struct Fed {
  int32_t value;
};

/// A node's parameter.
class Attribute {
 public:
  template <class Integer>
    requires std::is_integral_v<Integer>
  Attribute(Integer value)
      : type_(std::is_same_v<Integer, bool> ? AttrType::kBool : AttrType::kInt),
        int_(static_cast<int64_t>(value)) {}
  Attribute(double value);
  Attribute(const char* value);
  Attribute(std::string_view value);
  Attribute(const std::string& value);
  Attribute(Ints values);
  Attribute(std::span<const int64_t> values);
  Attribute(const Shape& values);
  Attribute(Floats values);
  Attribute(DType dtype);
  Attribute(Fed fed);
  Attribute(std::shared_ptr<const PointwiseProgram> program);
  // Out of line, because graph-building code is full of them.
  Attribute(const Attribute& other);
  Attribute(Attribute&& other) noexcept;
  Attribute& operator=(const Attribute& other);
  Attribute& operator=(Attribute&& other) noexcept;
  ~Attribute();

  /// The elements of a small host tensor, as an attribute of the declared type.
  static Attribute from_tensor(const Tensor& tensor, AttrType declared);
  /// Converts what loses nothing: an int to a float, a number to a list of one, a name to a dtype. Else
  /// fails.
  Attribute converted_to(AttrType declared) const;

  AttrType type() const { return type_; }
  bool fed() const { return type_ == AttrType::kFed; }
  int32_t fed_value() const { return static_cast<int32_t>(int_); }

  bool as_bool() const;
  int64_t as_int() const;
  /// Also reads an int.
  double as_float() const;
  /// Reads any kNumber.
  Complex128 as_complex() const;
  std::string_view as_string() const;
  std::span<const int64_t> as_ints() const;
  std::span<const double> as_floats() const;
  DType as_dtype() const;
  const PointwiseProgram& as_program() const;

  /// Floats compare by their bits.
  bool operator==(const Attribute& other) const;
  /// As in JSON. A hidden friend, or every string and number would convert to reach it.
  friend void append_text(std::string& text, const Attribute& attribute);

 private:
  void expect(AttrType type) const;

  AttrType type_;
  int64_t int_ = 0;
  double float_ = 0;
  std::string string_;
  Ints ints_;
  Floats floats_;
  std::shared_ptr<const PointwiseProgram> program_;
};

struct NamedAttribute {
  NamedAttribute(std::string_view attribute_name, Attribute content);

  std::string name;
  Attribute value;

  bool operator==(const NamedAttribute& other) const = default;
};

/// The parameters of one node: `Attributes{{"axis", 1}, {"perm", Ints{1, 0}}, {"shape", Fed{value}}}`.
/// Reading never allocates.
class Attributes {
 public:
  Attributes();
  Attributes(std::initializer_list<NamedAttribute> attributes);
  Attributes(const Attributes& other);
  Attributes(Attributes&& other) noexcept;
  Attributes& operator=(const Attributes& other);
  Attributes& operator=(Attributes&& other) noexcept;
  ~Attributes();

  Attributes& set(std::string_view name, Attribute value);
  void erase(std::string_view name);

  const Attribute* find(std::string_view name) const;
  bool has(std::string_view name) const { return find(name) != nullptr; }
  const Attribute& at(std::string_view name) const;

  bool get_bool(std::string_view name) const { return at(name).as_bool(); }
  int64_t get_int(std::string_view name) const { return at(name).as_int(); }
  double get_float(std::string_view name) const { return at(name).as_float(); }
  std::string_view get_string(std::string_view name) const { return at(name).as_string(); }
  std::span<const int64_t> get_ints(std::string_view name) const { return at(name).as_ints(); }
  std::span<const double> get_floats(std::string_view name) const { return at(name).as_floats(); }
  DType get_dtype(std::string_view name) const { return at(name).as_dtype(); }
  /// Null if the attribute is absent.
  const PointwiseProgram* find_program(std::string_view name) const;

  size_t size() const { return items_.size(); }
  auto begin() const { return items_.begin(); }
  auto end() const { return items_.end(); }
  auto begin() { return items_.begin(); }
  auto end() { return items_.end(); }

  bool operator==(const Attributes& other) const;

 private:
  std::vector<NamedAttribute> items_;
};

}  // namespace weft
