#include "graph/format/json_text.h"
#include "ops/core/loops/dispatch.h"
#include "os/processors.h"
#include "runtime/device/open_gpu.h"
#include "tools/cli/commands/commands.h"
#include "tools/cli/console.h"

namespace weft::cli {
namespace {

struct Device {
  std::string name;
  bool usable;
  std::string text;  // What it is, or why it cannot be used.
};

std::vector<Device> find_devices() {
  std::vector<Device> devices{
      {"cpu", true, str(simd::active_target_name(), ", ", counted(available_processors(), "thread"))}};
  try {
    for (const GpuInfo& gpu : list_gpus()) {
      const bool usable = gpu.unusable.empty();
      const std::string detail =
          usable ? str("sm_", gpu.major, gpu.minor, ", ", format_bytes(gpu.memory_bytes)) : gpu.unusable;
      devices.push_back({str("cuda:", devices.size() - 1), usable, str(gpu.product, ": ", detail)});
    }
    if (devices.size() == 1) devices.push_back({"cuda", false, "the driver lists no GPU"});
  } catch (const Error& error) {
    devices.push_back({"cuda", false, error.what()});
  }
  return devices;
}

class Devices final : public Command {
 public:
  void declare(Flags& flags) override { flags.flag("--json", json_, "Print the list as JSON"); }

  int run() override {
    Table table("ll");
    std::vector<std::string> rows;
    for (const auto& [name, usable, text] : find_devices()) {
      table.add({name, usable ? text : str("not usable: ", text)});
      rows.push_back(JsonObject()
                         .text("name", name)
                         .flag("usable", usable)
                         .text(usable ? "description" : "reason", text)
                         .row());
    }
    json_ ? print_line(json_column(rows)) : table.print();
    return kSuccess;
  }

 private:
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> make_devices() { return std::make_unique<Devices>(); }

}  // namespace weft::cli
