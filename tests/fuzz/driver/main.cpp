// libFuzzer's entry points. WEFT_FUZZ_TARGET picks the target; tools/fuzz runs them all.
#include <algorithm>
#include <cstdlib>

#include "tests/fuzz/json_mutator.h"
#include "tests/fuzz/targets.h"

// NOLINTBEGIN(readability-identifier-naming)
extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t capacity);

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const char* const name = std::getenv("WEFT_FUZZ_TARGET");  // NOLINT(concurrency-mt-unsafe)
  static const auto& target = weft::testing::fuzz_target(name != nullptr ? name : "");
  weft::testing::refusal_of([&] { target.consume({reinterpret_cast<const char*>(data), size}); });
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t capacity, unsigned seed) {
  weft::testing::Random random(seed);
  if (size == 0 || data[0] != '{' || random.integer(0, 3) == 0) return LLVMFuzzerMutate(data, size, capacity);
  const std::string text = weft::testing::mutated_json({data, data + size}, random);
  if (text.size() > capacity) return size;
  std::copy(text.begin(), text.end(), data);
  return text.size();
}
// NOLINTEND(readability-identifier-naming)
