#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>
#include <fstream>

#include <csignal>

#include "graph/io/npy.h"
#include "graph/io/path_inside.h"
#include "graph/load.h"
#include "ops/core/strings.h"
#include "os/atomic_file.h"
#include "os/memory.h"
#include "os/paths.h"
#include "tests/support/scratch_folder.h"
#include "tests/support/tensors.h"

namespace weft::testing {
namespace {

using namespace std::string_literals;
using Names = std::vector<std::string>;

TEST(Bytes, AreMappedOrCopiedAndStayReadableAfterARelease) {
  const ScratchFolder folder;
  const Tensor numbers = iota({5000});
  const std::string path = folder.write("a", Bytes(numbers.bytes(), numbers.byte_size()).text());
  for (const bool copy : {false, true}) {
    const Tensor tensor = read_file(path, copy).tensor(DType::kFloat32, {5000});
    tensor.release_pages();
    EXPECT_TRUE(identical(tensor, numbers));
  }
  const Bytes copied = read_file(path, true);
  folder.write("a", "");
  EXPECT_TRUE(identical(copied.tensor(DType::kFloat32, {5000}), numbers));
}

TEST(Bytes, GiveBackTheirMappedPagesWhenAsked) {
  const auto resident_pages = [] {
    int64_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages >> pages;
    return pages;
  };
  constexpr int64_t kBytes = 32 << 20;
  const ScratchFolder folder;
  const Bytes file = read_file(folder.write("a", std::string(kBytes, 'a')));
  ASSERT_EQ(file.text().find('b'), std::string_view::npos);
  const int64_t before = resident_pages();
  file.tensor(DType::kUInt8, {kBytes}).release_pages();
  EXPECT_GT((before - resident_pages()) * page_bytes(), kBytes / 2);
}

TEST(Bytes, NeverBecomeTheAddressesOfStrings) {
  EXPECT_ERROR(Bytes::copy_of("12345678").tensor(DType::kString, {1}), "strings cannot be stored");
}

TEST(Bytes, GiveOnlyAlignedTensorsThatLieInside) {
  const Bytes bytes = Bytes::copy_of("\0\1\0\2\0\7"s);
  const Tensor odd = bytes.tensor(DType::kInt16, {2}, 1);
  EXPECT_EQ(to_ints(odd), (Ints{1, 2}));
  EXPECT_EQ(reinterpret_cast<uintptr_t>(odd.bytes()) % 2, 0);
  EXPECT_EQ(bytes.tensor(DType::kInt16, {2}, 2).bytes(), bytes.data() + 2);
  EXPECT_TRUE(identical(bytes.tensor(DType::kBool, {3}, 3), bools({3}, {1, 0, 1})));
  EXPECT_ERROR(bytes.tensor(DType::kInt16, {3}, 1), "truncated", "6 bytes at offset 1");
  EXPECT_ERROR(bytes.slice(-1, 2), "truncated");
  EXPECT_ERROR(bytes.slice(2, INT64_MAX), "truncated");
}

TEST(Bytes, NameWhatCannotBeRead) {
  const ScratchFolder folder;
  EXPECT_ERROR(read_file(folder / "absent"), "absent", "No such file");
  EXPECT_ERROR(read_file(folder.path()), "is a folder");
}

TEST(AtomicFile, ReplacesOnCommitAndKeepsModesLinksAndMappings) {
  const ScratchFolder folder;
  const std::string path = folder.write("file", "old");
  ASSERT_EQ(chmod(path.c_str(), 0640), 0);
  ASSERT_EQ(symlink("file", (folder / "link").c_str()), 0);
  const Bytes mapped = read_file(path);
  AtomicFile(path).write("abandoned");
  EXPECT_EQ(folder.read("file"), "old");

  write_file(folder / "link", "new");
  EXPECT_EQ(folder.read("file"), "new");
  EXPECT_EQ(mapped.text(), "old");
  struct stat status{};
  ASSERT_EQ(stat(path.c_str(), &status), 0);
  EXPECT_EQ(status.st_mode & 0777U, 0640);
  EXPECT_EQ(folder.list(), (Names{"file", "link"}));
  EXPECT_ERROR(write_file(folder.path() + "/absent/file", ""), "absent/file", "No such file");
}

[[noreturn]] void write_on_a_full_disk(const std::string& path) {
  std::signal(SIGXFSZ, SIG_IGN);
  const rlimit limit{1000, 1000};
  setrlimit(RLIMIT_FSIZE, &limit);
  _exit(fails_with([&] { write_file(path, std::string(2000, 'x')); }, {"cannot write", "too large"}) ? 0 : 1);
}

void die_while_writing(const std::string& path) {
  AtomicFile file(path);
  file.write("half");
  std::raise(SIGKILL);
}

TEST(AtomicFileDeathTest, LeavesTheOldFileOnAFullDiskOrAKill) {
  const ScratchFolder folder;
  const std::string path = folder.write("file", "old");
  EXPECT_EXIT(write_on_a_full_disk(path), ::testing::ExitedWithCode(0), "");
  EXPECT_EQ(folder.list(), Names{"file"});
  EXPECT_EXIT(die_while_writing(path), ::testing::KilledBySignal(SIGKILL), "");
  EXPECT_EQ(folder.read("file"), "old");
}

TEST(Paths, StayInTheModelsFolder) {
  EXPECT_EQ(path_inside("models", "weights/a..b.bin"), "models/weights/a..b.bin");
  EXPECT_EQ(path_inside("models", "weights\\a.bin"), "models/weights/a.bin");
  for (const char* path : {"..", "../a", "a/../../b", "a/..", "..\\a", "/a", "C:\\a"}) {
    EXPECT_ERROR(path_inside("models", path), "leaves the model's folder") << path;
  }
  EXPECT_ERROR(path_inside("models", "a\0/b"s), "not a file name");
  EXPECT_ERROR(path_inside("", "a.bin"), "from memory");
  EXPECT_EQ(folder_of("/a"), "/");
  EXPECT_EQ(folder_of("a"), ".");
  EXPECT_EQ(extension_of("a.b/Model.JSON"), ".json");
  EXPECT_EQ(extension_of("a.b/model"), "");
}

TEST(Paths, LeadToNoPipe) {
  const ScratchFolder folder;
  ASSERT_EQ(::mkfifo((folder / "weights.bin").c_str(), 0600), 0);
  EXPECT_ERROR(path_inside(folder.path(), "weights.bin"), "'weights.bin'", "pipe");
}

TEST(Paths, FollowTheLinksOfAHuggingFaceCache) {
  const ScratchFolder folder;
  write_npy(folder / "blobs/2", iota({3}));
  folder.write("blobs/1", R"({"constants": [{"name": "w", "file": "w.npy"}], "outputs": ["w"]})");
  ASSERT_EQ(symlink("../../blobs/1", (folder / "snapshots/main/model.json").c_str()), 0);
  ASSERT_EQ(symlink("../../blobs/2", (folder / "snapshots/main/w.npy").c_str()), 0);
  EXPECT_TRUE(identical(load_graph(folder / "snapshots/main/model.json").values[0].constant, iota({3})));
}

TEST(Load, SaysWhatAFileIsInsteadOfAModel) {
  const ScratchFolder folder;
  const auto load = [&](std::string_view contents) { load_graph(folder.write("model.onnx", contents)); };
  EXPECT_ERROR(load(""), "model.onnx", "is empty");
  EXPECT_ERROR(load("version https://git-lfs.github.com/spec/v1\noid sha256:12\n"), "Git LFS",
               "git lfs pull");
  EXPECT_ERROR(load("\n\n<!DOCTYPE html><html>"), "HTML page", "raw file");
  EXPECT_ERROR(load("```json\n{}\n```"), "Markdown", "backticks");
  EXPECT_ERROR(load("\xfd\x37\x7a\x58\x5a\0"s), "with xz");
  EXPECT_ERROR(load("PK\3\4archive/data.pkl"), "PyTorch checkpoint", "torch.onnx.export");
  EXPECT_ERROR(load("\x20\0\0\0\0\0\0\0{\"weight\": {}}"s), "safetensors");
  EXPECT_ERROR(load("\x08\x09\0\0\0\0\0\0{\"weight\": {}}"s), "safetensors");
  EXPECT_ERROR(load("Entry not found\x1b[2J"), "19 bytes", "'Entry not found\\x1b[2J'");
}

// As the format's specification lays it out.
Bytes npy(int version, std::string_view header, std::string_view elements) {
  std::string length(version == 1 ? 2 : 4, '\0');
  length[0] = static_cast<char>(header.size());
  return Bytes::copy_of(str("\x93NUMPY", static_cast<char>(version), '\0', length, header, elements));
}

Bytes npy_of(std::string_view descr, std::string_view shape, std::string_view elements = "") {
  return npy(1, str("{'descr': ", descr, ", 'fortran_order': False, 'shape': ", shape, ", }"), elements);
}

TEST(Npy, ReadsEveryVersionAndOrder) {
  for (const int version : {1, 2, 3}) {
    const Tensor tensor =
        read_npy(npy(version, R"({"shape": (2L, 3L), "fortran_order": True, "descr": ">i2"})",
                     "\0\1\0\2\0\3\0\4\0\5\1\0"s));
    EXPECT_TRUE(identical(tensor, from_floats(DType::kInt16, {2, 3}, {1, 3, 5, 2, 4, 256})));
  }
  const Tensor complex = read_npy(npy_of("'>c8'", "()", "\x3f\x80\0\0\xc0\0\0\0"s));
  EXPECT_TRUE(identical(complex, Tensor::scalar(Complex64(1, -2))));
  EXPECT_TRUE(identical(read_npy(npy_of("'<f4'", "(0, 3)")), f32({0, 3}, {})));
}

TEST(Npy, ReadsTheAnonymousBytesOfMlDtypes) {
  EXPECT_TRUE(
      identical(read_npy(npy_of("'<V2'", "(1,)", "\x80\x3f")), from_floats(DType::kBFloat16, {1}, {1})));
  const Bytes nibbles = npy_of("'|V1'", "(3,)", "\1\x0f\3");
  EXPECT_TRUE(identical(read_npy(nibbles, DType::kInt4), Tensor::copy_of(DType::kInt4, {3}, "\xf1\3")));
  EXPECT_ERROR(read_npy(nibbles), "does not say what its bytes mean");
}

TEST(Npy, WritesWhatNumPyWrites) {
  const std::string text = "{'descr': '<f4', 'fortran_order': False, 'shape': (3,), }";
  EXPECT_EQ(encode_npy(iota({3})).header,
            "\x93NUMPY\1\0v\0"s + text + std::string(117 - text.size(), ' ') + '\n');
}

TEST(Npy, KeepsEveryDtypeBitForBit) {
  const ScratchFolder folder;
  Random random(1);
  for (int number = 1; number < kDTypeCount; ++number) {
    const auto dtype = static_cast<DType>(number);
    if (dtype == DType::kString) continue;  // Its bits are addresses.
    const Tensor bits = random.tensor(DType::kUInt8, {12 * 16}, 0, dtype == DType::kBool ? 1 : 255);
    const Tensor tensor(dtype, {3, 4}, bits.bytes());
    write_npy(folder / "a.npy", tensor);
    EXPECT_TRUE(identical(read_npy(read_file(folder / "a.npy")), tensor)) << dtype_name(dtype);
  }
}

TEST(Npy, ReadsAndWritesTextAsNumPyDoes) {
  const std::string elements = "a\0\0\0\xfc\0\0\0\0\xf6\1\0\0\0\0\0"s;
  const Tensor labels = read_npy(npy_of("'<U2'", "(2,)", elements));
  EXPECT_EQ(to_strings(labels), (std::vector<std::string_view>{"aü", "😀"}));
  EXPECT_EQ(encode_npy(labels).elements.text(), elements);
}

TEST(Npy, RefusesWhatIsNeitherNumbersNorText) {
  EXPECT_ERROR(read_npy(npy_of("'|O'", "(1,)", "\x80\x04")), "pickled");
  EXPECT_ERROR(read_npy(npy_of("'<M8[s]'", "(1,)")), "'<M8[s]'");
  EXPECT_ERROR(read_npy(npy_of("[('x', '<f4'), ('y', '<f4')]", "(1,)")), "records", "'x'");
  EXPECT_ERROR(read_npy(npy_of("'<f4'", "(3,)", "12345678")), "truncated");
  EXPECT_ERROR(read_npy(npy_of("'<f4'", "(-1,)")), "expected a size");
  EXPECT_ERROR(read_npy(npy_of("'<f4'", "(4611686018427387904, 4)")), "64 bits");
  EXPECT_ERROR(read_npy(npy(1, "{'descr': '<f4'}", "")), "lacks");
  EXPECT_ERROR(read_npy(npy(4, "", "")), "version is 4");
}

}  // namespace
}  // namespace weft::testing
