#include "graph/io/npy.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>

#include "base/checked.h"
#include "graph/io/encodings.h"
#include "graph/io/lookalikes.h"
#include "graph/io/numbers.h"
#include "ops/core/copy.h"
#include "ops/core/strings.h"
#include "ops/core/tensor/type_lists.h"
#include "os/atomic_file.h"

namespace weft {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr int64_t kLengthOffset = 8;  // After the magic and two bytes of version.
constexpr int64_t kHeaderAlignment = 64;

// By DType. NumPy has no code for bfloat16, nor for those after complex128.
constexpr std::array<std::string_view, kDTypeCount> kCodes = {
    "", "b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "", "f4", "f8", "c8", "c16"};

std::string_view code_of(DType dtype) { return kCodes[static_cast<size_t>(dtype)]; }

// What holds the bits of one element, for a dtype without a code.
DType carrier_of(DType dtype) { return dtype == DType::kBFloat16 ? DType::kUInt16 : DType::kUInt8; }

struct Header {
  DType dtype = DType::kUndefined;
  bool big_endian = false;
  bool utf32 = false;        // Of strings, which are padded with zeros
  int64_t string_bytes = 0;  // to this size.
  std::optional<bool> fortran_order;
  std::optional<Shape> shape;
};

// Reads the Python dictionary that describes the array.
class HeaderParser {
 public:
  HeaderParser(std::string_view text, DType expected) : rest_(text), expected_(expected) {}

  Header parse() {
    expect("{");
    while (!accept("}")) {
      entry(quoted());
      accept(",");
    }
    require(header_.dtype != DType::kUndefined && header_.fortran_order && header_.shape,
            "the array's header lacks one of 'descr', 'fortran_order' and 'shape'");
    return header_;
  }

 private:
  void entry(std::string_view key) {
    expect(":");
    if (key == "descr") {
      accept("[") ? named_field() : type_code(quoted());
    } else if (key == "fortran_order") {
      header_.fortran_order = accept("True");
      if (header_.fortran_order == false) expect("False");
    } else {
      require(key == "shape", "the array's header has the unknown key ", quote(key));
      header_.shape = sizes();
    }
  }

  void type_code(std::string_view descr) {
    header_.big_endian = descr.starts_with('>');
    const std::string_view code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
    require(!code.starts_with('O'), ErrorCode::kUnsupported,
            "the array holds pickled Python objects, which are never loaded; save it with a dtype of numbers "
            "or of str");
    if (code.starts_with('U') || code.starts_with('S')) {
      const std::optional<int64_t> length = parse_number<int64_t>(code.substr(1));
      if (length < 1) fail_for("the length of a string");
      header_.dtype = DType::kString;
      header_.utf32 = code.starts_with('U');
      header_.string_bytes = checked_mul(length.value_or(0), header_.utf32 ? sizeof(char32_t) : 1);
    } else if (code == "V2") {
      header_.dtype = DType::kBFloat16;
    } else if (code == "V1" || code == "f1") {
      require((kFloat8Types | kSubByteTypes).contains(expected_), ErrorCode::kUnsupported,
              "the array does not say what its bytes mean; name the dtype before saving it, as in "
              "a.view([('float8_e4m3fn', 'u1')])");
      header_.dtype = expected_;
    } else {
      const auto* found = std::find(kCodes.begin(), kCodes.end(), code);
      require(!code.empty() && found != kCodes.end(), ErrorCode::kUnsupported, "the array's dtype is ",
              quote(descr),
              "; expected strings, bools, integers, or floats or complex numbers of up to 64 bits a part");
      header_.dtype = static_cast<DType>(found - kCodes.begin());
    }
  }

  // [('bfloat16', '<u2')]
  void named_field() {
    expect("(");
    const std::string_view name = quoted();
    expect(",");
    type_code(quoted());
    for (int number = 1; number < kDTypeCount; ++number) {
      const auto dtype = static_cast<DType>(number);
      if (dtype_name(dtype) != name || !code_of(dtype).empty() || carrier_of(dtype) != header_.dtype ||
          dtype == DType::kString)
        continue;
      header_.dtype = dtype;
      if (accept(")") && accept("]")) return;
    }
    fail(ErrorCode::kUnsupported, "the array holds records, with the field ", quote(name),
         "; save each field as an array of its own");
  }

  Shape sizes() {
    Shape shape;
    expect("(");
    while (!accept(")")) {
      int64_t size = 0;
      const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), size);
      if (error != std::errc() || size < 0) fail_for("a size");
      rest_.remove_prefix(end - rest_.data());
      shape.push_back(size);
      accept("L");  // From Python 2.
      accept(",");
    }
    return shape;
  }

