#include "ops/core/attribute.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "ops/core/copy.h"
#include "ops/core/pointwise_program.h"
#include "ops/core/tensor/type_lists.h"

namespace weft {
namespace {

bool is_whole(double number) { return std::abs(number) < 0x1p63 && number == std::trunc(number); }

bool same_bits(double a, double b) { return bits_as<uint64_t>(a) == bits_as<uint64_t>(b); }

}  // namespace

std::string_view attr_type_name(AttrType type) {
  constexpr std::array<std::string_view, 10> kNames = {
      "bool",           "int",   "float",  "string",    "list of ints",
      "list of floats", "dtype", "number", "fed value", "program"};
  return kNames[static_cast<size_t>(type)];
}

Attribute::Attribute(double value) : type_(AttrType::kFloat), float_(value) {}
Attribute::Attribute(const char* value) : Attribute(std::string_view(value)) {}
Attribute::Attribute(const std::string& value) : Attribute(std::string_view(value)) {}
Attribute::Attribute(std::string_view value) : type_(AttrType::kString), string_(value) {}
Attribute::Attribute(Ints values) : type_(AttrType::kInts), ints_(std::move(values)) {}
Attribute::Attribute(std::span<const int64_t> values) : Attribute(Ints(values.begin(), values.end())) {}
Attribute::Attribute(const Shape& values) : Attribute(Ints(values.begin(), values.end())) {}
Attribute::Attribute(Floats values) : type_(AttrType::kFloats), floats_(std::move(values)) {}
Attribute::Attribute(DType dtype) : type_(AttrType::kDType), int_(static_cast<int64_t>(dtype)) {}
Attribute::Attribute(Fed fed) : type_(AttrType::kFed), int_(fed.value) {}
Attribute::Attribute(std::shared_ptr<const PointwiseProgram> program)
    : type_(AttrType::kProgram), program_(std::move(program)) {}
Attribute::Attribute(const Attribute& other) = default;
Attribute::Attribute(Attribute&& other) noexcept = default;
Attribute& Attribute::operator=(const Attribute& other) = default;
Attribute& Attribute::operator=(Attribute&& other) noexcept = default;
Attribute::~Attribute() = default;

Attribute Attribute::from_tensor(const Tensor& tensor, AttrType declared) {
  const bool list = declared == AttrType::kInts || declared == AttrType::kFloats;
  require(tensor.kind() == ValueKind::kTensor && (list || tensor.size() == 1), "expected ",
          list ? "a tensor" : "one number", ", got ", tensor);
  if (kFloatTypes.contains(tensor.dtype())) {
    Floats values = to_floats(tensor);
    return (list ? Attribute(std::move(values)) : Attribute(values[0])).converted_to(declared);
  }
  Ints values = to_ints(tensor);
  return (list ? Attribute(std::move(values)) : Attribute(values[0])).converted_to(declared);
}

Attribute Attribute::converted_to(AttrType declared) const {
  using enum AttrType;
  if (type_ == declared ||
      (type_ == kFed && declared != kString && declared != kDType && declared != kProgram))
    return *this;
  if (declared == kDType && type_ == kString) return parse_dtype(string_);
  if (declared == kBool && type_ == kInt && (int_ == 0 || int_ == 1)) return int_ == 1;
  if (declared == kInt && type_ == kFloat && is_whole(float_)) return static_cast<int64_t>(float_);
  if (declared == kFloat && type_ == kInt) return as_float();
  if (declared == kInts && type_ == kInt) return Ints{int_};
  if (declared == kInts && type_ == kFloats && std::all_of(floats_.begin(), floats_.end(), is_whole)) {
    return Ints(floats_.begin(), floats_.end());
  }
  if (declared == kFloats && (type_ == kInt || type_ == kFloat)) return Floats{as_float()};
  if (declared == kFloats && type_ == kInts) return Floats(ints_.begin(), ints_.end());
  if (declared == kNumber && (type_ == kInt || type_ == kFloat || floats_.size() == 2)) return *this;
  if (declared == kNumber && ints_.size() == 2) return Floats(ints_.begin(), ints_.end());
  fail("expected ", declared == kInt ? "an " : "a ", attr_type_name(declared), ", got the ",
       attr_type_name(type_), ' ', *this);
}

void Attribute::expect(AttrType type) const {
  if (type_ == type) return;
  if (fed()) throw NotYetKnown();
  fail("expected an attribute of type ", attr_type_name(type), ", got ", *this);
}

bool Attribute::as_bool() const {
  expect(AttrType::kBool);
  return int_ != 0;
}

int64_t Attribute::as_int() const {
  if (type_ == AttrType::kFloat && is_whole(float_)) return static_cast<int64_t>(float_);
  expect(AttrType::kInt);
  return int_;
}

double Attribute::as_float() const {
  if (type_ == AttrType::kInt) return static_cast<double>(int_);
  expect(AttrType::kFloat);
  return float_;
}

Complex128 Attribute::as_complex() const {
  return floats_.size() == 2 ? Complex128(floats_[0], floats_[1]) : Complex128(as_float());
}

std::string_view Attribute::as_string() const {
  expect(AttrType::kString);
  return string_;
}

std::span<const int64_t> Attribute::as_ints() const {
  expect(AttrType::kInts);
  return ints_;
}

std::span<const double> Attribute::as_floats() const {
  expect(AttrType::kFloats);
  return floats_;
}

DType Attribute::as_dtype() const {
  expect(AttrType::kDType);
  return static_cast<DType>(int_);
}

const PointwiseProgram& Attribute::as_program() const {
  expect(AttrType::kProgram);
  return *program_;
}

bool Attribute::operator==(const Attribute& other) const {
  if (program_ && other.program_) return *program_ == *other.program_;
  return type_ == other.type_ && int_ == other.int_ && same_bits(float_, other.float_) &&
         string_ == other.string_ && ints_ == other.ints_ &&
         std::equal(floats_.begin(), floats_.end(), other.floats_.begin(), other.floats_.end(), same_bits);
}

void append_text(std::string& text, const Attribute& attribute) {
  switch (attribute.type()) {
    case AttrType::kBool: text += attribute.as_bool() ? "true" : "false"; break;
    case AttrType::kInt: text += str(attribute.as_int()); break;
    case AttrType::kFloat: text += str(attribute.as_float()); break;
    case AttrType::kString: text += str('"', printable(attribute.as_string()), '"'); break;
    case AttrType::kInts: text += str(attribute.as_ints()); break;
    case AttrType::kDType: text += str('"', attribute.as_dtype(), '"'); break;
    case AttrType::kProgram: text += str('"', attribute.as_program(), '"'); break;
    case AttrType::kFloats: {
      std::string numbers;
      for (const double number : attribute.as_floats()) numbers += str(numbers.empty() ? "" : ", ", number);
      text += str('[', numbers, ']');
      break;
    }
    default: text += str("(value ", attribute.fed_value(), ')');
  }
}

NamedAttribute::NamedAttribute(std::string_view attribute_name, Attribute content)
    : name(attribute_name), value(std::move(content)) {}

Attributes::Attributes() = default;
Attributes::Attributes(std::initializer_list<NamedAttribute> attributes) : items_(attributes) {}
Attributes::Attributes(const Attributes& other) = default;
Attributes::Attributes(Attributes&& other) noexcept = default;
Attributes& Attributes::operator=(const Attributes& other) = default;
Attributes& Attributes::operator=(Attributes&& other) noexcept = default;
Attributes::~Attributes() = default;

Attributes& Attributes::set(std::string_view name, Attribute value) {
  for (NamedAttribute& item : items_) {
    if (item.name != name) continue;
    item.value = std::move(value);
    return *this;
  }
  items_.emplace_back(name, std::move(value));
  return *this;
}

void Attributes::erase(std::string_view name) {
  std::erase_if(items_, [&](const NamedAttribute& item) { return item.name == name; });
}

const Attribute* Attributes::find(std::string_view name) const {
  for (const NamedAttribute& item : items_) {
    if (item.name == name) return &item.value;
  }
  return nullptr;
}

const Attribute& Attributes::at(std::string_view name) const {
  const Attribute* attribute = find(name);
  require(attribute != nullptr, "the attribute '", name, "' is missing");
  return *attribute;
}

const PointwiseProgram* Attributes::find_program(std::string_view name) const {
  const Attribute* attribute = find(name);
  return attribute != nullptr ? &attribute->as_program() : nullptr;
}

bool Attributes::operator==(const Attributes& other) const { return items_ == other.items_; }

}  // namespace weft
