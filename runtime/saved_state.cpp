#include "runtime/saved_state.h"

#include <cstring>

#include "graph/format/container.h"
#include "graph/format/stored_graph.h"
#include "ops/core/copy.h"

namespace weft {
namespace {

constexpr std::string_view kStateIdentifier = "WEFTSTAT";
constexpr uint64_t kStateVersion = 1;

enum class Saved : uint8_t { kFirstValue, kTensor, kSequence, kNothing };

class StateWriter {
 public:
  template <class T>
  void word(T value) {
    const auto wide = static_cast<uint64_t>(value);
    bytes.append(reinterpret_cast<const char*>(&wide), sizeof wide);
  }

  void value(const Tensor& value) {
    if (!value.defined()) return word(Saved::kFirstValue);
    const ValueKind kind = value.kind();
    word(kind == ValueKind::kTensor     ? Saved::kTensor
         : kind == ValueKind::kSequence ? Saved::kSequence
                                        : Saved::kNothing);
    word(value.dtype());
    if (kind == ValueKind::kTensor) return tensor(value);
    if (kind == ValueKind::kNothing) return;
    word(value.items().size());
    for (const Tensor& item : value.items()) tensor(item);
  }

  std::string bytes{kStateIdentifier};

 private:
  void tensor(const Tensor& tensor) {
    word(tensor.rank());
    for (const int64_t size : tensor.shape()) word(size);
    bytes += Bytes(densified(tensor).bytes(), tensor.byte_size()).text();
  }
};

class StateReader {
 public:
  explicit StateReader(std::string_view bytes) : rest_(bytes) {}

  bool at_end() const { return rest_.empty(); }

  std::string_view take(uint64_t size) {
    require(size <= rest_.size(), "it ends too soon");
    return std::exchange(rest_, rest_.substr(size)).substr(0, size);
  }

  uint64_t word() {
    uint64_t value = 0;
    std::memcpy(&value, take(sizeof value).data(), sizeof value);
    return value;
  }

  Tensor value() {
    const auto kind = static_cast<Saved>(word_up_to(static_cast<int>(Saved::kNothing)));
    if (kind == Saved::kFirstValue) return {};
    const DType dtype = dtype_of_stored(word_up_to(INT64_MAX));
    if (kind != Saved::kSequence) return kind == Saved::kTensor ? tensor(dtype) : Tensor::nothing(dtype);
    std::vector<Tensor> items;
    for (uint64_t left = word(); left > 0; --left) items.push_back(tensor(dtype));
    return Tensor::sequence(dtype, std::move(items));
  }

 private:
  int64_t word_up_to(int64_t most) {
    const uint64_t value = word();
    require(value <= static_cast<uint64_t>(most), "it has the number ", value, "; expected at most ", most);
    return static_cast<int64_t>(value);
  }

  Tensor tensor(DType dtype) {
    Shape shape;
    for (int64_t left = word_up_to(kMaxRank); left > 0; --left) shape.push_back(word_up_to(INT64_MAX));
    const std::string_view elements = take(byte_size(dtype, element_count(shape)));
    return Bytes(elements.data(), std::ssize(elements)).tensor(dtype, shape);
  }

  std::string_view rest_;
};

}  // namespace

std::string encode_state(const SavedState& state) {
  StateWriter out;
  out.word(kStateVersion);
  out.word(state.seed);
  out.word(state.positions.size());
  for (const auto& [key, position] : state.positions) {
    out.word(key);
    out.word(position);
  }
  for (const auto& [name, value] : state.values) {
    out.word(name.size());
    out.bytes += name;
    out.value(value);
  }
  out.word(checksum_of(out.bytes));
  return std::move(out.bytes);
}

SavedState decode_state(std::string_view bytes) {
  constexpr size_t kWordBytes = sizeof(uint64_t);
  require(bytes.starts_with(kStateIdentifier) && bytes.size() >= 3 * kWordBytes,
          "these bytes are no saved state; expected what saving a context's state gave");
  const std::string_view body = bytes.substr(0, bytes.size() - kWordBytes);
  StateReader in(body.substr(kStateIdentifier.size()));
  const uint64_t version = in.word();
  require(version == kStateVersion, ErrorCode::kUnsupported, "the saved state has format version ", version,
          "; expected ", kStateVersion);
  const auto read = [&] {
    require(StateReader(bytes.substr(body.size())).word() == checksum_of(body),
            "it does not match its checksum");
    SavedState state{.seed = in.word()};
    for (uint64_t left = in.word(); left > 0; --left) {
      const uint64_t key = in.word();
      state.positions[key] = in.word();
    }
    while (!in.at_end()) {
      const std::string_view name = in.take(in.word());
      state.values.emplace_back(name, in.value());
    }
    return state;
  };
  return with_context([] { return str("the saved state is damaged"); }, read);
}

}  // namespace weft
