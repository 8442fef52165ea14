#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>

#include "stand_in/memory.h"
#include "weft/weft.h"

namespace weft::ort {

using Entries = std::map<std::string, std::string, std::less<>>;

struct Logger {
  using Function = void (*)(void* parameter, int32_t severity, const char* category, const char* id,
                            const char* place, const char* message);
  static constexpr int32_t kInfo = 1;
  static constexpr int32_t kWarning = 2;

  void write(int32_t severity, const char* message) const;

  int32_t threshold = kWarning;
  std::string id;
  Function function = nullptr;  ///< Or else stderr.
  void* parameter = nullptr;
};

struct ThreadOptions {
  int count = 0;
  bool flush_subnormals = false;
};

struct Environment {
  Logger logger;
  ThreadOptions threads;
};

struct SessionOptions {
  /// The first provider that is appended decides.
  void choose_device(int chosen) { gpu = gpu.value_or(chosen); }

  std::optional<int> gpu;
  bool tf32 = false;
  int threads = 0;
  bool shares_threads = false;
  Logger logger{.threshold = -1};  ///< What it leaves open is the environment's.
  Entries entries;
  std::map<std::string, int64_t, std::less<>> sizes;  ///< Of named axes.
};

struct RunOptions {
  mutable std::mutex mutex;
  bool terminate = false;
  mutable std::set<weft_context*> running;
  int verbosity = 0;
  int severity = -1;
  std::string tag;
  Entries entries;
};

}  // namespace weft::ort
