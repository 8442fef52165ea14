// Runs the examples as a user does: their scripts, with the real command.
#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "graph/io/npy.h"
#include "tests/support/tensors.h"

namespace weft::testing {
namespace {

std::string output_path(std::string_view name) { return str(WEFT_OUTPUT_DIR, '/', name); }

bool succeeds(const std::vector<std::string>& words) {
  std::string command;
  for (const std::string& word : words) command += str('\'', word, "' ");
  return std::system((command + "> /dev/null").c_str()) == 0;  // NOLINT(concurrency-mt-unsafe)
}

bool run_example(std::string_view name) {
  return succeeds({"rm", "-rf", WEFT_OUTPUT_DIR}) &&
         succeeds({str("examples/", name, "/run"), WEFT_COMMAND, WEFT_OUTPUT_DIR});
}

Floats read_output(std::string_view name) {
  return to_floats(read_npy(read_file(output_path(name), /*copy=*/true)));
}

Floats fetch_from_analyser(const std::string& value) {
  EXPECT_TRUE(succeeds({WEFT_COMMAND, "run", output_path("analyser.weft"), "-i", output_path("two_tones.wav"),
                        "--fetch", value, "-o", output_path(value + ".npy")}));
  return read_output(value + ".npy");
}

TEST(Examples, TheAnalyserFindsTheToneThatTheCableHid) {
  ASSERT_TRUE(run_example("spectrum"));
  EXPECT_EQ(fetch_from_analyser("peak_hz"), Floats{12000});
  EXPECT_NEAR(fetch_from_analyser("peak_db").at(0), 20 * std::log10(0.45) + 2, 0.005);
  const Floats levels = fetch_from_analyser("level_db");
  EXPECT_NEAR(levels.at(64), 20 * std::log10(0.5) + 0.5 + 1.0 / 6, 0.005);  // 3 kHz
  EXPECT_LT(levels.at(160), -70);
}

// From transformers.audio_utils.spectrogram.
TEST(Examples, TheLogMelOfASweepClimbsThroughTheBands) {
  ASSERT_TRUE(run_example("log_mel"));
  const Floats mel = read_output("log_mel.npy");
  ASSERT_EQ(mel.size(), 201 * 80);
  const auto check_peak = [&](int64_t frame, int64_t band, double level) {
    const auto first = mel.begin() + frame * 80;
    EXPECT_EQ(std::max_element(first, first + 80) - first, band);
    EXPECT_NEAR(first[band], level, 1e-4);
  };
  check_peak(0, 1, -0.17944);
  check_peak(25, 13, 3.82743);
  check_peak(100, 44, 3.59851);
  check_peak(200, 62, 3.04911);
}

TEST(Examples, PageRankFollowsLinksAndSpreadsTheRest) {
  ASSERT_TRUE(run_example("pagerank"));
  const Floats received = {0.2, 0.1, 0.1 + 0.2 + 0.1, 0, 0.1};
  const double spread = (0.15 + 0.85 * 0.2) / 5;  // The last page links nowhere.
  const Floats rank = read_output("next_rank.npy");
  ASSERT_EQ(rank.size(), received.size());
  for (size_t page = 0; page < rank.size(); ++page)
    EXPECT_NEAR(rank[page], 0.85 * received[page] + spread, 1e-6);
}

}  // namespace
}  // namespace weft::testing
