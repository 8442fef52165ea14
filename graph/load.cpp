#include "graph/load.h"

#include <array>
#include <new>

#include "graph/format/json_graph.h"
#include "graph/format/json_value.h"
#include "graph/format/weft_file.h"
#include "graph/import/onnx/onnx.h"
#include "graph/import/samediff/samediff.h"
#include "graph/io/lookalikes.h"
#include "os/paths.h"

namespace weft {
namespace {

struct Format {
  std::string_view name;
  bool (*recognises)(const Bytes&);
  Graph (*read)(const Bytes&, const std::string& folder, const ReadOptions&);
};

// A ModelProto has no signature. It starts with the tag of its IR version, or else of its producer or graph.
bool is_onnx(const Bytes& bytes) {
  constexpr std::string_view kFirstTags = "\x08\x12\x3a";
  return bytes.size() > 0 && kFirstTags.find(bytes.text()[0]) != std::string_view::npos;
}

// Such a file starts with the 64-bit length of its header, which can pass for any format without a signature.
bool is_safetensors(const Bytes& bytes) {
  using namespace std::string_view_literals;
  return bytes.size() > 4 && bytes.text().substr(4).starts_with("\0\0\0\0{\""sv);
}

// The surest signatures come first.
constexpr auto kFormats = std::to_array<Format>({
    {"weft", is_weft,
     [](const Bytes& bytes, const std::string& /*folder*/, const ReadOptions& options) {
       return read_weft(bytes, options);
     }},
    {"SameDiff", is_samediff,
     [](const Bytes& bytes, const std::string& /*folder*/, const ReadOptions& options) {
       return read_samediff(bytes, options);
     }},
    {"JSON", [](const Bytes& bytes) { return looks_like_json(bytes.text()); }, read_json_graph},
    {"ONNX", is_onnx, read_onnx},
});

const Format& format_of(const Bytes& bytes) {
  for (const Format& format : kFormats) {
    if (format.recognises(bytes) && !is_safetensors(bytes)) return format;
  }
  fail_for_content(bytes.text(), "a .weft, JSON, ONNX or SameDiff model");
}

}  // namespace

std::string_view format_name(const Bytes& bytes) { return format_of(bytes).name; }

Graph load_graph(const Bytes& bytes, const std::string& folder, const ReadOptions& options) {
  try {
    return format_of(bytes).read(bytes, folder, options);
  } catch (const Error& error) {
    // A name to fetch is the only argument that can be wrong. Any other bad argument is the file's.
    if (error.code() != ErrorCode::kInvalidArgument || !options.fetch.empty()) throw;
    throw Error(ErrorCode::kInvalidModel, error.what());
  } catch (const std::bad_alloc&) {
    fail(ErrorCode::kOutOfMemory, "the system has too little memory for this graph");
  }
}

Graph load_graph(const std::string& path, const ReadOptions& options) {
  const Bytes bytes = read_file(path, options.copy_weights);
  return with_context([&] { return printable(path); },
                      [&] { return load_graph(bytes, folder_of(path), options); });
}

void save_graph(const Graph& graph, const std::string& path, const Graph* packed) {
  if (extension_of(path) != ".json") {
    write_weft(graph, path, packed);
    return;
  }
  require(packed == nullptr, "only a .weft file can be packed, not JSON");
  write_json_graph(graph, path);
}

}  // namespace weft
