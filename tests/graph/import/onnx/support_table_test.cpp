#include <gtest/gtest.h>

#include <cstdlib>

#include "graph/import/onnx/lowering.h"
#include "graph/io/bytes.h"
#include "os/atomic_file.h"

namespace weft::testing {
namespace {

constexpr const char* kPage = "docs/onnx.md";
constexpr std::string_view kMarker = "<!-- Generated from the importer: WEFT_UPDATE_DOCS=1 tools/test -->\n";

std::string support_table() {
  const std::vector<std::string_view> ops = onnx::LoweringTable::instance().op_types();
  std::string table = str("\n| | ", ops.size(), " operators |\n|---|---");
  std::string_view heading;
  for (const std::string_view op : ops) {
    const size_t dot = op.rfind('.');
    const std::string_view group = op.substr(0, dot == std::string_view::npos ? 1 : dot);
    table += str(group == heading ? ", " : str(heading.empty() ? "" : " ", "|\n| ", group, " | "),
                 op.substr(dot + 1));
    heading = group;
  }
  return table + " |\n";
}

TEST(OnnxDocs, TheSupportTableIsCurrent) {
  const std::string page(read_file(kPage).text());
  const size_t marker = page.find(kMarker);
  ASSERT_NE(marker, std::string::npos);
  const size_t table = marker + kMarker.size();
  if (std::getenv("WEFT_UPDATE_DOCS") != nullptr) {  // NOLINT(concurrency-mt-unsafe): never written
    write_file(kPage, page.substr(0, table) + support_table());
  }
  EXPECT_EQ(read_file(kPage).text().substr(table), support_table()) << "Run with WEFT_UPDATE_DOCS=1";
}

}  // namespace
}  // namespace weft::testing