  std::string_view quoted() {
    const char mark = accept("'") ? '\'' : accept("\"") ? '"' : '\0';
    const size_t length = rest_.find(mark);
    if (mark == '\0' || length == std::string_view::npos) fail_for("a string");
    const std::string_view text = rest_.substr(0, length);
    rest_.remove_prefix(length + 1);
    return text;
  }

  bool accept(std::string_view token) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) fail_for(quote(token));
  }

  [[noreturn]] void fail_for(std::string_view wanted) const {
    fail("the array's header is damaged: expected ", wanted, " at ", quote(rest_.substr(0, 24)));
  }

  std::string_view rest_;
  DType expected_;
  Header header_;
};

Tensor byte_swapped(const Tensor& tensor) {
  Tensor swapped = clone(tensor);
  const int64_t width = element_size(real_dtype(tensor.dtype()));
  std::byte* const end = swapped.bytes() + swapped.byte_size();
  for (std::byte* number = swapped.bytes(); number < end; number += width)
    std::reverse(number, number + width);
  return swapped;
}

// A file gives each element narrower than a byte a byte of its own.
Tensor narrowed(const Tensor& wide, DType dtype) {
  Tensor narrow = Tensor::zeros(dtype, wide.shape());
  const int bits = element_bits(dtype);
  for (int64_t i = 0; i < wide.size(); ++i) {
    narrow.bytes()[i * bits / 8] |= (wide.bytes()[i] & std::byte{0xff} >> (8 - bits)) << (i * bits % 8);
  }
  return narrow;
}

Tensor widened(const Tensor& narrow) {
  Tensor wide = Tensor::allocate(DType::kUInt8, narrow.shape());
  const int bits = element_bits(narrow.dtype());
  for (int64_t i = 0; i < wide.size(); ++i) {
    wide.bytes()[i] = narrow.bytes()[i * bits / 8] >> (i * bits % 8) & std::byte{0xff} >> (8 - bits);
  }
  return wide;
}

Tensor transposed(const Tensor& tensor) {
  Shape order;
  for (int axis = tensor.rank(); axis-- > 0;) order.push_back(axis);
  return tensor.permuted(order);
}

Tensor read_padded_strings(const Bytes& bytes, int64_t offset, const Header& header, const Shape& shape) {
  const std::string_view all =
      bytes.slice(offset, checked_mul(element_count(shape), header.string_bytes)).text();
  std::vector<std::string> texts;
  for (size_t at = 0; at < all.size(); at += header.string_bytes) {
    const std::string_view padded = all.substr(at, header.string_bytes);
    std::string& text = texts.emplace_back(
        header.utf32 ? recoded(padded, header.big_endian ? "UTF-32BE" : "UTF-32LE", "UTF-8")
                     : std::string(padded));
    text.erase(text.find_last_not_of('\0') + 1);
  }
  return from_strings(shape, std::vector<std::string_view>(texts.begin(), texts.end()));
}

