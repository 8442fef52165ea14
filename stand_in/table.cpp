#include "stand_in/table.h"

#include <utility>

#include "stand_in/options.h"

namespace weft::ort {
namespace {

#define STATUS(name) true,
#define VALUE(name) false,
constexpr auto kReturnsStatus = std::to_array<bool>({
#include "stand_in/entries.def"
});
#undef STATUS
#undef VALUE

// In both ABIs that Weft runs on, a function may ignore its arguments, and return a pointer that is not read.
[[gnu::noinline]] Status* refuse(size_t index) noexcept {
  const bool known = index < kEntryNames.size();
  if (known && !kReturnsStatus[index]) return nullptr;
  try {
    fail_as_missing(known ? std::string(kEntryNames[index])
                          : "entry " + std::to_string(index) + " of OrtApi");
  } catch (...) {
    return status_of_current_exception();
  }
}

template <size_t kIndex>
Status* refuse_entry() {
  return refuse(kIndex);
}

Status* succeed() { return nullptr; }

const Table* api_of_version(uint32_t version) {
  static const Table table = [] {
    Table all;
    for (const auto add : {add_status_entries, add_memory_entries, add_type_entries, add_value_entries,
                           add_option_entries, add_session_entries, add_run_entries})
      add(all);
    return all;
  }();
  return version >= 1 && version <= WEFT_LAST_API_VERSION ? &table : nullptr;
}

struct ApiBase {
  const Table* (*api)(uint32_t);
  const char* (*version)();
};

constexpr ApiBase kApiBase{api_of_version, [] { return "1.32.0"; }};

Status* append_provider(SessionOptions* options, int gpu) noexcept {
  try {
    non_null(options)->choose_device(gpu);
    return nullptr;
  } catch (...) {
    return status_of_current_exception();
  }
}

}  // namespace

Table::Table()
    : entries_([]<size_t... kIndex>(std::index_sequence<kIndex...>) {
        return std::array<Entry, kCapacity>{reinterpret_cast<Entry>(refuse_entry<kIndex>)...};
      }(std::make_index_sequence<kCapacity>())) {}

void Table::add_hints(std::initializer_list<EntryName> names) {
  for (const EntryName name : names) entries_[name.index] = reinterpret_cast<Entry>(succeed);
}

}  // namespace weft::ort

// The build gives each of these ONNX Runtime's name, once for each of its releases.
extern "C" {

WEFT_API const void* weft_OrtGetApiBase() { return &weft::ort::kApiBase; }

WEFT_API void* weft_OrtSessionOptionsAppendExecutionProvider_CPU(weft::ort::SessionOptions* options) {
  return weft::ort::append_provider(options, weft::ort::kNoGpu);
}

WEFT_API void* weft_OrtSessionOptionsAppendExecutionProvider_CUDA(weft::ort::SessionOptions* options,
                                                                  int gpu) {
  return weft::ort::append_provider(options, gpu);
}
}

#include "stand_in_versions.inc"
