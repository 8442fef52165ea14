#include "graph/io/lookalikes.h"

#include <algorithm>
#include <array>

#include "base/error.h"

namespace weft {
namespace {

constexpr size_t kBytesShown = 32;

struct Lookalike {
  size_t offset;
  std::string_view magic;
  std::string_view what;
  std::string_view cure;
};

constexpr std::string_view kExport = "Export it to ONNX first";

constexpr auto kLookalikes = std::to_array<Lookalike>({
    {0, "version https://git-lfs", "a Git LFS pointer",
     "Run `git lfs pull` to fetch the file that it stands for"},
    {0, "/annex/objects/", "a git-annex pointer", "Run `git annex get` to fetch the file that it stands for"},
    {0, "<", "an HTML page",
     "Download the raw file, not the page about it, and check that you are signed in"},
    {0, "```", "a block of Markdown", "Remove the lines of backticks"},
    {0, "\x93NUMPY", "a NumPy array", "Arrays are inputs, given with -i"},
    {0, "PK\x03\x04", "a zip archive, such as a .npz file, a PyTorch checkpoint or a SameDiff .sdz model",
     "Unpack it, export the checkpoint with torch.onnx.export, or write the model with SameDiff.asFlatFile"},
    {0, "SDNB", "a SameDiff SDNB container, which keeps large arrays outside its graph",
     "Load it in Deeplearning4j and write a plain graph with SameDiff.asFlatFile"},
    {0, "\x1f\x8b", "compressed with gzip", "Unpack it first"},
    {0, "\3757zXZ", "compressed with xz", "Unpack it first"},
    {0, "\x80\x02", "a Python pickle", "Export a model to ONNX, and save an array with numpy.save"},
    {0, "\x80\x04", "a Python pickle", "Export a model to ONNX, and save an array with numpy.save"},
    {0, "GGUF", "a GGUF model", kExport},
    {0, "\x89HDF", "an HDF5 file", kExport},
    {4, "TFL3", "a TensorFlow Lite model", kExport},
    {4, "ORTM", "in ONNX Runtime's own format", "Use the .onnx file that it was made from"},
    {8, "{\"", "a safetensors file, which has weights but no graph", kExport},
});

std::string_view without_leading_space(std::string_view text) {
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  return text.substr(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
}

}  // namespace

void fail_for_content(std::string_view content, std::string_view expected) {
  const std::string_view text = without_leading_space(content);
  if (text.empty()) {
    fail(ErrorCode::kInvalidModel, "the file is empty; expected ", expected,
         ". The download or program that made it may have failed");
  }
  for (const Lookalike& kind : kLookalikes) {
    const std::string_view head =
        kind.offset == 0 ? text : content.substr(std::min(kind.offset, content.size()));
    if (head.starts_with(kind.magic)) {
      fail(ErrorCode::kInvalidModel, "the file is ", kind.what, "; expected ", expected, ". ", kind.cure);
    }
  }
  fail(ErrorCode::kInvalidModel, "expected ", expected, ", but the file has ", content.size(),
       " bytes that start with ", quote(content.substr(0, kBytesShown)));
}

}  // namespace weft
