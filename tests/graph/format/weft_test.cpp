#include <sys/mman.h>
#include <unistd.h>

#include "base/checked.h"
#include "graph/format/weft_file.h"
#include "graph/load.h"
#include "runtime/model.h"
#include "tests/support/graphs.h"
#include "tests/support/scratch_folder.h"
#include "tests/support/weft_files.h"

namespace weft::testing {
namespace {

// y = gather(table, ids) · weights. The product is packed, and the table is shared with the packed graph.
class WeftFile : public ::testing::Test {
 protected:
  WeftFile() {
    GraphBuilder b(graph_);
    const ValueId ids = b.input("ids", ValueType(DType::kInt64, {Dim::unknown()}));
    const ValueId rows = b.add("gather", {b.constant(table_, "table"), ids}, {{"axis", 0}});
    b.set_name(rows, "rows");
    b.output("y", b.add("matmul", {rows, b.constant(random_.floats({64, 64}), "weights")}));
    const Graph packed = optimized(graph_);
    save_graph(graph_, path_, &packed);
    file_ = folder_.read("model.weft");
  }

  Graph read(const std::string& file, bool use_packed = false) {
    return load_graph(Bytes::copy_of(file), "", {.use_packed = use_packed, .warnings = &warnings_});
  }

  std::string with_flipped_bit(int64_t offset) const {
    std::string file = file_;
    file[offset] ^= 1;
    return file;
  }

  ::testing::AssertionResult runs_right(const Graph& graph) const {
    const Tensor ids = i64({3}, {5, 0, 999});
    return identical(run_graph(graph, {ids})[0], run_graph(graph_, {ids})[0]);
  }