/// The strings as NumPy's str holds them, and the capacity of each in characters.
std::pair<Tensor, int64_t> padded_strings(const Tensor& tensor) {
  std::vector<std::string> texts;
  size_t longest = sizeof(char32_t);
  for (const std::string_view text : to_strings(tensor))
    longest = std::max(longest, texts.emplace_back(recoded(text, "UTF-8", "UTF-32LE")).size());
  const Tensor padded = Tensor::zeros(DType::kUInt8, {tensor.size(), static_cast<int64_t>(longest)});
  for (size_t i = 0; i < texts.size(); ++i) std::ranges::copy(texts[i], padded.data<char>() + i * longest);
  return {padded, longest / sizeof(char32_t)};
}

std::string descr_of(DType dtype) {
  const bool native = !code_of(dtype).empty();
  const DType stored = native ? dtype : carrier_of(dtype);
  const std::string code = str('\'', element_size(stored) == 1 ? '|' : '<', code_of(stored), '\'');
  return native ? code : str("[('", dtype, "', ", code, ")]");
}

}  // namespace

bool is_npy(const Bytes& bytes) { return bytes.text().starts_with(kMagic); }

Tensor read_npy(const Bytes& bytes, DType expected) {
  if (!is_npy(bytes)) fail_for_content(bytes.text(), "a .npy array");
  const auto version = static_cast<int>(*bytes.slice(kMagic.size(), 1).data());
  require(version >= 1 && version <= 3, ErrorCode::kUnsupported, "the .npy version is ", version,
          "; expected 1, 2 or 3");
  const Tensor length = bytes.tensor(version == 1 ? DType::kUInt16 : DType::kUInt32, {}, kLengthOffset);
  const Bytes text = bytes.slice(kLengthOffset + length.byte_size(), to_ints(length)[0]);
  const Header header = HeaderParser(text.text(), expected).parse();

  const bool fortran = header.fortran_order == true;
  Shape shape = header.shape.value_or(Shape{});
  if (fortran) std::reverse(shape.begin(), shape.end());
  const bool narrow = kSubByteTypes.contains(header.dtype);
  const bool strings = header.dtype == DType::kString;
  const int64_t offset = text.data() + text.size() - bytes.data();
  Tensor tensor = strings ? read_padded_strings(bytes, offset, header, shape)
                          : unmapped(bytes.tensor(narrow ? DType::kUInt8 : header.dtype, shape, offset));
  if (header.big_endian && !strings) tensor = byte_swapped(tensor);
  if (fortran) tensor = transposed(tensor);
  return narrow ? narrowed(densified(tensor), header.dtype) : tensor;
}

NpyParts encode_npy(const Tensor& tensor) {
  require(tensor.kind() == ValueKind::kTensor, "a .npy file holds one tensor, not ", tensor);
  std::string sizes;
  for (const int64_t size : tensor.shape()) sizes += str(sizes.empty() ? "" : ", ", size);
  Tensor dense = kSubByteTypes.contains(tensor.dtype()) ? widened(tensor) : densified(tensor);
  std::string descr = descr_of(tensor.dtype());
  if (tensor.dtype() == DType::kString) {
    const auto [padded, characters] = padded_strings(dense);
    dense = padded;
    descr = str("'<U", characters, '\'');
  }
  std::string text = str("{'descr': ", descr, ", 'fortran_order': False, 'shape': (", sizes,
                         tensor.rank() == 1 ? "," : "", "), }");
  constexpr int64_t kTextOffset = kLengthOffset + 2;
  const int64_t length = round_up(kTextOffset + std::ssize(text) + 1, kHeaderAlignment) - kTextOffset;
  text.resize(length - 1, ' ');
  return {
      str(kMagic, '\1', '\0', static_cast<char>(length % 256), static_cast<char>(length / 256), text, '\n'),
      Bytes(dense.bytes(), dense.byte_size(), dense.owner())};
}

void write_npy(const std::string& path, const Tensor& tensor) {
  const NpyParts parts = encode_npy(tensor);
  AtomicFile file(path);
  file.write(parts.header);
  file.write(parts.elements.text());
  file.commit();
}

}  // namespace weft
