// The archives in data/ were written by NumPy, and the sound by Python's wave module.
#include <unistd.h>

#include "tests/support/scratch_folder.h"
#include "tests/support/tensors.h"
#include "tools/arrays/npz.h"
#include "tools/arrays/wav.h"

namespace weft::testing {
namespace {

Bytes fixture(std::string_view name) { return read_file(str("tests/tools/arrays/data/", name)); }

TEST(Npz, ReadsCompressedAndZip64Archives) {
  const std::vector<NamedTensor> arrays = read_npz(fixture("compressed.npz"));
  ASSERT_EQ(arrays.size(), 2);
  EXPECT_EQ(arrays[0].name, "in/x:0");
  EXPECT_TRUE(identical(arrays[0].tensor, iota({2, 3}, DType::kFloat64)));
  EXPECT_TRUE(identical(arrays[1].tensor, bools({2}, {1, 0})));
  EXPECT_TRUE(identical(read_npz(fixture("zip64.npz")).at(0).tensor, iota({3})));
}

TEST(Npz, RefusesDamageAndExcess) {
  std::string archive(fixture("zip64.npz").text());
  EXPECT_ERROR(read_npz(Bytes::copy_of(archive.substr(0, 200))), "truncated");
  archive[archive.find("\x80\x3f")] ^= 1;  // Within the number 1.
  EXPECT_ERROR(read_npz(Bytes::copy_of(archive)), "'x.npy'", "CRC");
  EXPECT_ERROR(read_npz(fixture("compressed.npz"), {.decompressed_bytes = 200}), "more than 200 bytes");
}

TEST(Npz, WritesEveryKindOfValueUnderASafeName) {
  const ScratchFolder folder;
  const Tensor strided = iota({2, 3}).permuted({1, 0});
  write_npz(folder / "a.npz", {{"/layer/é:0", strided},
                               {"../up\\\n", iota({0})},
                               {"none", Tensor::nothing(DType::kBool)},
                               {"list", Tensor::sequence(DType::kFloat32, {iota({1}), iota({2})})}});
  const std::vector<NamedTensor> arrays = read_npz(read_file(folder / "a.npz"));
  ASSERT_EQ(arrays.size(), 4);
  EXPECT_EQ(arrays[0].name, "/layer/é:0");
  EXPECT_TRUE(identical(arrays[0].tensor, strided));
  EXPECT_EQ(arrays[1].name, "%2E%2E/up%5C%0A");
  EXPECT_EQ(arrays[3].name, "list/1");

  EXPECT_ERROR(write_npz(folder / "a.npz", {{"x", strided}, {"x", strided}}), "two arrays", "'x'");
  EXPECT_EQ(read_npz(read_file(folder / "a.npz")).size(), 4);
  write_npz(folder / "a.npz", {});
  EXPECT_TRUE(read_npz(read_file(folder / "a.npz")).empty());
  EXPECT_ERROR(write_npz(folder.path() + "/absent/a.npz", {{"x", strided}}), "cannot write", "No such file");
}

TEST(Npz, WritesThroughASymbolicLink) {
  const ScratchFolder folder;
  folder.write("real.npz", "old");
  ASSERT_EQ(::symlink("real.npz", (folder / "link.npz").c_str()), 0);
  write_npz(folder / "link.npz", {{"a", iota({3})}});
  EXPECT_TRUE(identical(read_npz(read_file(folder / "real.npz")).at(0).tensor, iota({3})));
  EXPECT_EQ(folder.list().size(), 2U);
}

TEST(Wav, ReadsChannelsAsRows) {
  const Sound sound = read_wav(fixture("stereo.wav"));
  EXPECT_EQ(sound.sample_rate, 8000);
  EXPECT_TRUE(identical(sound.samples, f32({2, 3}, {0, -1, 0.125, 0.5, 0.25, 0})));
  EXPECT_EQ(to_ints(read_wav(fixture("stereo.wav"), DType::kInt16).samples),
            (Ints{0, -32768, 4096, 16384, 8192, 0}));
}

TEST(Wav, WritesWhatOtherProgramsDoAndKeepsFloats) {
  const ScratchFolder folder;
  write_wav(folder / "a.wav", read_wav(fixture("stereo.wav"), DType::kInt16));
  EXPECT_EQ(folder.read("a.wav"), fixture("stereo.wav").text());
  const Tensor loud = f32({1, 3}, {0.1, -2, 1e-9});
  write_wav(folder / "a.wav", {loud, 44100});
  EXPECT_TRUE(identical(read_wav(read_file(folder / "a.wav")).samples, loud));
  EXPECT_ERROR(write_wav(folder / "a.wav", {bools({1, 1}, {1}), 8000}), "not bool");
}

TEST(Wav, ReadsAFileWhoseSizesWereNeverFilledIn) {
  const std::string whole(fixture("stereo.wav").text());
  const size_t samples = whole.find("data") + 8;
  for (const char riff_size : {char{0}, char{36}, whole[4]}) {
    std::string unfinished = whole;
    unfinished[4] = riff_size;
    unfinished[samples - 4] = 0;
    EXPECT_TRUE(
        identical(read_wav(Bytes::copy_of(unfinished)).samples, read_wav(fixture("stereo.wav")).samples));
  }
  std::string silent = whole.substr(0, samples) + std::string("LIST\4\0\0\0INFO", 12);
  silent[samples - 4] = 0;
  EXPECT_EQ(read_wav(Bytes::copy_of(silent)).samples.size(), 0);
}

TEST(Wav, RefusesAFileThatIsCutShort) {
  EXPECT_ERROR(read_wav(fixture("stereo.wav").slice(0, 46)), "truncated", "46 of its 56");
}

}  // namespace
}  // namespace weft::testing