  Random random_{1};
  Tensor table_ = random_.floats({1000, 64});
  Graph graph_;
  ScratchFolder folder_;
  std::string path_ = folder_ / "model.weft";
  std::string file_;
  std::vector<std::string> warnings_;
};

TEST_F(WeftFile, StartsWithItsIdentifierAndUsesAPublishedChecksum) {
  EXPECT_EQ(file_.substr(4, 8), std::string("WEFT\1\0\0\0", 8));
  EXPECT_EQ(checksum_of(std::string_view()), 0x2d06800538d394c2);  // XXH3-64 of nothing.
}

TEST_F(WeftFile, GivesThePackedGraphOnlyWhenAsked) {
  const Graph plain = read(file_);
  const Graph packed = read(file_, true);
  EXPECT_FALSE(plain.prepared);
  EXPECT_EQ(count_ops(plain, "matmul"), 1);
  EXPECT_TRUE(packed.prepared);
  EXPECT_EQ(count_ops(packed, "matmul"), 0);
  EXPECT_TRUE(runs_right(plain));
  EXPECT_TRUE(runs_right(packed));
  EXPECT_TRUE(warnings_.empty());
  EXPECT_TRUE(load_graph(path_, {.fetch = {"y"}, .use_packed = true}).prepared);
  EXPECT_FALSE(load_graph(path_, {.fetch = {"y", "rows"}, .use_packed = true}).prepared);
}

TEST_F(WeftFile, StoresASharedWeightOnce) {
  EXPECT_LT(header_of(file_).packed_weights.size, table_.byte_size() / 4);
}

TEST_F(WeftFile, IgnoresAPackedGraphThatIsForeignOrDamaged) {
  FileHeader foreign = header_of(file_);
  foreign.packing_key += 1;
  for (const std::string& file :
       {resealed(file_, foreign), with_flipped_bit(foreign.packed_graph.offset + 40)}) {
    warnings_.clear();
    const Graph graph = read(file, true);
    EXPECT_FALSE(graph.prepared);
    EXPECT_TRUE(runs_right(graph));
    ASSERT_EQ(warnings_.size(), 1);
    EXPECT_NE(warnings_[0].find("convert --pack"), std::string::npos);
  }
}

TEST_F(WeftFile, AcceptsInternalOpsOnlyInThePackedGraph) {
  FileHeader header = header_of(file_);
  header.graph = header.packed_graph;
  header.weights.size += header.packed_weights.size;
  header.packed_weights = {header.weights.offset + header.weights.size};
  EXPECT_ERROR(read(resealed(file_, header)), "unknown op");
}

// Reading a weight would end the test with a signal.
TEST_F(WeftFile, LoadsPackedWithoutTouchingAWeight) {
  const Bytes file = read_file(path_);
  const int64_t start = round_up(header_of(file_).weights.offset, sysconf(_SC_PAGESIZE));
  ASSERT_EQ(mprotect(const_cast<std::byte*>(file.data()) + start, file.size() - start, PROT_NONE), 0);
  EXPECT_TRUE(Model::create(load_graph(file, "", {.use_packed = true}))->graph().prepared);
}

TEST_F(WeftFile, SurvivesItsSourceIfThatWasCopiedOrBorrowed) {
  const Graph copied = load_graph(path_, {.copy_weights = true});
  folder_.write("model.weft", "");
  EXPECT_TRUE(runs_right(copied));

  std::string misaligned = " " + file_;
  const Graph borrowed =
      load_graph(Bytes(misaligned.data() + 1, std::ssize(file_)), "", {.use_packed = true});
  misaligned.assign(misaligned.size(), '\0');
  EXPECT_TRUE(runs_right(borrowed));
}

TEST_F(WeftFile, NamesEachKindOfDamage) {
  const FileHeader header = header_of(file_);
  EXPECT_ERROR(read(file_.substr(0, 20)), "truncated");
  EXPECT_ERROR(read(file_.substr(0, 9000)), "truncated", str("9000 of its ", file_.size()));
  EXPECT_ERROR(read(with_flipped_bit(9)), "format version 257", "reads version 1");
  EXPECT_ERROR(read(with_flipped_bit(17)), "header", "checksum");
  EXPECT_ERROR(read(with_flipped_bit(header.graph.offset + 40)), "checksum of its graph");
  EXPECT_ERROR(read(resealed(with_flipped_bit(header.graph.offset + 3))), "not a valid FlatBuffer");

  verify_weft(Bytes::copy_of(file_));
  EXPECT_ERROR(verify_weft(Bytes::copy_of(with_flipped_bit(header.weights.offset + 777))), "its weights");
  EXPECT_ERROR(verify_weft(Bytes::copy_of(with_flipped_bit(std::ssize(file_) - 1))), "its packed weights");

  FileHeader cut = header;
  cut.weights.size -= 64;
  cut.packed_weights.offset -= 64;
  EXPECT_ERROR(read(resealed(file_, cut)), "constant 'weights'", "truncated or damaged");
}

TEST_F(WeftFile, SkipsAnUnknownOpThatIsNotFetched) {
  std::string file = file_;
  file.replace(file.find(std::string("matmul\0", 7)), 6, "matmvl");
  EXPECT_ERROR(read(resealed(file)), "unknown op 'matmvl'", "did you mean 'matmul'");
  EXPECT_EQ(load_graph(Bytes::copy_of(resealed(file)), "", {.fetch = {"rows"}}).nodes.size(), 1);
}

// The weights are a hole in a sparse file, which takes no disk space.
TEST_F(WeftFile, AddressesWeightsPastFourGiB) {
  constexpr int64_t kGap = int64_t{5} << 30;
  FileHeader header = header_of(file_);
  const int64_t offset = table_.byte_size();  // That of 'weights', which follows the table.
  const int64_t moved = offset + kGap;
  std::string file = file_.substr(0, header.weights.offset);
  file.replace(file.find(Bytes(&offset, 8).text(), header.graph.offset), 8, Bytes(&moved, 8).text());
  header.weights.size += kGap;
  header.packed_weights = {header.weights.offset + header.weights.size};
  folder_.write("model.weft", resealed(file, header));
  ASSERT_EQ(truncate(path_.c_str(), header.packed_weights.offset), 0);

  const Graph graph = load_graph(path_);
  EXPECT_EQ(graph.values[2].constant.bytes() - graph.values[1].constant.bytes(), moved);
  EXPECT_TRUE(identical(graph.values[2].constant, Tensor::zeros(DType::kFloat32, {64, 64})));
}

// Each level doubles the work of whatever walks the graph, though the file stays tiny.
TEST_F(WeftFile, CountsASharedSubgraphAtEachUse) {
  std::shared_ptr<const Graph> inner;
  for (int level = 0; level < 40; ++level) {
    auto graph = std::make_shared<Graph>();
    GraphBuilder b(*graph);
    const ValueId flag = b.input("flag", ValueType(DType::kBool, {}));
    b.output("y", inner ? b.add_multi("if", {flag, flag}, {}, 1, {inner, inner})[0] : flag);
    inner = graph;
  }
  save_graph(*inner, path_);
  EXPECT_ERROR(load_graph(path_), "more than 2000000 nodes");
}

}  // namespace
}  // namespace weft::testing
