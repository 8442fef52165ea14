// How a test sets the emulator up, and sees what was asked of it.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <set>
#include <string>

namespace weft::emulator {

struct Controls {
  enum class Driver : uint8_t { kWorking, kTooOld, kWithoutGpu };

  Driver driver = Driver::kWorking;
  int architecture = 90;
  int64_t largest_allocation = int64_t{8} << 30;
  /// Such as "libcudnn".
  std::string missing_library;
  /// How many of cuDNN's two usable algorithms refuse when they are run.
  int refusing_algorithms = 0;
  bool cudnn_is_out_of_memory = false;
  /// Called as each capture begins.
  std::function<void()> during_capture;

  std::set<std::string> loaded_libraries;
  std::atomic<int> spoiled_captures = 0;
  std::atomic<int> destroyed_handles = 0;
  std::atomic<int> convolution_rankings = 0;
  std::atomic<int> fft_plans = 0;
  std::atomic<int> direct_launches = 0;
  /// Between the host and the device.
  std::atomic<int64_t> transferred_bytes = 0;
  std::atomic<const void*> latest_upload = nullptr;
  std::atomic<const void*> latest_download = nullptr;
};

}  // namespace weft::emulator

extern "C" weft::emulator::Controls* weft_emulator_controls();
