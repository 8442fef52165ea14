#include <cstdlib>
#include <filesystem>

#include "os/atomic_file.h"
#include "tests/fuzz/json_mutator.h"
#include "tests/fuzz/seeds.h"
#include "tests/fuzz/targets.h"
#include "tests/support/tensors.h"

namespace weft::testing {
namespace {

std::string refusal_by(const FuzzTarget& target, std::string_view input) {
  return refusal_of([&] { target.consume(input); });
}

TEST(Seeds, AreValidFiles) {
  for (const FuzzTarget& target : fuzz_targets()) {
    if (target.name == "run") continue;
    EXPECT_GE(seeds_for(target.name).size(), 3U) << target.name;
    for (const std::string& seed : seeds_for(target.name))
      EXPECT_EQ(refusal_by(target, seed), "") << target.name;
  }
}

// Random inputs do not suit every op.
TEST(Seeds, NearlyAllRunToTheEnd) {
  const std::vector<std::string>& seeds = seeds_for("run");
  size_t finished = 0;
  for (const std::string& seed : seeds) finished += refusal_by(fuzz_target("run"), seed).empty() ? 1 : 0;
  EXPECT_GT(finished, seeds.size() * 9 / 10);
}

TEST(Seeds, AreWrittenForTheFuzzer) {
  const char* folder = std::getenv("WEFT_FUZZ_SEEDS");  // NOLINT(concurrency-mt-unsafe)
  if (folder == nullptr) GTEST_SKIP() << "tools/fuzz sets WEFT_FUZZ_SEEDS";
  for (const FuzzTarget& target : fuzz_targets()) {
    const std::string place = str(folder, '/', target.name);
    ASSERT_TRUE(std::filesystem::create_directories(place)) << place << " is there already";
    int count = 0;
    for (const std::string& seed : seeds_for(target.name)) write_file(str(place, '/', count++), seed);
  }
}

TEST(Mutations, OfJsonGraphsAreRunOrRefused) {
  Random random(1);
  size_t finished = 0;
  for (const std::string& seed : seeds_for("json")) {
    const std::string mutated = mutated_json(seed, random);
    EXPECT_NO_THROW(finished += refusal_by(fuzz_target("run"), mutated).empty() ? 1 : 0) << mutated;
  }
  EXPECT_GT(finished, seeds_for("json").size() / 10) << "the mutator should reach the kernels";
}

}  // namespace
}  // namespace weft::testing
