#include "stand_in/status.h"

#include "stand_in/table.h"

namespace weft::ort {
namespace {

// Null would mean success, and there may be no memory for another.
const Status kOutOfMemory(Code::kFail, "out of memory");  // NOLINT(cert-err58-cpp)

Code code_for(weft_status status, std::string_view message) {
  const auto mentions = [&](std::string_view words) { return message.find(words) != std::string_view::npos; };
  const bool in_node = mentions("node '");
  switch (status) {
    case WEFT_ERROR_IO: return Code::kNoSuchFile;
    case WEFT_ERROR_UNSUPPORTED: return Code::kNotImplemented;
    case WEFT_ERROR_DEVICE: return Code::kProviderFail;
    case WEFT_ERROR_MODEL:
      return in_node || mentions("the graph") ? Code::kInvalidGraph : Code::kInvalidProtobuf;
    case WEFT_ERROR_ARGUMENT:
      return !in_node || mentions("out of range") ? Code::kInvalidArgument : Code::kFail;
    default: return Code::kFail;
  }
}

Status* new_status(Code code, const char* message) noexcept {
  try {
    return new Status(code, message != nullptr ? message : "");
  } catch (const std::bad_alloc&) {
    return const_cast<Status*>(&kOutOfMemory);
  }
}

}  // namespace

Status* status_of_current_exception() noexcept {
  try {
    throw;
  } catch (const Status& status) {
    return new_status(status.code, status.what());
  } catch (const std::exception& error) {
    return new_status(Code::kFail, error.what());
  } catch (...) {
    return new_status(Code::kFail, "an exception of unknown type");
  }
}

void check(weft_status status) {
  if (status != WEFT_OK) throw Status(code_for(status, weft_last_error()), weft_last_error());
}

void fail_as_missing(const std::string& what) {
  throw Status(Code::kNotImplemented, what + " is not implemented by Weft, which stands in for ONNX Runtime");
}

void add_status_entries(Table& table) {
  table.add_plain("CreateStatus", [](Code code, const char* message) { return new_status(code, message); });
  table.add_plain("GetErrorCode",
                  [](const Status* status) { return status != nullptr ? status->code : Code::kOk; });
  table.add_plain("GetErrorMessage",
                  [](const Status* status) { return status != nullptr ? status->what() : ""; });
  table.add_plain("ReleaseStatus", [](Status* status) {
    if (status != &kOutOfMemory) delete status;
  });
  table.add_plain("GetBuildInfoString", [] { return "ORT Build Info: Weft, standing in for ONNX Runtime"; });
}

}  // namespace weft::ort
