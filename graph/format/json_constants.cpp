#include "graph/format/json_constants.h"

#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstring>
#include <limits>

#include "graph/format/container.h"
#include "graph/io/npy.h"
#include "graph/io/path_inside.h"
#include "ops/core/copy.h"
#include "ops/core/strings.h"
#include "ops/core/tensor/type_lists.h"
#include "os/paths.h"

#define WEFT_INLINE_TYPES(X, ...) WEFT_ALL_TYPES(X, __VA_ARGS__) X(::weft::String, __VA_ARGS__)

namespace weft {
namespace {

constexpr int64_t kMostInlineElements = 64;
constexpr size_t kLongestStem = 80;

using Leaves = std::vector<const JsonValue*>;

// The sizes of nested lists, going by their first items.
Ints nested_sizes(const JsonValue& value) {
  Ints sizes;
  for (const JsonValue* level = &value; level->is<JsonValue::List>(); level = level->as_list().data()) {
    sizes.push_back(std::ssize(level->as_list()));
    if (sizes.back() == 0) break;
  }
  return sizes;
}

Leaves leaves_of(const JsonValue& value, const Ints& sizes) {
  Leaves level = {&value};
  for (const int64_t size : sizes) {
    Leaves next;
    for (const JsonValue* list : level) {
      if (!list->is<JsonValue::List>() || std::ssize(list->as_list()) != size) {
        list->fail_to_be(str("a list of ", size, ", like the first at its depth"));
      }
      for (const JsonValue& item : list->as_list()) next.push_back(&item);
    }
    level = std::move(next);
  }
  return level;
}

// A 16-bit float is made from a float. Rounding to that first must not create a tie, so an inexact float gets
// an odd last bit.
template <class T>
T nearest(double number) {
  auto wide = static_cast<Widened<T>>(number);
  if constexpr (sizeof(T) < sizeof(float)) {
    if (std::isfinite(wide) && wide != number && std::bit_cast<uint32_t>(wide) % 2 == 0) {
      wide = std::nextafter(wide, number > wide ? HUGE_VALF : -HUGE_VALF);
    }
  }
  return static_cast<T>(wide);
}

template <class T>
T element_of(const JsonValue& leaf) {
  if constexpr (std::is_integral_v<T>) {
    if (std::is_same_v<T, bool> && leaf.is<bool>()) return leaf.as_bool();
    if (std::is_same_v<T, uint64_t> && leaf.is<uint64_t>()) {
      return static_cast<T>(std::get<uint64_t>(leaf.content));
    }
    const int64_t number = leaf.as_int();
    const bool fits =
        static_cast<int64_t>(static_cast<T>(number)) == number && (std::is_signed_v<T> || number >= 0);
    require(fits, "the number ", number, " does not fit in ", kDTypeOf<T>);
    return static_cast<T>(number);
  } else {
    const double number = leaf.as_float();
    const T narrow = nearest<T>(number);
    require(std::isinf(static_cast<Widened<T>>(narrow)) == std::isinf(number), "the number ", number,
            " does not fit in ", kDTypeOf<T>);
    return narrow;
  }
}

template <class T>
void fill(const Tensor& tensor, const Leaves& leaves) {
  auto* numbers = tensor.data<RealOf<T>>();
  for (size_t i = 0; i < leaves.size(); ++i) {
    const auto place = [&] { return str("element ", kIsComplex<T> ? i / 2 : i); };
    numbers[i] = with_context(place, [&] { return element_of<RealOf<T>>(*leaves[i]); });
  }
}

Shape read_shape(const JsonValue& list) {
  Shape shape;
  for (const JsonValue& size : list.as_list()) shape.push_back(size.as_int());
  return shape;
}

Tensor read_inline(const JsonValue& value, DType dtype, const JsonValue* given_shape) {
  require((kAllTypes | kStringType).contains(dtype), "a constant of ", dtype, " must be in a 'file'");
  Ints sizes = nested_sizes(value);
  const Leaves leaves = leaves_of(value, sizes);
  if (kComplexTypes.contains(dtype) && !leaves.empty()) {
    require(!sizes.empty() && sizes.back() == 2, "each element of ", dtype, " is a pair, [real, imaginary]");
    sizes.pop_back();
  }
  const Shape written(sizes);
  const Shape shape = given_shape != nullptr ? read_shape(*given_shape) : written;
  require(shape == written || (written.size() <= 1 && element_count(shape) == element_count(written)),
          "'shape' is ", shape, ", but 'value' has the shape ", written);
  if (dtype == DType::kString) {
    std::vector<std::string_view> texts;
    for (const JsonValue* leaf : leaves) texts.push_back(leaf->as_string());
    return from_strings(shape, texts);
  }
  Tensor tensor = Tensor::allocate(dtype, shape);
  BUILD_SINGLE_SELECTOR(dtype, fill, (tensor, leaves), WEFT_ALL_TYPES);
  return tensor;
}

Tensor read_npy_constant(const JsonValue& entry, const std::string& folder, const ReadOptions& options) {
  const std::string& name = entry.at("file").as_string();
  const Bytes bytes = read_side_file(folder, name, options);
  const JsonValue* dtype = entry.find("dtype");
  const DType expected = dtype != nullptr ? parse_dtype(dtype->as_string()) : DType::kUndefined;
  Tensor tensor = with_context([&] { return printable(name); }, [&] { return read_npy(bytes, expected); });
  const JsonValue* shape = entry.find("shape");
  if (dtype != nullptr && tensor.dtype() != expected) {
    fail("'dtype' is ", expected, ", but ", quote(name), " holds ", tensor);
  }
  if (shape != nullptr && read_shape(*shape) != tensor.shape()) {
    fail("'shape' is ", read_shape(*shape), ", but ", quote(name), " holds ", tensor);
  }
  return tensor;
}

template <class T>
std::string element_text(T element) {
  if constexpr (std::is_same_v<T, String>) {
    return json_string(text_of(element));
  } else if constexpr (kIsComplex<T>) {
    return str('[', json_number(element.re), ", ", json_number(element.im), ']');
  } else if constexpr (std::is_same_v<T, bool>) {
    return element ? "true" : "false";
  } else if constexpr (std::is_integral_v<T>) {
    return str(element);
  } else {
    return json_number(static_cast<Widened<T>>(element));
  }
}

template <class T>
std::string nested_text(const Tensor& tensor) {
  std::vector<std::string> level;
  for (const T element : std::span(tensor.data<T>(), tensor.size())) level.push_back(element_text(element));
  for (int axis = tensor.rank(); axis-- > 0;) {
    std::vector<std::string> rows;
    for (size_t first = 0; first < level.size(); first += tensor.dim(axis)) {
      rows.push_back(json_row(std::span(level).subspan(first, tensor.dim(axis))));
    }
    level = std::move(rows);
  }
  return level.empty() ? "[]" : level[0];
}

// Empty unless the tensor is small and the text gives back the same bits, as a NaN's payload would not.
std::string inline_text(const Tensor& tensor) {
  if (!(kAllTypes | kStringType).contains(tensor.dtype()) || tensor.size() > kMostInlineElements) return "";
  std::string text;
  BUILD_SINGLE_SELECTOR(tensor.dtype(), text = nested_text, (tensor), WEFT_INLINE_TYPES);
  const Tensor again = read_inline(parse_json(text, kMaxRank + 1), tensor.dtype(), nullptr);
  const bool exact =
      tensor.size() == 0 || std::memcmp(again.bytes(), tensor.bytes(), tensor.byte_size()) == 0;
  return exact ? text : "";
}

// Named after its content, so that writing it never spoils the graph that is about to be replaced.
std::string write_side_file(const Tensor& tensor, std::string_view name, const std::string& graph_path) {
  constexpr std::string_view kSafe = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
  std::string stem(name.substr(0, kLongestStem));
  for (char& letter : stem) letter = kSafe.find(letter) != std::string_view::npos ? letter : '_';
  const NpyParts parts = encode_npy(tensor);
  std::array<char, 16> digits{};
  const uint64_t checksum = checksum_of(std::array{std::string_view(parts.header), parts.elements.text()});
  const std::string hex(digits.data(), std::to_chars(digits.begin(), digits.end(), checksum, 16).ptr);

  const std::string_view graph_name = file_name_of(graph_path);
  const std::string side = str(graph_name.substr(0, graph_name.rfind('.')), ".constants");
  const std::string folder = path_inside(folder_of(graph_path), side);
  make_folder(folder);
  const std::string file = str('/', stem.empty() ? "constant" : stem, '-', hex, ".npy");
  write_npy(folder + file, tensor);
  return side + file;
}

}  // namespace

Tensor read_json_constant(const JsonValue& entry, const std::string& folder, const ReadOptions& options) {
  entry.allow_keys({"name", "dtype", "shape", "value", "file", "items", "empty"});
  int sources = 0;
  for (const std::string_view key : {"value", "file", "items", "empty"}) {
    sources += entry.find(key) != nullptr ? 1 : 0;
  }
  require(sources == 1, "expected either 'value' or 'file'");
  if (entry.find("file") != nullptr) return read_npy_constant(entry, folder, options);

  const DType dtype = parse_dtype(entry.at("dtype").as_string());
  if (const JsonValue* value = entry.find("value")) return read_inline(*value, dtype, entry.find("shape"));
  require(entry.find("shape") == nullptr, "'shape' goes only with 'value' or 'file'");
  if (const JsonValue* empty = entry.find("empty")) {
    if (!empty->as_bool()) empty->fail_to_be("true");
    return Tensor::nothing(dtype);
  }
  std::vector<Tensor> items;
  for (const JsonValue& item : entry.list_at("items")) {
    const Tensor& tensor = items.emplace_back(densified(read_json_constant(item, folder, options)));
    require(tensor.kind() == ValueKind::kTensor && tensor.dtype() == dtype, "an item is ", tensor,
            "; expected a tensor of ", dtype);
  }
  return Tensor::sequence(dtype, std::move(items));
}

void write_json_constant(JsonObject& entry, const Tensor& value, std::string_view name,
                         const std::string& graph_path) {
  entry.text("dtype", dtype_name(value.dtype()));
  if (value.kind() == ValueKind::kNothing) {
    entry.flag("empty", true);
  } else if (value.kind() == ValueKind::kSequence) {
    std::vector<std::string> items;
    for (const Tensor& tensor : value.items()) {
      JsonObject item;
      write_json_constant(item, tensor, name, graph_path);
      items.push_back(item.row());
    }
    entry.add("items", json_row(items));
  } else if (const std::string text = inline_text(densified(value)); !text.empty()) {
    if (value.size() == 0) entry.add("shape", str(value.shape()));
    entry.add("value", text);
  } else {
    entry.add("shape", str(value.shape())).text("file", write_side_file(value, name, graph_path));
  }
}

}  // namespace weft
